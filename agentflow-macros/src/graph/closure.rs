//! Turns the user's Rust into closures over the nodes and variables that it names.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::{
    ast::Code,
    expand::Emitter,
    names::key,
    scope::{Capture, Input, SourceKind},
};
use crate::runtime::generated_at;

/// The longest tuple that implements `Inputs`.
const WIDEST_TUPLE: usize = 12;

/// One part as it is, and any other number as a tuple.
pub fn tuple(parts: impl IntoIterator<Item: ToTokens>, span: Span) -> TokenStream {
    match &Vec::from_iter(parts)[..] {
        [only] => only.to_token_stream(),
        parts => quote_spanned!(span=> (#(#parts),*)),
    }
}

/// A [`tuple`] that nests where it would be too wide to be a node's inputs.
pub fn inputs(parts: impl IntoIterator<Item: ToTokens>, span: Span) -> TokenStream {
    let mut parts: Vec<_> = parts.into_iter().map(ToTokens::into_token_stream).collect();
    while parts.len() > WIDEST_TUPLE {
        parts = parts
            .chunks(WIDEST_TUPLE)
            .map(|chunk| tuple(chunk, span))
            .collect();
    }
    tuple(parts, span)
}

impl Code {
    /// The span for generated code around this code.
    pub fn site(&self) -> Span {
        generated_at(self.span)
    }

    /// The handles that it reads.
    pub fn handles(&self) -> TokenStream {
        inputs(
            self.uses.inputs.iter().map(|input| &input.source.handle),
            self.site(),
        )
    }

    /// A pattern that gives the values behind [`handles`](Self::handles) their names.
    fn pattern(&self) -> TokenStream {
        let span = self.site();
        let pattern = |Input {
                           source,
                           mentioned,
                           is_mutable,
                       }: &Input| {
            let mutability = is_mutable.then(|| quote_spanned!(span=> mut));
            let names = source.names.iter().zip(mentioned);
            tuple(
                names.map(|(name, &is_used)| {
                    if is_used {
                        quote!(#mutability #name)
                    } else {
                        quote!(_)
                    }
                }),
                span,
            )
        };
        inputs(self.uses.inputs.iter().map(pattern), span)
    }

    fn closure(&self, body: &TokenStream) -> TokenStream {
        let (pattern, touched) = (self.pattern(), self.touch_guessed());
        let names = self.uses.captures.iter().map(|capture| &capture.name);
        // Inside a `move` closure, rustc does not suggest the `.clone()` that a field so often needs.
        let moves = self.uses.may_hide || !self.uses.captures.is_empty();
        let keyword = moves.then(|| syn::Token![move](self.site()));
        quote_spanned!(self.site()=> #keyword |#pattern| { #(let #names = #names.get();)* #touched #body })
    }

    /// Uses each name that was bound on a guess, so that a wrong guess is no warning.
    fn touch_guessed(&self) -> TokenStream {
        let guessed = &self.uses.guessed;
        quote_spanned!(self.site()=> #(let _ = &#guessed;)*)
    }
}

impl Emitter<'_> {
    /// An expression for a copy of an outer variable, made with the function `copy`.
    fn copy(&self, capture: &Capture, copy: &str) -> TokenStream {
        let name = &capture.name;
        let span = generated_at(name.span());
        let support = self.runtime.support(span);
        let copy = syn::Ident::new(copy, span);
        let variable = if capture.is_item {
            quote_spanned!(span=> #support::Probe::of(&#name).own(#support::cloned(&#name)))
        } else {
            quote!(#name)
        };
        // Only rustc knows whether the variable exists, and it suggests only names that are in scope.
        match &capture.similar {
            Some(similar) => {
                quote_spanned!(span=> match () { #similar => { let () = #similar; #support::#copy(&#variable) } })
            }
            None => quote_spanned!(span=> #support::#copy(&#variable)),
        }
    }

    /// Statements that shadow each outer variable of `code` with a copy.
    fn rebind(&self, code: &Code, copy: &str) -> TokenStream {
        let names = code.uses.captures.iter().map(|capture| &capture.name);
        let copies = code
            .uses
            .captures
            .iter()
            .map(|capture| self.copy(capture, copy));
        quote_spanned!(code.site()=> #(let #names = #copies;)*)
    }

    /// `code`, evaluated on the spot.
    pub(super) fn immediate(&self, code: &Code) -> TokenStream {
        let (copies, touched, tokens) = (
            self.rebind(code, "cloned"),
            code.touch_guessed(),
            &code.tokens,
        );
        if copies.is_empty() {
            return tokens.clone();
        }
        quote_spanned!(code.site()=> { #copies #touched #tokens })
    }

    /// A closure from the inputs of `code` to `body`, with its own copies of the outer variables.
    pub(super) fn closure(&self, code: &Code, body: &TokenStream) -> TokenStream {
        let (captures, closure) = (self.rebind(code, "capture"), code.closure(body));
        quote_spanned!(code.site()=> { #captures #closure })
    }

    /// The same, paired with the list of those variables that a resumed run compares.
    pub(super) fn listed_closure(&self, code: &Code, body: &TokenStream) -> TokenStream {
        let span = code.site();
        let support = self.runtime.support(span);
        let empty = quote_spanned!(span=> #support::CaptureList::default());
        let list = code
            .uses
            .captures
            .iter()
            .fold(empty, |list, Capture { name, .. }| {
                let text = key(name);
                quote_spanned!(span=> #name.add_to(#list, #text))
            });
        let (captures, closure) = (self.rebind(code, "capture"), code.closure(body));
        quote_spanned!(span=> { #captures (#list, #closure) })
    }

    /// The future of an `async` node. Outputs reach it shared, and it lends them to the user's code.
    pub(super) fn future(&self, code: &Code) -> TokenStream {
        let span = code.site();
        let root = self.runtime.root(span);
        let nodes = code
            .uses
            .inputs
            .iter()
            .filter(|input| input.source.kind == SourceKind::Node);
        let shared = Vec::from_iter(nodes.flat_map(|input| &input.source.names));
        let (touched, statements) = (code.touch_guessed(), &code.tokens);
        quote_spanned! {span=>
            async move {
                #(let #shared = &*#shared;)*
                #touched
                #[allow(clippy::diverging_sub_expression)]
                let __value = { #statements };
                #[allow(unreachable_code)]
                ::std::result::Result::Ok::<_, #root::BoxError>(__value)
            }
        }
    }
}
