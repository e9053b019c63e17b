//! `#[mcp_service]`, which tells the attributes on an `impl` block's methods about that block.
//!
//! It only appends a marker attribute to those methods. Their own attributes stay in place, so the
//! compiler resolves their paths and evaluates `cfg` and `cfg_attr` as it does for a function.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Item, ItemImpl, Signature, Token, Type};

use crate::errors::Errors;
use crate::function::Function;
use crate::{parameter, types};

/// The last path segment of the marker attribute.
const MARKER_NAME: &str = "__service_method";

/// The content of a marker: what a handler needs to know about its `impl` block.
pub struct Service {
    pub self_type: Type,
    /// The block's methods with a receiver that the handler's attributes mention.
    pub methods: Vec<Signature>,
}

impl Parse for Service {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let self_type = input.parse()?;
        input.parse::<Token![;]>()?;
        let methods = Punctuated::<Signature, Token![;]>::parse_terminated(input)?;
        Ok(Self { self_type, methods: methods.into_iter().collect() })
    }
}

/// Where an annotated function is declared.
pub enum Scope {
    /// It has no marker, so it must be a free function.
    Module,
    Service(Box<Service>),
    /// `#[mcp_service]` has rejected its block, and has reported that once for all methods.
    InvalidService,
}

impl Scope {
    pub fn from_attributes(attrs: &[Attribute]) -> Self {
        let is_marker = |attr: &&Attribute| {
            attr.path().segments.last().is_some_and(|segment| segment.ident == MARKER_NAME)
        };
        match attrs.iter().find(is_marker).map(Attribute::parse_args) {
            None => Self::Module,
            Some(Ok(service)) => Self::Service(service),
            Some(Err(_)) => Self::InvalidService,
        }
    }
}

pub fn expand_attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let create_target_error = || {
        let message =
            "`#[mcp_service]` goes on an `impl` block, as in `#[mcp_service] impl YourType { … }`";
        Error::new(Span::call_site(), message)
    };
    let mut header: Vec<_> = flatten_invisible_group(item.clone()).into_iter().collect();
    let body = match header.pop() {
        Some(TokenTree::Group(body)) if body.delimiter() == Delimiter::Brace => body,
        _ => return append_error(item, create_target_error()),
    };
    // The members are not parsed, so that IDE features work while a method is incomplete.
    let self_type = match syn::parse2(quote!(#(#header)* {})) {
        Ok(Item::Impl(block)) => validate_block(block),
        Ok(Item::Trait(_)) => Err(create_target_error()),
        Ok(_) => return append_error(item, create_target_error()),
        // For invalid syntax, only the compiler's own error is reported.
        Err(_) => return item,
    };
    let Ok(chunks) = split_members.parse2(body.stream()) else { return item };
    let members = chunks.iter().map(|chunk| chunk.add_marker(self_type.as_ref().ok(), &chunks));
    let mut marked_body = Group::new(Delimiter::Brace, members.collect());
    marked_body.set_span(body.span());
    let item = quote!(#(#header)* #marked_body);
    match self_type {
        Err(error) => append_error(item, error),
        Ok(_) if !options.is_empty() => {
            let message = "`#[mcp_service]` takes no options; put them on each method's attribute";
            append_error(item, Error::new_spanned(options, message))
        }
        Ok(_) => item,
    }
}

/// Expands the marker itself, after the method's other attributes have read it. If `cfg_attr` has
/// disabled them, the parameters still have helper attributes to remove.
pub fn expand_marker(item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else { return item };
    parameter::extract_parameters(&mut function.sig, &mut Errors::default());
    function.into_token_stream()
}

fn append_error(mut item: TokenStream, error: Error) -> TokenStream {
    item.extend(error.into_compile_error());
    item
}

/// Removes the invisible delimiters that `macro_rules!` puts around a final fragment.
fn flatten_invisible_group(tokens: TokenStream) -> TokenStream {
    let flatten = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => group.stream(),
        other => other.into(),
    };
    tokens.into_iter().map(flatten).collect()
}

/// Returns the type of a block whose methods can be handlers.
fn validate_block(block: ItemImpl) -> syn::Result<Type> {
    if let Some((path, _)) = &block.trait_ {
        let message = "`#[mcp_service]` cannot be on a trait's `impl`; move it and the handlers \
                       to an inherent block, `impl YourType { … }`";
        return Err(Error::new_spanned(path, message));
    }
    let message = "a service cannot be generic, since the server holds one value of one type; \
                   write the `impl` for a concrete type, or hold an `Arc<dyn Trait>` in a field";
    if !block.generics.params.is_empty() {
        return Err(Error::new_spanned(&block.generics, message));
    }
    if types::has_borrowed_lifetime(&block.self_ty) {
        return Err(Error::new_spanned(&block.self_ty, message));
    }
    Ok(*block.self_ty)
}

/// A run of outer attributes, and the one token after it.
struct Chunk {
    attrs: Vec<Attribute>,
    /// The signature of the function that starts at `token`.
    signature: Option<Signature>,
    token: TokenTree,
}

fn split_members(input: ParseStream) -> syn::Result<Vec<Chunk>> {
    let mut chunks = Vec::new();
    while !input.is_empty() {
        let has_attributes = input.peek(Token![#]) && input.peek2(syn::token::Bracket);
        let attrs = if has_attributes { input.call(Attribute::parse_outer)? } else { Vec::new() };
        let lookahead = input.fork();
        let signature = lookahead.parse::<syn::Visibility>().and_then(|_| lookahead.parse()).ok();
        chunks.push(Chunk { attrs, signature, token: input.parse()? });
    }
    Ok(chunks)
}

impl Chunk {
    /// Any attribute but a doc comment may be a handler's, under another name or in a `cfg_attr`.
    fn add_marker(&self, self_type: Option<&Type>, block: &[Self]) -> TokenStream {
        let Self { attrs, signature, token } = self;
        let may_be_handler = attrs.iter().any(|attr| !attr.path().is_ident("doc"));
        let marker = signature.as_ref().filter(|_| may_be_handler).map(|signature| {
            let name = Ident::new(MARKER_NAME, Span::call_site());
            let inputs = &signature.inputs;
            let methods = list_mentioned_methods(quote!(#(#attrs)* #inputs), block);
            let service = self_type.map(|self_type| quote!(#self_type; #(#methods;)*));
            quote!(#[::mcp_fn::#name(#service)])
        });
        quote!(#(#attrs)* #marker #token)
    }
}

/// The abbreviated signatures of the methods in `block` whose names occur in `tokens`.
fn list_mentioned_methods(tokens: TokenStream, block: &[Chunk]) -> Vec<TokenStream> {
    let tokens = types::flatten_tokens(tokens);
    let is_mentioned = |name: &Ident| {
        tokens.iter().any(|token| matches!(token, TokenTree::Ident(ident) if ident == name))
    };
    let mut signatures: Vec<_> =
        block.iter().filter_map(|chunk| chunk.signature.as_ref()).collect();
    // `pub async fn` has a signature at each of its three tokens, and the first is complete.
    signatures.dedup_by_key(|signature| &signature.ident);
    let abbreviate = |signature @ Signature { asyncness, ident, .. }: &Signature| {
        let receiver = signature.receiver().filter(|_| is_mentioned(ident))?;
        Some(quote!(#asyncness fn #ident(#receiver)))
    };
    signatures.into_iter().filter_map(abbreviate).collect()
}
