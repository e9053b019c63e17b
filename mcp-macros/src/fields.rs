//! Adds attributes to the fields and variants under `#[mcp_type]`, so that the schema describes what
//! serde reads and writes.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DeriveInput, ExprPath, Field, GenericArgument, LitStr, Meta, PathArguments,
    Type, parse_quote,
};

use crate::{foreign_types, types};

/// The `name` and `name = "value"` entries of one kind of attribute.
struct Entries {
    entries: Vec<(String, Option<LitStr>)>,
}

impl Entries {
    fn parse(attributes: &[Attribute], attribute_name: &str) -> Self {
        let mut entries = Vec::new();
        for attribute in
            attributes.iter().filter(|attribute| attribute.path().is_ident(attribute_name))
        {
            let Meta::List(list) = &attribute.meta else { continue };
            let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
            let is_comma =
                |token: &_| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
            for entry in tokens.split(is_comma) {
                if let [TokenTree::Ident(name), rest @ ..] = entry {
                    let value =
                        rest.get(1).and_then(|value| syn::parse2(value.to_token_stream()).ok());
                    entries.push((name.to_string(), value));
                }
            }
        }
        Self { entries }
    }

    fn has_any(&self, names: &[&str]) -> bool {
        self.entries.iter().any(|(name, _)| names.contains(&name.as_str()))
    }

    fn get_values(&self, name: &str) -> Vec<&LitStr> {
        let named = self.entries.iter().filter(|(entry_name, _)| entry_name == name);
        named.filter_map(|(_, value)| value.as_ref()).collect()
    }

    fn get_path(&self, name: &str) -> Option<ExprPath> {
        self.get_values(name).first()?.parse().ok()
    }
}

/// What the annotation of a field needs to know about its struct or enum.
struct Container {
    serde: Entries,
    type_parameters: Vec<String>,
}

pub fn annotate_type(input: &mut DeriveInput) {
    let type_parameters =
        input.generics.type_params().map(|parameter| parameter.ident.to_string()).collect();
    let container = Container { serde: Entries::parse(&input.attrs, "serde"), type_parameters };
    match &mut input.data {
        Data::Struct(data) => {
            for field in &mut data.fields {
                container.annotate_field(field);
            }
        }
        Data::Enum(data) => {
            let tag = match container.serde.get_values("tag").first() {
                Some(tag) => quote!(::core::option::Option::Some(#tag)),
                None => quote!(::core::option::Option::None),
            };
            for variant in &mut data.variants {
                let serde = Entries::parse(&variant.attrs, "serde");
                let aliases = serde.get_values("alias");
                let is_untagged =
                    serde.has_any(&["untagged"]) || container.serde.has_any(&["untagged"]);
                if !aliases.is_empty() && !is_untagged {
                    let call = quote!(add_variant_aliases(__mcp_schema, #tag, &[#(#aliases),*]));
                    variant.attrs.push(create_transform(call));
                }
                for field in &mut variant.fields {
                    container.annotate_field(field);
                }
            }
        }
        Data::Union(_) => {}
    }
}

impl Container {
    fn annotate_field(&self, field: &mut Field) {
        let serde = Entries::parse(&field.attrs, "serde");
        if serde.has_any(&["skip"]) {
            return;
        }
        let has_custom_deserializer = serde.has_any(&["with", "deserialize_with"]);
        let is_option = get_option_content(&field.ty).is_some();
        let is_double_option = get_option_content(&field.ty).and_then(get_option_content).is_some();
        if serde.has_any(&["flatten"]) {
            if is_option && !has_custom_deserializer {
                self.set_deserializer(field, &serde, "deserialize_flattened_option");
            }
            return;
        }
        let aliases = serde.get_values("alias");
        if !aliases.is_empty() {
            field
                .attrs
                .push(create_transform(quote!(add_key_aliases(__mcp_schema, &[#(#aliases),*]))));
        }
        if !Entries::parse(&field.attrs, "schemars").has_any(&["with", "schema_with"]) {
            self.describe_custom_functions(field, &serde);
            self.describe_foreign_types(field, &serde);
        }
        if field.ident.is_none() || self.serde.has_any(&["transparent"]) {
            return;
        }
        if is_double_option {
            field.attrs.push(create_transform(quote!(mark_explicit_null(__mcp_schema))));
        }
        if is_double_option && !has_custom_deserializer {
            self.set_deserializer(field, &serde, "deserialize_present");
            if !serde.has_any(&["skip_serializing", "skip_serializing_if"]) {
                let is_none = "::core::option::Option::is_none";
                field.attrs.push(parse_quote!(#[serde(skip_serializing_if = #is_none)]));
            }
        }
        // With `deserialize_with`, serde requires even an `Option`, and the schema does not.
        let has_default = serde.has_any(&["default"]) || self.serde.has_any(&["default"]);
        if (is_double_option || is_option && has_custom_deserializer) && !has_default {
            field.attrs.push(parse_quote!(#[serde(default = "::core::option::Option::default")]));
            field.attrs.push(parse_quote!(#[schemars(!default)]));
        }
    }

    fn describe_foreign_types(&self, field: &mut Field, serde: &Entries) {
        // These attributes may expand to a `with` of their own.
        let may_set_schema = |attribute: &Attribute| {
            ["cfg_attr", "serde_as"].iter().any(|name| attribute.path().is_ident(name))
        };
        if !serde.has_any(&["with"])
            && !field.attrs.iter().any(may_set_schema)
            && self.list_type_parameters(&field.ty).is_empty()
            && let Some(schema_type) = foreign_types::create_schema_type(&field.ty)
        {
            field.attrs.push(parse_quote!(#[schemars(with = #schema_type)]));
        }
    }

    /// Makes the schema follow `serialize_with`, `deserialize_with` and `with = "module"`.
    fn describe_custom_functions(&self, field: &mut Field, serde: &Entries) {
        // schemars reads `with` as a type, which is right unless it names a module.
        let module = serde.get_path("with").filter(|with| {
            let name = with.path.segments.last().map(|last| last.ident.to_string());
            name.is_some_and(|name| name.starts_with(char::is_lowercase))
        });
        if module.is_some() {
            let any_type = match get_option_content(&field.ty) {
                Some(_) => "::core::option::Option<::mcp_fn::serde_json::Value>",
                None => "::mcp_fn::serde_json::Value",
            };
            field.attrs.push(parse_quote!(#[schemars(with = #any_type)]));
        }
        if serde.has_any(&["serialize_with"]) {
            field.attrs.push(create_transform(quote!(mark_custom_serializer(__mcp_schema))));
        }
        let function = serde.get_path("deserialize_with").map(ToTokens::into_token_stream);
        let Some(function) = function.or(module.map(|module| quote!(#module::deserialize))) else {
            return;
        };
        // The `JsonSchema` impl lacks the bounds that a call with a type parameter needs.
        if self.list_type_parameters(&field.ty).is_empty() {
            let ty = &field.ty;
            field.attrs.push(create_transform(quote! {
                record_requested_type(__mcp_schema, |__mcp_recorder| {
                    let _: ::core::result::Result<#ty, _> = #function(__mcp_recorder);
                })
            }));
        }
    }

    /// Deserializes `field` with `function_name` of the core's `macro_support` module.
    fn set_deserializer(&self, field: &mut Field, serde: &Entries, function_name: &str) {
        let function = format!("::mcp_fn::__private::{function_name}");
        field.attrs.push(parse_quote!(#[serde(deserialize_with = #function)]));
        // serde infers no bounds for a field with `deserialize_with`.
        if !serde.has_any(&["bound"]) && !self.serde.has_any(&["bound"]) {
            let parameters = self.list_type_parameters(&field.ty).into_iter();
            let bounds: String =
                parameters.map(|name| name + ": ::mcp_fn::serde::Deserialize<'de>,").collect();
            field.attrs.push(parse_quote!(#[serde(bound(deserialize = #bounds))]));
        }
    }

    fn list_type_parameters(&self, ty: &Type) -> Vec<String> {
        let names =
            types::flatten_tokens(ty.to_token_stream()).into_iter().map(|token| token.to_string());
        names.filter(|name| self.type_parameters.contains(name)).collect()
    }
}

/// The attribute that applies `call`, a function of the core's `macro_support` module, to the schema.
fn create_transform(call: TokenStream) -> Attribute {
    parse_quote! {
        #[schemars(transform = (|__mcp_schema: &mut ::mcp_fn::schemars::Schema| ::mcp_fn::__private::#call))]
    }
}

fn get_option_content(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = types::strip_parentheses(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    match list.args.first()? {
        GenericArgument::Type(content) => Some(content),
        _ => None,
    }
}
