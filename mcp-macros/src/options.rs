//! The options of each attribute, and the syntax of their values.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, Ident, Lit, LitStr, Token, UnOp};

use crate::Kind;
use crate::errors::{Errors, format_suggestion};

/// The syntax of an option's value.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueSyntax {
    /// `name`, or `name = false`.
    Flag,
    /// `name` alone.
    Switch,
    /// `name`, or `name = "literal"`.
    Mode,
    /// `name = "literal"`, for a value that the macro has to read.
    Literal,
    /// `name = "text"`, or a string expression.
    Text,
    /// `name = 1`, or a numeric expression.
    Number,
    /// `name = path`, or a closure, with this signature.
    Callback(&'static str),
    /// `name = expression`.
    Expression,
    /// `name = expression` or `name = [expression, …]`.
    List,
    /// `name = { "key": json, … }`.
    Object,
}

use ValueSyntax::*;

type OptionTable = &'static [(&'static str, ValueSyntax)];

const COMMON_OPTIONS: OptionTable = &[
    ("name", Literal),
    ("title", Text),
    ("description", Text),
    ("icons", List),
    ("meta", Object),
    ("timeout", Expression),
    ("rate_limit", Literal),
    ("middleware", List),
    ("scopes", List),
    ("cache_ttl", Expression),
    ("cache_public", Flag),
];
const TOOL_OPTIONS: OptionTable = &[
    ("read_only", Flag),
    ("destructive", Flag),
    ("idempotent", Flag),
    ("open_world", Flag),
    ("output_schema", Flag),
    ("task", Mode),
    ("view", Text),
    ("visibility", List),
];
const RESOURCE_OPTIONS: OptionTable = &[
    ("uri", Literal),
    ("mime_type", Text),
    ("audience", List),
    ("priority", Number),
    ("last_modified", Text),
    ("list", Callback("fn(Context) -> Vec<ResourceInfo>")),
    ("connect_domains", List),
    ("resource_domains", List),
    ("frame_domains", List),
    ("base_uri_domains", List),
    ("permissions", List),
    ("prefers_border", Flag),
];
const ARG_OPTIONS: OptionTable = &[
    ("default", Expression),
    ("rename", Literal),
    ("alias", List),
    ("min", Number),
    ("max", Number),
    ("min_length", Number),
    ("max_length", Number),
    ("pattern", Literal),
    ("format", Literal),
    ("flatten", Switch),
    ("any_path", Switch),
    ("complete", Callback("fn(Completion) -> Vec<String>")),
    ("header", Literal),
];

pub struct Setting {
    pub name: Ident,
    pub value: Value,
}

pub enum Value {
    /// A switch.
    None,
    Expressions(Vec<Expr>),
    /// The braces and what is in them.
    Object(proc_macro2::TokenTree),
}

#[derive(Default)]
pub struct Options {
    pub settings: Vec<Setting>,
}

impl Options {
    pub fn parse_for_function(kind: Kind, tokens: TokenStream, errors: &mut Errors) -> Self {
        let kind_options = match kind {
            Kind::Tool => TOOL_OPTIONS,
            Kind::Resource => RESOURCE_OPTIONS,
            Kind::Prompt => &[],
        };
        let mut options = Self::default();
        options.parse_options(&[COMMON_OPTIONS, kind_options].concat(), tokens, errors);
        options
    }

    /// Adds the options of one `#[arg(…)]`.
    pub fn parse_arg_attribute(&mut self, tokens: TokenStream, errors: &mut Errors) {
        self.parse_options(ARG_OPTIONS, tokens, errors);
    }

    fn parse_options(
        &mut self,
        table: &[(&str, ValueSyntax)],
        tokens: TokenStream,
        errors: &mut Errors,
    ) {
        let parser = |input: ParseStream| {
            while !input.is_empty() {
                let name = input.call(Ident::parse_any).map_err(|error| {
                    let message = format!("expected an option, such as `{} = …`", table[0].0);
                    syn::Error::new(error.span(), message)
                })?;
                match table.iter().find(|(option_name, _)| name == option_name) {
                    Some(&(_, syntax)) => {
                        let value = parse_value(input, &name, syntax)?;
                        // As in serde, `alias` can be repeated.
                        if name != "alias" && self.get(&name.to_string()).is_some() {
                            errors.push_spanned(
                                &name,
                                format!("`{name}` is given twice; remove one"),
                            );
                        }
                        self.settings.push(Setting { name, value });
                    }
                    None => {
                        errors
                            .push_spanned(&name, describe_unknown_option(&name.to_string(), table));
                        while !input.is_empty() && !input.peek(Token![,]) {
                            input.parse::<proc_macro2::TokenTree>()?;
                        }
                    }
                }
                if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                    return Err(input.error("expected `,` between options, or `=` before a value"));
                }
            }
            Ok(())
        };
        let parsed = parser.parse2(tokens);
        errors.record_result(parsed);
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name == name)
    }

    /// The values of all `alias` options.
    pub fn iter_aliases(&self) -> impl Iterator<Item = &Expr> {
        let aliases = self.settings.iter().filter(|setting| setting.name == "alias");
        aliases.flat_map(Setting::get_expressions)
    }

    /// The value of an option that has one.
    pub fn get_expression(&self, name: &str) -> Option<&Expr> {
        self.get(name)?.get_expressions().first()
    }

    /// The value of an option whose syntax is [`ValueSyntax::Literal`].
    pub fn get_string_literal(&self, name: &str) -> Option<&LitStr> {
        self.get_expression(name).and_then(as_string_literal)
    }
}

impl Setting {
    pub fn get_expressions(&self) -> &[Expr] {
        match &self.value {
            Value::Expressions(expressions) => expressions,
            Value::None | Value::Object(_) => &[],
        }
    }
}

pub fn as_literal(expression: &Expr) -> Option<&Lit> {
    match expression {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        Expr::Group(group) => as_literal(&group.expr),
        _ => None,
    }
}

pub fn as_string_literal(expression: &Expr) -> Option<&LitStr> {
    match as_literal(expression)? {
        Lit::Str(text) => Some(text),
        _ => None,
    }
}

pub fn as_number_literal(expression: &Expr) -> Option<f64> {
    match (expression, as_literal(expression)) {
        (Expr::Unary(unary), _) if matches!(unary.op, UnOp::Neg(_)) => {
            Some(-as_number_literal(&unary.expr)?)
        }
        (_, Some(Lit::Int(number))) => number.base10_parse().ok(),
        (_, Some(Lit::Float(number))) => number.base10_parse().ok(),
        _ => None,
    }
}

fn describe_unknown_option(name: &str, table: &[(&str, ValueSyntax)]) -> String {
    let attribute_tables = [
        (TOOL_OPTIONS, "`#[mcp_tool]`"),
        (RESOURCE_OPTIONS, "`#[mcp_resource]`"),
        (ARG_OPTIONS, "a parameter's `#[arg]`"),
    ];
    if let Some((_, attribute)) = attribute_tables
        .iter()
        .find(|(other, _)| other.iter().any(|(option_name, _)| *option_name == name))
    {
        return format!("`{name}` is an option of {attribute}; remove it here");
    }
    if name == "description" {
        return "describe a parameter with a `///` comment above it".into();
    }
    let names = table.iter().map(|(name, _)| *name);
    let hint = format_suggestion(name, names.clone())
        .unwrap_or_else(|| format!("expected one of `{}`", Vec::from_iter(names).join("`, `")));
    format!("unknown option `{name}`; {hint}")
}

fn parse_value(input: ParseStream, name: &Ident, syntax: ValueSyntax) -> syn::Result<Value> {
    let create_error = |span: Span, message: String| Err(syn::Error::new(span, message));
    if input.parse::<Option<Token![=]>>()?.is_none() {
        return match syntax {
            Flag => Ok(Value::Expressions(vec![syn::parse_quote_spanned!(name.span()=> true)])),
            Switch | Mode => Ok(Value::None),
            _ => create_error(name.span(), format!("`{name}` needs a value: `{name} = …`")),
        };
    }
    let expressions = match syntax {
        Switch => {
            return create_error(
                name.span(),
                format!("`{name}` takes no value; write `{name}` alone"),
            );
        }
        Object if input.peek(syn::token::Brace) => return input.parse().map(Value::Object),
        Object => {
            return create_error(input.span(), format!("write `{name} = {{ \"key\": value }}`"));
        }
        List if input.peek(syn::token::Bracket) => {
            let elements;
            syn::bracketed!(elements in input);
            Punctuated::<Expr, Token![,]>::parse_terminated(&elements)?.into_iter().collect()
        }
        _ if input.is_empty() || input.peek(Token![,]) => {
            return create_error(name.span(), format!("`{name}` needs a value after its `=`"));
        }
        _ => vec![input.parse()?],
    };
    match expressions
        .first()
        .and_then(|value| Some((value, describe_expected_syntax(syntax, value)?)))
    {
        Some((value, expected)) => {
            Err(syn::Error::new_spanned(value, format!("`{name}` takes {expected}")))
        }
        None => Ok(Value::Expressions(expressions)),
    }
}

/// Describes the expected syntax if `value` does not match it. Non-literal expressions are left to
/// the compiler's type check.
fn describe_expected_syntax(syntax: ValueSyntax, value: &Expr) -> Option<String> {
    Some(match (syntax, as_literal(value)) {
        (Literal | Mode | Text, Some(Lit::Str(_)))
        | (Number, Some(Lit::Int(_) | Lit::Float(_)))
        | (Flag, Some(Lit::Bool(_))) => return None,
        (Literal | Mode, _) => "a string literal; write the text here, in double quotes".into(),
        (Text, Some(_)) => "text; put it in double quotes".into(),
        (Number, Some(_)) => "a number, with no quotes".into(),
        (Flag, Some(_)) => "`true` or `false`, with no quotes, or stands alone for `true`".into(),
        (Callback(signature), Some(_)) => format!("the name of a `{signature}`, with no quotes"),
        _ => return None,
    })
}
