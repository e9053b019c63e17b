//! `#[mcp_type]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput};

pub fn expand_attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let input = syn::parse2::<DeriveInput>(item.clone()).ok();
    let Some(mut input) = input.filter(|input| !matches!(input.data, Data::Union(_))) else {
        let message =
            "`#[mcp_type]` goes on a struct or an enum; for a function, use `#[mcp_tool]`";
        let error = syn::Error::new(Span::call_site(), message).into_compile_error();
        return quote!(#error #item);
    };
    crate::fields::annotate_type(&mut input);
    let error = (!options.is_empty()).then(|| {
        let message =
            "`#[mcp_type]` takes no options; put `#[serde(…)]` or `#[schemars(…)]` below it";
        syn::Error::new_spanned(options, message).into_compile_error()
    });
    quote! {
        #error
        #[derive(::mcp_fn::serde::Serialize, ::mcp_fn::serde::Deserialize, ::mcp_fn::schemars::JsonSchema)]
        #[serde(crate = "::mcp_fn::serde")]
        #[schemars(crate = "::mcp_fn::schemars")]
        #input
    }
}
