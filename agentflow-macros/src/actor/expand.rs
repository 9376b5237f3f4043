//! Emits an actor's derives and its impls.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Path, WherePredicate, parse_quote, spanned::Spanned};

use super::{Actor, Text};
use crate::{
    derive::Derive,
    options::parse_list,
    runtime::{Runtime, generated_at},
};

impl Actor {
    pub(super) fn expand(&self) -> TokenStream {
        let runtime = Runtime::find();
        let derives = self.derives(&runtime);
        let item = &self.item;
        let actor_node = self.actor_node(&runtime);
        let instructions = self
            .instructions
            .as_ref()
            .map(|text| self.instructions(text, &runtime));
        quote!(#derives #item #actor_node #instructions)
    }

    /// What a struct that is its own input needs, and does not derive already.
    fn derives(&self, runtime: &Runtime) -> Option<TokenStream> {
        if self.wrapped.is_some() {
            return None;
        }
        let lists = self
            .item
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("derive"));
        let derived: Vec<Path> = lists
            .filter_map(|attribute| {
                parse_list(attribute.meta.require_list().ok()?.tokens.clone()).ok()
            })
            .flatten()
            .collect();
        let is_derived = |name| {
            derived
                .iter()
                .filter_map(|path| path.segments.last())
                .any(|last| last.ident == name)
        };
        let root = runtime.root(Span::call_site());
        let missing = [Derive::Serialize, Derive::Deserialize, Derive::JsonSchema]
            .map(Derive::name)
            .into_iter()
            .filter(|&name| !is_derived(name))
            .map(|name| syn::Ident::new(name, Span::call_site()));
        Some(quote!(#[derive(#(#root::prelude::#missing),*)]))
    }

    /// The start of an impl of `name` for this actor.
    fn impl_header(
        &self,
        name: TokenStream,
        assumed: Option<WherePredicate>,
        runtime: &Runtime,
    ) -> TokenStream {
        let actor = &self.item.ident;
        let span = generated_at(actor.span());
        let root = runtime.root(span);
        let mut generics = self.item.generics.clone();
        if !generics.params.is_empty() {
            let input = self.input_type();
            let bounds = &mut generics.make_where_clause().predicates;
            bounds.push(parse_quote!(Self: 'static));
            bounds
                .push(parse_quote!(#input: #root::prelude::Serialize + #root::prelude::JsonSchema));
        }
        generics.make_where_clause().predicates.extend(assumed);
        let (parameters, arguments, bounds) = generics.split_for_impl();
        quote_spanned! {span=>
            #[automatically_derived]
            impl #parameters #root::#name for #actor #arguments #bounds
        }
    }

    fn input_type(&self) -> TokenStream {
        self.wrapped
            .as_ref()
            .map_or_else(|| quote!(Self), |wrapped| quote!(#wrapped))
    }

    /// A reference to the input, in a method that takes `&self`.
    fn input(&self) -> TokenStream {
        if self.wrapped.is_some() {
            quote!(&self.0)
        } else {
            quote!(self)
        }
    }

    fn actor_node(&self, runtime: &Runtime) -> TokenStream {
        let Self { id, version, .. } = self;
        let root = runtime.root(Span::call_site());
        // `Answer` reports an output that lacks any of its derives. The binder defers this bound,
        // which would otherwise repeat that error for each of serde's traits.
        let assumed = self
            .output
            .as_ref()
            .map(|output| parse_quote!(for<'__any> #output: #root::graph::Data));
        let header = self.impl_header(quote!(ActorNode), assumed, runtime);
        let (input_type, input) = (self.input_type(), self.input());
        let output = self
            .output
            .as_ref()
            .map_or_else(|| quote!(::std::string::String), |output| quote!(#output));
        let requires = self.requires.iter().rfold(
            quote!(()),
            |rest, marker| quote!((#root::profile::cap::#marker, #rest)),
        );
        let artifacts = self.output_artifacts(runtime);
        quote! {
            #header {
                const ID: &'static str = #id;
                const VERSION: &'static str = #version;
                type Input = #input_type;
                type Output = #output;
                type Requires = #requires;

                fn input(&self) -> &#input_type {
                    #input
                }

                #artifacts
            }
        }
    }

    fn output_artifacts(&self, runtime: &Runtime) -> Option<TokenStream> {
        if self.artifacts.is_empty() && self.computed_artifacts.is_none() {
            return None;
        }
        let root = runtime.root(Span::call_site());
        let declared = self.artifacts.iter().map(|(name, path)| {
            let path = self.format(path);
            quote!(#root::ArtifactContract::new(#name, #path)?)
        });
        let mut contracts = quote!(::std::vec![#(#declared),*]);
        if let Some(function) = &self.computed_artifacts {
            let span = generated_at(function.span());
            let (support, input) = (runtime.support(span), self.input());
            let computed =
                quote_spanned!(span=> #support::Contracts::into_contracts((#function)(#input))?);
            contracts = quote!([#contracts, #computed].concat());
        }
        Some(quote! {
            fn output_artifacts(
                &self,
            ) -> ::std::result::Result<::std::vec::Vec<#root::ArtifactContract>, #root::NameError> {
                ::std::result::Result::Ok(#contracts)
            }
        })
    }

    fn instructions(&self, text: &Text, runtime: &Runtime) -> TokenStream {
        let root = runtime.root(Span::call_site());
        let header = self.impl_header(quote!(Instructions), None, runtime);
        let watched = text
            .include
            .as_ref()
            .map(|include| quote!(const _: &str = #include;));
        let text = self.format(text);
        let resources = self
            .resources
            .iter()
            .map(|(name, text)| quote!(.resource(#name, #text)));
        quote! {
            #header {
                fn instructions(&self) -> #root::InstructionBundle {
                    #watched
                    #root::InstructionBundle::new(#text) #(#resources)*
                }
            }
        }
    }

    /// The `String` that `text` makes of the input.
    fn format(&self, text: &Text) -> TokenStream {
        let template = &text.template;
        let span = generated_at(template.span());
        // `self` must resolve like the method's own, yet errors about a field belong on the text.
        let this = syn::Ident::new("self", Span::call_site().located_at(template.span()));
        let input = if self.wrapped.is_some() {
            quote_spanned!(span=> #this.0)
        } else {
            quote!(#this)
        };
        let whole = text.has_whole.then(|| quote!(#input,));
        let fields = text
            .fields
            .iter()
            .map(|field| quote_spanned!(span=> #field = #input.#field));
        quote!(::std::format!(#template, #whole #(#fields),*))
    }
}
