//! Fields whose types may be from a crate that one of mcp-fn's features supports.
//!
//! Their schemas are looked up through the core's `FieldSchema`, which supplies those of jiff 1.x,
//! and whose compile error names the features. A name only selects the candidates: the lookup
//! returns any type that has a schema unchanged.

use proc_macro2::Span;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{GenericArgument, LitStr, PathArguments, Type};

use crate::types;

#[rustfmt::skip]
const CANDIDATE_NAMES: &[&str] = &[
    "DateTime", "NaiveDate", "NaiveDateTime", "NaiveTime", "TimeDelta", "Weekday",
    "Date", "ISOWeekDate", "SignedDuration", "Span", "Time", "Timestamp", "Zoned", "ZonedDateTime",
    "Decimal", "Url", "Uuid",
];

/// The containers that need the schemas of their type arguments, which another type may not.
#[rustfmt::skip]
const CONTAINER_NAMES: &[&str] = &[
    "Arc", "BTreeMap", "BTreeSet", "Box", "HashMap", "HashSet", "Option", "Range",
    "RangeInclusive", "Vec", "VecDeque",
];

/// The value of `#[schemars(with = …)]` for a field of type `ty`, if that contains a candidate.
/// `ty` must have no type parameter.
pub fn create_schema_type(ty: &Type) -> Option<LitStr> {
    let mut schema_type = ty.clone();
    if !replace_candidates(&mut schema_type) {
        return None;
    }
    let text = schema_type.to_token_stream().to_string();
    // `$crate` cannot be parsed from a string.
    (!text.contains('$')).then(|| LitStr::new(&text, Span::call_site().located_at(ty.span())))
}

/// Returns whether it replaced any.
fn replace_candidates(ty: &mut Type) -> bool {
    let is_named = |names: &[&str]| {
        types::get_type_name(ty).is_some_and(|name| names.iter().any(|other| name == other))
    };
    let is_container = is_named(CONTAINER_NAMES);
    if is_named(CANDIDATE_NAMES) && is_concrete(ty) {
        *ty = Type::Verbatim(quote! {
            <#ty as ::mcp_fn::__private::FieldSchema<{
                use ::mcp_fn::__private::NotAdapted as _;
                <::mcp_fn::__private::Probe<#ty>>::IS_ADAPTED
            }>>::Type
        });
        return true;
    }
    let children: Vec<&mut Type> = match ty {
        Type::Group(group) => vec![&mut group.elem],
        Type::Paren(paren) => vec![&mut paren.elem],
        Type::Array(array) => vec![&mut array.elem],
        Type::Slice(slice) => vec![&mut slice.elem],
        Type::Tuple(tuple) => tuple.elems.iter_mut().collect(),
        Type::Path(path) if is_container => {
            let arguments = path.path.segments.last_mut().map(|last| &mut last.arguments);
            let Some(PathArguments::AngleBracketed(list)) = arguments else { return false };
            let get_type = |argument| match argument {
                &mut GenericArgument::Type(ref mut ty) => Some(ty),
                _ => None,
            };
            list.args.iter_mut().filter_map(get_type).collect()
        }
        _ => return false,
    };
    children.into_iter().map(replace_candidates).filter(|&is_replaced| is_replaced).count() > 0
}

/// Whether a constant expression can name `ty`. chrono's `DateTime<Tz>` is the only generic
/// candidate, and another type's argument may be a lifetime or a const parameter.
fn is_concrete(ty: &Type) -> bool {
    let tokens = types::flatten_tokens(ty.to_token_stream());
    let has_token =
        |texts: &[&str]| tokens.iter().any(|token| texts.contains(&&*token.to_string()));
    !has_token(&["<"]) || has_token(&["Utc", "Local", "FixedOffset"]) && !has_token(&["'", "Self"])
}
