//! Parses an annotated function and validates its signature.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, GenericParam, LitStr, ReturnType, Safety, Signature, Type};

use crate::errors::Errors;
use crate::options::Options;
use crate::{Kind, types};

/// A function whose body is left unparsed, so that IDE features work while the body is incomplete.
#[derive(Clone)]
pub struct Function {
    pub attrs: Vec<Attribute>,
    vis: syn::Visibility,
    pub sig: Signature,
    body: TokenStream,
    /// The type of its `#[mcp_service]` block, if it is in one.
    pub self_type: Option<Type>,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        Ok(Self {
            attrs,
            vis: input.parse()?,
            sig: input.parse()?,
            body: input.parse()?,
            self_type: None,
        })
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, vis, sig, body, .. } = self;
        tokens.extend(quote::quote!(#(#attrs)* #vis #sig #body));
    }
}

/// The values of the `doc` attributes, which may be macro calls such as `include_str!`.
pub fn extract_docs(attrs: &[Attribute]) -> Vec<Expr> {
    let docs = attrs.iter().filter(|attr| attr.path().is_ident("doc"));
    docs.filter_map(|attr| Some(attr.meta.require_name_value().ok()?.value.clone())).collect()
}

impl Function {
    /// Whether the last path segment of a remaining attribute is one of `names`.
    pub fn has_attribute(&self, names: &[&str]) -> bool {
        let mut last_segments = self.attrs.iter().filter_map(|attr| attr.path().segments.last());
        last_segments.any(|segment| names.iter().any(|name| segment.ident == name))
    }

    pub fn never_returns(&self) -> bool {
        matches!(&self.sig.output, ReturnType::Type(_, ty) if matches!(types::strip_parentheses(ty), Type::Never(_)))
    }

    /// The token that shows the function to be in an `impl` or a trait, if one does.
    fn find_impl_indicator(&self) -> Option<TokenStream> {
        if let Some(receiver) = self.sig.receiver() {
            return Some(receiver.to_token_stream());
        }
        let mut tokens = types::flatten_tokens(self.sig.to_token_stream());
        let body = types::flatten_tokens(self.body.clone());
        // After any of these tokens, `Self` may refer to a type that the body declares.
        let item_keywords = ["impl", "trait", "struct", "enum", "union", "!"];
        tokens.extend(
            body.into_iter().take_while(|token| !item_keywords.contains(&&*token.to_string())),
        );
        tokens.into_iter().find(|token| token.to_string() == "Self").map(Into::into)
    }

    /// Rejects a function with no service that is evidently in an `impl` or a trait.
    pub fn check_is_free(&self, errors: &mut Errors) {
        if self.body.to_string() == ";" {
            let message = "a handler cannot be in a trait; make it a free function that takes \
                           `State<dyn YourTrait>`, or a method in an `#[mcp_service]` block";
            errors.push_spanned(&self.sig.ident, message);
        } else if let Some(token) = self.find_impl_indicator() {
            let message =
                "to serve a method, put `#[mcp_service]` above its `impl YourType { … }` block";
            errors.push_spanned(token, message);
        }
    }

    pub fn check_signature(&self, kind: Kind, options: &Options, errors: &mut Errors) {
        let sig = &self.sig;
        let mut generics = sig.generics.params.iter();
        if let Some(generic) = generics.find(|param| !matches!(param, GenericParam::Lifetime(_))) {
            let message = "a handler cannot be generic, since its schema comes from its types; \
                           use a concrete type";
            errors.push_spanned(generic, message);
        }
        if let Safety::Unsafe(token) = &sig.safety {
            errors.push_spanned(token, "a handler cannot be `unsafe`, since any client can call it; use an `unsafe` block inside it");
        }
        let explicit_name = options.get_string_literal("name");
        let name = explicit_name.map_or_else(|| sig.ident.unraw().to_string(), LitStr::value);
        let is_allowed =
            |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
        if kind == Kind::Tool && !((1..=128).contains(&name.len()) && name.chars().all(is_allowed))
        {
            let message = "a tool's name is 1 to 128 of A-Z, a-z, 0-9, `_`, `-` and `.`; \
                           choose another with `name = \"…\"`";
            errors.push(syn::Error::new(
                explicit_name.map_or(sig.ident.span(), LitStr::span),
                message,
            ));
        }
    }
}
