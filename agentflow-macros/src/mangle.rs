//! An editor expands a macro at every keystroke, so it must cope with any half-typed input.

use proc_macro2::{Group, TokenStream, TokenTree};
use proptest::{prelude::*, test_runner::RngSeed};
use quote::quote;

fn graph() -> TokenStream {
    quote! {
        "all", profile = &codex, target = docker, fail_fast, profile_concurrency("a", 1), |goal: String, n: u8| {
            let plan: Plan = Planner { goal, text: format!("{outer:n$} {}", json!({"a": [n, null]})) };
            #[node(fallible, concurrency = 2)]
            let found = for (i, &File { ref name, .. }) in plan.files.iter().enumerate() { Auditor { i, name } };
            let todo = async move { if matches!(plan, Some(x) if x > n) { return vec![n; 2]; } rank(&found).await? };
            let mut feedback: String = String::new();
            #[node(max_rounds = 5, workspace(plan))]
            let patch = 'fix: loop {
                let patch = Coder(todo.clone(), odd!(feedback => r#type: "{n}"));
                if patch.done { break 'fix patch; }
                #[node(after(patch), retries = 2)]
                let tests = Command::new("cargo").allow_failure();
                match tests.code { 0 => continue, _ => feedback += "x" }
            };
            #[node(unroll, profile = p)]
            let each = for p in profiles { #[node(retries = 1)] sub.call(n, patch.id) };
            let notes = if patch.big { Notes } else if n > 1 { let a = sub()?; a };
            (patch, notes, each.iter().map(|plan| plan + 1))
        }
    }
}

fn actor_options() -> TokenStream {
    quote! {
        id = "example.writer", version = "1", output = HashMap<String, u8>,
        instructions = "Write {{about}} {topic:>width$} {type}.", requires(read_write, mcp),
        resource(name = "style.md", text = include_str!("style.md")),
        artifact(name = "article", path = "out/{topic}.md"), artifacts = |input| contracts(input),
    }
}

fn actor_item() -> TokenStream {
    quote! {
        #[derive(Debug, serde::Serialize)]
        #[serde(crate = "serde")]
        pub struct Writer<T: Clone> where T: Send { topic: T, width: usize, r#type: (u8, u8) }
    }
}

/// A change to one token.
#[derive(Debug, Clone)]
enum Edit {
    /// It is the last that was typed, apart from the closing brackets that an editor adds.
    Truncate,
    Delete,
    Repeat,
    /// Another token of the same input takes its place.
    Replace(usize),
    /// A string takes its place.
    Text(String),
}

fn edits() -> impl Strategy<Value = Vec<(usize, Edit)>> {
    let edit = prop_oneof![
        Just(Edit::Truncate),
        Just(Edit::Delete),
        Just(Edit::Repeat),
        any::<usize>().prop_map(Edit::Replace),
        "[{}:$.0a_#é²/\n ]{0,8}".prop_map(Edit::Text),
    ];
    prop::collection::vec((any::<usize>(), edit), 1..4)
}

/// Every token at any depth, each group before its content.
fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let with_content = |token: TokenTree| match &token {
        TokenTree::Group(group) => [vec![token.clone()], flatten(group.stream())].concat(),
        _ => vec![token],
    };
    tokens.into_iter().flat_map(with_content).collect()
}

/// Replaces each token with what `change` makes of its position in [`flatten`]'s order.
fn rewrite(
    tokens: TokenStream,
    next: &mut usize,
    change: &impl Fn(usize, TokenTree) -> Vec<TokenTree>,
) -> TokenStream {
    let each = |token| {
        let position = *next;
        *next += 1;
        change(
            position,
            match token {
                TokenTree::Group(group) => {
                    Group::new(group.delimiter(), rewrite(group.stream(), next, change)).into()
                }
                other => other,
            },
        )
    };
    tokens.into_iter().flat_map(each).collect()
}

fn mangle(tokens: TokenStream, edits: &[(usize, Edit)]) -> TokenStream {
    edits.iter().fold(tokens, |tokens, (place, edit)| {
        let all = flatten(tokens.clone());
        let place = place % all.len().max(1);
        rewrite(tokens, &mut 0, &|position, token| match edit {
            Edit::Truncate if position > place => vec![],
            _ if position != place => vec![token],
            Edit::Truncate => vec![token],
            Edit::Delete => vec![],
            Edit::Repeat => vec![token.clone(), token],
            Edit::Replace(other) => vec![all[other % all.len()].clone()],
            Edit::Text(text) => vec![proc_macro2::Literal::string(text).into()],
        })
    })
}

fn is_refused(expansion: &TokenStream) -> bool {
    expansion.to_string().contains("compile_error")
}

#[test]
fn the_samples_are_valid() {
    for expansion in [
        crate::graph::expand(graph()),
        crate::actor::expand(actor_options(), actor_item()),
    ] {
        assert!(!is_refused(&expansion), "{expansion}");
    }
}

#[test]
fn every_prefix_of_a_graph_expands_to_an_expression() {
    for place in 0..flatten(graph()).len() {
        let input = mangle(graph(), &[(place, Edit::Truncate)]);
        assert!(
            syn::parse2::<syn::Expr>(crate::graph::expand(input.clone())).is_ok(),
            "{input}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mangled_graph_expands_to_an_expression(edits in edits()) {
        let input = mangle(graph(), &edits);
        prop_assert!(syn::parse2::<syn::Expr>(crate::graph::expand(input.clone())).is_ok(), "{input}");
    }

    #[test]
    fn mangled_options_still_give_an_actor(edits in edits()) {
        let options = mangle(actor_options(), &edits);
        let expansion = crate::actor::expand(options.clone(), actor_item());
        prop_assert!(expansion.to_string().contains("ActorNode for Writer"), "{options}");
        prop_assert!(syn::parse2::<syn::File>(expansion).is_ok(), "{options}");
    }

    #[test]
    fn a_mangled_item_is_an_actor_or_an_error(edits in edits()) {
        let item = mangle(actor_item(), &edits);
        let expansion = crate::actor::expand(actor_options(), item.clone());
        prop_assert!(is_refused(&expansion) || syn::parse2::<syn::File>(expansion).is_ok(), "{item}");
        prop_assert!(!crate::Derive::JsonSchema.forward(item).is_empty());
    }
}
