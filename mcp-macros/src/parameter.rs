//! Parses a function's parameters, with their doc comments, `#[arg]` and `#[ask]`.

use syn::ext::IdentExt;
use syn::{Attribute, Expr, FnArg, LitStr, Meta, Pat, PatType, Signature, Type};

use crate::errors::Errors;
use crate::function::extract_docs;
use crate::options::{Options, as_string_literal};
use crate::types;

pub struct Parameter {
    /// Its name with no `r#`, and with no leading underscore unless another has the name without.
    pub name: String,
    pub pattern: Pat,
    pub ty: Type,
    pub docs: Vec<Expr>,
    pub cfgs: Vec<Attribute>,
    pub options: Options,
    pub role: ParameterRole,
    /// The message of its `#[ask]`.
    pub elicitation: Option<LitStr>,
}

/// The classification of a parameter that its syntax implies.
#[derive(Clone, Copy, PartialEq)]
pub enum ParameterRole {
    /// An extractor or an argument, depending on the traits of its type.
    Inferred,
    Argument,
    /// An extractor, since it is a pattern.
    Unnamed,
    /// An extractor, since the resource's URI does not name it.
    Unbound,
    /// The `State<Self>` of a service. It is the receiver, unless only callbacks use it.
    Service(Option<ReceiverMode>),
}

/// How a method takes the `Arc` in its `State<Self>`.
#[derive(Clone, Copy, PartialEq)]
pub enum ReceiverMode {
    /// `&self`.
    Borrowed,
    /// `self: &Arc<Self>`.
    BorrowedArc,
    /// `self: Arc<Self>`.
    Shared,
}

impl Parameter {
    /// Its name on the wire.
    pub fn get_key(&self) -> String {
        self.options.get_string_literal("rename").map_or_else(|| self.name.clone(), LitStr::value)
    }
}

/// Parses the parameters, and removes their helper attributes, which rustc would reject.
pub fn extract_parameters(signature: &mut Signature, errors: &mut Errors) -> Vec<Parameter> {
    let inputs = signature.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(input) => Some(input),
        FnArg::Receiver(_) => None,
    });
    let inputs: Vec<_> = inputs.collect();
    let declared_names: Vec<_> =
        inputs.iter().filter_map(|input| get_declared_name(&input.pat)).collect();
    let mut parameters = Vec::<Parameter>::new();
    for (index, input) in inputs.into_iter().enumerate() {
        let name = match get_declared_name(&input.pat) {
            None => format!("#{index}"),
            Some(name) => match name.strip_prefix('_') {
                Some(stripped_name)
                    if !declared_names.iter().any(|other| other == stripped_name) =>
                {
                    stripped_name.into()
                }
                _ => name,
            },
        };
        let parameter = extract_parameter(input, name, errors);
        let key = parameter.get_key();
        if let Some(other) = parameters.iter().find(|previous| previous.cfgs.is_empty() && previous.get_key() == key)
            // Without a `rename`, the compiler reports it.
            && let Some(rename) = parameter.options.get_string_literal("rename").or(other.options.get_string_literal("rename"))
        {
            errors.push_spanned(
                rename,
                format!("two parameters are called `{key}`; choose another name"),
            );
        }
        parameters.push(parameter);
    }
    check_aliases(&parameters, errors);
    parameters
}

/// Rejects an alias that is the name of a parameter, or an earlier alias. Fields under `flatten`
/// and parameters under `cfg` are checked at startup.
fn check_aliases(parameters: &[Parameter], errors: &mut Errors) {
    let is_argument = |parameter: &&Parameter| {
        parameter.cfgs.is_empty()
            && parameter.elicitation.is_none()
            && parameter.options.get("flatten").is_none()
    };
    let arguments = parameters.iter().filter(is_argument);
    let mut keys: Vec<_> = arguments.clone().map(Parameter::get_key).collect();
    let aliases = arguments.flat_map(|parameter| parameter.options.iter_aliases());
    for alias in aliases.filter_map(as_string_literal) {
        let key = alias.value();
        if keys.contains(&key) {
            errors.push_spanned(
                alias,
                format!("`{key}` already names a parameter; choose another alias"),
            );
        }
        keys.push(key);
    }
}

pub fn get_declared_name(pattern: &Pat) -> Option<String> {
    match pattern {
        Pat::Ident(pattern) => Some(pattern.ident.unraw().to_string()),
        _ => None,
    }
}

fn extract_parameter(input: &mut PatType, name: String, errors: &mut Errors) -> Parameter {
    let (helper_attributes, other_attributes): (Vec<_>, Vec<_>) = std::mem::take(&mut input.attrs)
        .into_iter()
        .partition(|attr| ["doc", "arg", "ask"].iter().any(|name| attr.path().is_ident(name)));
    input.attrs = other_attributes;
    let mut options = Options::default();
    for attr in helper_attributes.iter().filter(|attr| attr.path().is_ident("arg")) {
        match &attr.meta {
            Meta::List(list) => options.parse_arg_attribute(list.tokens.clone(), errors),
            meta => errors
                .push_spanned(meta, "write options in parentheses, as in `#[arg(default = 10)]`"),
        }
    }
    let elicitation = parse_ask_message(&helper_attributes, errors);
    if let Some(message) = types::find_type_error(&input.ty) {
        errors.push_spanned(&input.ty, message);
    }
    let is_named = get_declared_name(&input.pat).is_some()
        || options.get("rename").or(options.get("flatten")).is_some();
    let is_unannotated = options.settings.is_empty() && elicitation.is_none();
    if !is_named && !is_unannotated {
        errors.push_spanned(
            &input.pat,
            "an argument needs a name; add `rename = \"…\"`, or use a plain name",
        );
    }
    Parameter {
        name,
        pattern: (*input.pat).clone(),
        ty: (*input.ty).clone(),
        docs: extract_docs(&helper_attributes),
        cfgs: input.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect(),
        role: if !is_unannotated {
            ParameterRole::Argument
        } else if is_named {
            ParameterRole::Inferred
        } else {
            ParameterRole::Unnamed
        },
        options,
        elicitation,
    }
}

fn parse_ask_message(attrs: &[Attribute], errors: &mut Errors) -> Option<LitStr> {
    let mut ask_attributes = attrs.iter().filter(|attr| attr.path().is_ident("ask"));
    let attribute = ask_attributes.next()?;
    if let Some(duplicate) = ask_attributes.next() {
        errors.push_spanned(
            duplicate,
            "a parameter holds one answer; give this question a parameter of its own",
        );
    }
    let usage = "write the question as `#[ask(\"Really delete {name}?\")]`";
    errors.record_result(
        attribute.parse_args().map_err(|_| syn::Error::new_spanned(attribute, usage)),
    )
}
