//! Syntactic analysis of a parameter's type: its references and lifetimes.

use proc_macro2::{TokenStream, TokenTree};
use syn::{GenericArgument, Lifetime, PathArguments, Type};

pub fn flatten_tokens(tokens: TokenStream) -> Vec<TokenTree> {
    let flatten = |token| match token {
        TokenTree::Group(group) => flatten_tokens(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(flatten).collect()
}

/// The type without parentheses or the invisible delimiters that `macro_rules!` adds.
pub fn strip_parentheses(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => strip_parentheses(&group.elem),
        Type::Paren(paren) => strip_parentheses(&paren.elem),
        ty => ty,
    }
}

/// The last segment of a path type, such as `Arc` in `std::sync::Arc<T>`.
pub fn get_type_name(ty: &Type) -> Option<&syn::Ident> {
    match strip_parentheses(ty) {
        Type::Path(path) => path.path.segments.last().map(|segment| &segment.ident),
        _ => None,
    }
}

pub fn is_static(lifetime: &Lifetime) -> bool {
    lifetime.ident == "static"
}

/// Whether the type has a lifetime other than `'static`. One in `dyn Fn(&str)` is not its own.
pub fn has_borrowed_lifetime(ty: &Type) -> bool {
    let argument_borrows = |argument: &GenericArgument| match argument {
        GenericArgument::Lifetime(lifetime) => !is_static(lifetime),
        GenericArgument::Type(ty) => has_borrowed_lifetime(ty),
        _ => false,
    };
    match strip_parentheses(ty) {
        Type::Reference(reference) => !reference.lifetime.as_ref().is_some_and(is_static),
        Type::Array(array) => has_borrowed_lifetime(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(has_borrowed_lifetime),
        Type::Path(path) => path.path.segments.iter().any(|segment| match &segment.arguments {
            PathArguments::AngleBracketed(list) => list.args.iter().any(argument_borrows),
            _ => false,
        }),
        _ => false,
    }
}

/// The error message for a type that is syntactically invalid as a parameter.
pub fn find_type_error(ty: &Type) -> Option<&'static str> {
    let tokens = flatten_tokens(quote::ToTokens::to_token_stream(ty));
    match strip_parentheses(ty) {
        _ if tokens.iter().any(|token| token.to_string() == "impl") => Some(
            "a parameter cannot be `impl Trait`, since its schema comes from its type; name the type",
        ),
        Type::Reference(reference) if reference.mutability.is_some() => {
            Some("a parameter cannot be `&mut`; take it by value, or share a `State<Mutex<…>>`")
        }
        Type::Reference(_) if !has_borrowed_lifetime(ty) => {
            Some("an argument lives only as long as its call; remove `'static`")
        }
        _ => None,
    }
}
