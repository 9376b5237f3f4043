//! Emits the builder calls for a graph.
//!
//! The expansion has three variables of its own, which the user's code cannot see: `__body` is
//! where nodes are added, and `__profile` and `__target` are those in force. An inner block shadows
//! them, which is all there is to inheriting a profile.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Pat, spanned::Spanned};

use super::{
    ast::{Arguments, Body, Code, Graph, If, Loop, Node, Outcome, Settings, Stage, Work},
    closure::{inputs, tuple},
    names::key,
    scope::Source,
};
use crate::runtime::{Runtime, generated_at};

pub struct Emitter<'a> {
    pub runtime: &'a Runtime,
}

impl Emitter<'_> {
    pub fn graph(&self, graph: &Graph) -> TokenStream {
        let span = Span::mixed_site();
        let (root, support) = (self.runtime.root(span), self.runtime.support(span));
        let name = &graph.name;
        let start = match &graph.parameters {
            None => quote_spanned!(span=> let __graph = #root::Graph::builder(#name);),
            Some((source, types)) => {
                let (handle, types) = (&source.handle, tuple(types, span));
                quote_spanned!(span=> let (__graph, #handle) = #root::Graph::builder_with::<#types>(#name);)
            }
        };
        let (chosen, options) = (self.chosen(&graph.settings), options(&graph.settings));
        let body = self.body(&graph.body, TokenStream::new(), TokenStream::new(), false);
        // Where a node's name is a reference already, `&name` is what people write all the same.
        quote_spanned! {span=> {
            let (__profile, __target) = (#support::Missing, #support::Missing);
            #start
            #chosen
            #[allow(clippy::needless_borrow, clippy::needless_borrows_for_generic_args, clippy::unused_unit)]
            let __graph = #support::build(__graph #options, #body);
            __graph
        }}
    }

    /// Statements that put the profile and the target of `settings` in force.
    fn chosen(&self, settings: &Settings) -> TokenStream {
        let profile = settings.profile.as_ref().map(|profile| {
            let span = generated_at(profile.span());
            let root = self.runtime.root(span);
            quote_spanned!(span=> let __profile: &#root::AgentProfile<_> = &(#profile);)
        });
        let target = settings.target.as_ref().map(|target| {
            let span = generated_at(target.span());
            let support = self.runtime.support(span);
            quote_spanned!(span=> let __target = &#support::target(&(#target));)
        });
        quote!(#profile #target)
    }

    /// A closure that adds the nodes of `body`. It takes `argument` too, if there is one, and
    /// starts with the statements `first`.
    fn body(
        &self,
        body: &Body,
        argument: TokenStream,
        first: TokenStream,
        is_some: bool,
    ) -> TokenStream {
        let span = generated_at(body.span);
        let root = self.runtime.root(span);
        let nodes = body.nodes.iter().map(|node| self.node(node));
        let some = quote_spanned!(span=> ::std::option::Option::Some);
        let result = match &body.result {
            Outcome::Handle(handle) if is_some => {
                quote_spanned!(span=> #root::graph::Inputs::map(#handle, #some))
            }
            Outcome::Handle(handle) => quote!(#handle),
            Outcome::Computed(code) => {
                let (span, value) = (code.site(), &code.tokens);
                let value = if is_some {
                    quote_spanned!(span=> #some(#value))
                } else {
                    value.clone()
                };
                let (root, handles) = (self.runtime.root(span), code.handles());
                let closure = self.closure(code, &value);
                quote_spanned!(span=> #root::graph::Inputs::map(#handles, #closure))
            }
        };
        quote_spanned!(span=> |__body, #argument| { #first #(#nodes)* ::std::result::Result::Ok(#result) })
    }

    /// The statement that adds `node` to `__body`.
    fn node(&self, node: &Node) -> TokenStream {
        let Node {
            handle,
            attributes,
            settings,
            ..
        } = node;
        let span = generated_at(
            node.name
                .as_ref()
                .map_or_else(Span::call_site, syn::Ident::span),
        );
        let root = self.runtime.root(span);
        let id = match &node.name {
            Some(name) => syn::LitStr::new(&key(name), name.span())
                .token()
                .into_token_stream(),
            None => quote_spanned!(span=> #root::graph::UNNAMED),
        };
        let mut chosen = self.chosen(settings);
        let builder = match &node.work {
            Work::Leaf { code, is_known } => self.leaf(&id, code, *is_known, settings),
            Work::Call { graph, argument } => {
                let (handles, closure) =
                    (argument.handles(), self.closure(argument, &argument.tokens));
                let span = generated_at(graph.span());
                let root = self.runtime.root(span);
                quote_spanned!(span=> #root::Graph::bind_with(&(#graph), #id, #handles, #closure))
            }
            Work::Task(code) => {
                let support = self.runtime.support(code.site());
                let (handles, closure) = (
                    code.handles(),
                    self.listed_closure(code, &self.future(code)),
                );
                quote_spanned!(code.site()=> #support::task(#id, #handles, #closure))
            }
            Work::For {
                pattern,
                item,
                items,
                body,
            } => self.fan_out(&id, pattern, item, items, body),
            Work::Unrolled {
                pattern,
                items,
                body,
            } => {
                // Its item may be what chooses the profile or the target.
                let body = self.body(body, quote!(#pattern), std::mem::take(&mut chosen), false);
                quote_spanned!(span=> #root::NodeBuilder::unrolled(#id, #items, #body)?)
            }
            Work::If(branch) => self.branch(&id, branch),
            Work::Loop(repeat) => self.repeat(&id, repeat),
        };
        let options = options(settings);
        let stated = node.output.as_ref().map(|output| {
            quote_spanned!(generated_at(output.span())=> let _: #root::graph::Handle<#output> = __node;)
        });
        quote_spanned! {span=>
            #(#attributes)*
            let #handle = { #chosen let __node = #builder #options.add_to(__body)?; #stated __node };
        }
    }

    fn leaf(
        &self,
        id: &TokenStream,
        code: &Code,
        is_known: bool,
        settings: &Settings,
    ) -> TokenStream {
        let span = code.site();
        let support = self.runtime.support(span);
        // An option on the node itself must take effect. One that is inherited need not.
        let pass = |variable: &str, own: &Option<syn::Expr>| {
            let span = own
                .as_ref()
                .map_or(span, |value| generated_at(value.span()));
            let (variable, support) = (syn::Ident::new(variable, span), self.runtime.support(span));
            if own.is_some() {
                quote_spanned!(span=> #support::Own(#variable))
            } else {
                quote_spanned!(span=> #variable)
            }
        };
        let (profile, target) = (
            pass("__profile", &settings.profile),
            pass("__target", &settings.target),
        );
        if is_known {
            let value = self.immediate(code);
            return quote_spanned!(span=> #support::bind(#id, #profile, #target, #value));
        }
        let (handles, closure) = (code.handles(), self.closure(code, &code.tokens));
        quote_spanned!(span=> #support::bind_with(#id, #profile, #target, #handles, #closure))
    }

    fn fan_out(
        &self,
        id: &TokenStream,
        pattern: &Pat,
        item: &Source,
        items: &Code,
        body: &Body,
    ) -> TokenStream {
        let span = items.site();
        let support = self.runtime.support(span);
        // An item is made of what the pattern binds, each part owned.
        let owned = item
            .names
            .iter()
            .map(|name| quote_spanned!(span=> #support::Probe::of(&#name).own(#name)));
        let (owned, iterable) = (tuple(owned, span), &items.tokens);
        let collect =
            quote_spanned!(span=> #support::items((#iterable).into_iter(), |#pattern| #owned));
        let closure = self.listed_closure(items, &collect);
        let (handles, handle) = (items.handles(), &item.handle);
        let body = self.body(body, quote!(#handle), TokenStream::new(), false);
        quote_spanned!(span=> #support::for_each(#id, #handles, #closure, #body)?)
    }

    fn branch(&self, id: &TokenStream, branch: &If) -> TokenStream {
        let condition = &branch.condition;
        let span = condition.site();
        let (root, support) = (self.runtime.root(span), self.runtime.support(span));
        let (handles, test) = (condition.handles(), &condition.tokens);
        let test = self.closure(condition, &quote_spanned!(span=> #support::holds(#test)));
        let arm = |body, is_some| self.body(body, TokenStream::new(), TokenStream::new(), is_some);
        let Some(otherwise) = &branch.otherwise else {
            let then = arm(&branch.then, false);
            return quote_spanned!(span=> #root::NodeBuilder::when(#id, #handles, #test, #then)?);
        };
        let site = generated_at(otherwise.span);
        // The rest of a chain with no last `else` yields an `Option`, so this arm must too.
        let (then, otherwise) = (arm(&branch.then, branch.is_optional), arm(otherwise, false));
        let support = self.runtime.support(site);
        quote_spanned!(site=> #support::branch(#id, #handles, #test, #then, #otherwise)?)
    }

    fn repeat(&self, id: &TokenStream, repeat: &Loop) -> TokenStream {
        let Loop {
            max_rounds,
            carried,
            first,
            round,
        } = repeat;
        let span = first.site();
        let root = self.runtime.root(span);
        let (handle, values) = (&carried.handle, tuple(&carried.names, span));
        let stages = round.iter().map(|stage| match stage {
            Stage::Node(node) => self.node(node),
            Stage::Step(step) => {
                let (span, statements) = (step.site(), &step.tokens);
                let decide =
                    quote_spanned!(span=> #statements ::std::ops::ControlFlow::Continue(#values));
                let (handles, decide) = (step.handles(), self.closure(step, &decide));
                quote_spanned! {span=>
                    #[allow(unused_mut, unused_assignments, unused_variables, unreachable_code)]
                    let #handle = __body.step(#handles, #decide)?;
                }
            }
        });
        let (handles, statements) = (first.handles(), &first.tokens);
        let first = self.closure(first, &quote!(#statements #values));
        quote_spanned! {span=>
            #root::NodeBuilder::repeat(#id, #max_rounds, #handles, #first, |__body, #handle| {
                #(#stages)*
                ::std::result::Result::Ok(())
            })?
        }
    }
}

/// The builder's method calls for `settings`.
fn options(settings: &Settings) -> TokenStream {
    let calls = settings.calls.iter().map(|(method, arguments)| {
        let span = generated_at(method.span());
        let arguments = match arguments {
            Arguments::Rust(tokens) => tokens.clone(),
            Arguments::Nodes(handles) => inputs(handles, span),
        };
        quote_spanned!(span=> .#method(#arguments))
    });
    calls.collect()
}
