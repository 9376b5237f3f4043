//! Serde's and schemars' derives, for users whose only dependency is agentflow.
//!
//! Those derives name their own crate unless an attribute on the item says otherwise, and a derive
//! cannot add an attribute. So this one hands them a copy of the item that has the attribute, and
//! then discards the copy. The impls that remain apply to the original, which has the same name.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Attribute, DeriveInput, Meta};

use crate::runtime::Runtime;

/// A trait that agentflow needs of the data on a graph's edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Derive {
    Serialize,
    Deserialize,
    JsonSchema,
}

impl Derive {
    pub fn name(self) -> &'static str {
        match self {
            Self::Serialize => "Serialize",
            Self::Deserialize => "Deserialize",
            Self::JsonSchema => "JsonSchema",
        }
    }

    fn library(self) -> &'static str {
        match self {
            Self::Serialize | Self::Deserialize => "serde",
            Self::JsonSchema => "schemars",
        }
    }

    /// Runs the library's own derive on `item`.
    pub fn forward(self, item: TokenStream) -> TokenStream {
        let mut item = match syn::parse2::<DeriveInput>(item) {
            Ok(item) => item,
            Err(error) => return error.into_compile_error(),
        };
        let read_by_the_libraries = [
            "serde",
            "schemars",
            "validate",
            "garde",
            "doc",
            "repr",
            "deprecated",
        ];
        item.attrs.retain(|attribute| {
            read_by_the_libraries
                .iter()
                .any(|name| attribute.path().is_ident(name))
        });

        let runtime = Runtime::find();
        let support = runtime.support(Span::call_site());
        let library = syn::Ident::new(self.library(), Span::call_site());
        let name = syn::Ident::new(self.name(), Span::call_site());
        let path = runtime.reexport(self.library());
        let redirect = (!item
            .attrs
            .iter()
            .any(|attribute| self.is_redirected_by(attribute)))
        .then(|| quote!(#[#library(crate = #path)]));
        quote! {
            #[derive(#support::#library::#name)]
            #[#support::discard]
            #redirect
            #item
        }
    }

    /// Whether the user already says where the library is.
    fn is_redirected_by(self, attribute: &Attribute) -> bool {
        let Meta::List(list) = &attribute.meta else {
            return false;
        };
        let is_crate = |token| matches!(token, TokenTree::Ident(word) if word == "crate");
        list.path.is_ident(self.library()) && list.tokens.clone().into_iter().any(is_crate)
    }
}
