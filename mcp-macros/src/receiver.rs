//! The `self` of a method, which is supplied from the server's `State<Self>`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, Receiver, ReceiverKind, Signature, Type};

use crate::errors::Errors;
use crate::options::{Options, Value};
use crate::parameter::{Parameter, ParameterRole, ReceiverMode};
use crate::service::Service;
use crate::types;

impl ReceiverMode {
    fn parse(receiver: &Receiver) -> syn::Result<Self> {
        let is_arc = |ty: &Type| types::get_type_name(ty).is_some_and(|name| name == "Arc");
        let (lifetime, mutability, mode) = match &receiver.kind {
            ReceiverKind::Reference(_, lifetime, mutability) => {
                (lifetime, mutability, Self::Borrowed)
            }
            ReceiverKind::Typed(_, ty) => match types::strip_parentheses(ty) {
                Type::Reference(reference) => {
                    let mode =
                        if is_arc(&reference.elem) { Self::BorrowedArc } else { Self::Borrowed };
                    (&reference.lifetime, &reference.mutability, mode)
                }
                ty if is_arc(ty) => return Ok(Self::Shared),
                _ => return Err(create_ownership_error(receiver)),
            },
            _ => return Err(create_ownership_error(receiver)),
        };
        if mutability.is_some() {
            let message = "calls run concurrently, so a handler cannot take `&mut self`; \
                           take `&self`, and put the fields that change in a `Mutex` or an atomic";
            return Err(Error::new_spanned(receiver, message));
        }
        if lifetime.as_ref().is_some_and(types::is_static) {
            return Err(create_ownership_error(receiver));
        }
        Ok(mode)
    }
}

fn create_ownership_error(receiver: &Receiver) -> Error {
    let message = "all calls share one service, so a handler cannot own it; \
                   take `&self`, or `self: Arc<Self>` to keep it after the call";
    Error::new_spanned(receiver, message)
}

/// Binds the callbacks that are methods, and prepends a `State<Self>` parameter if they or the
/// handler need one. That parameter makes a missing state an error at startup.
pub fn bind_service(
    service: &Service,
    signature: &Signature,
    options: &mut Options,
    parameters: &mut Vec<Parameter>,
    errors: &mut Errors,
) {
    let mut has_bound_callback = false;
    let argument_options = parameters.iter_mut().map(|parameter| &mut parameter.options);
    for setting in argument_options.chain([options]).flat_map(|options| &mut options.settings) {
        let Value::Expressions(values) = &mut setting.value else { continue };
        for value in values {
            let closure = bind_callback(service, &setting.name.to_string(), value);
            if let Some(closure) = errors.record_result(closure).flatten() {
                *value = closure;
                has_bound_callback = true;
            }
        }
    }
    let receiver = signature.receiver().map(ReceiverMode::parse);
    let mode = receiver.and_then(|mode| errors.record_result(mode));
    if mode.is_some() || has_bound_callback {
        let parameter = Parameter {
            name: "self".into(),
            pattern: syn::parse_quote!(_),
            ty: service.self_type.clone(),
            docs: Vec::new(),
            cfgs: Vec::new(),
            options: Options::default(),
            role: ParameterRole::Service(mode),
            elicitation: None,
        };
        parameters.insert(0, parameter);
    }
}

/// The signature of the method with a receiver that `value` names, as `Self::method` or
/// `Type::method`.
fn find_method<'a>(service: &'a Service, value: &Expr) -> Option<&'a Signature> {
    let Expr::Path(path) = value else { return None };
    let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
    let (method_name, type_name) = (names.next()?, names.next()?);
    let is_own = type_name == "Self" || Some(type_name) == types::get_type_name(&service.self_type);
    service.methods.iter().find(|method| is_own && method.ident == *method_name)
}

/// If `value`, the callback of `option`, names a method with a receiver, returns a closure that
/// calls it on the server's `State<Self>`.
fn bind_callback(service: &Service, option: &str, value: &Expr) -> syn::Result<Option<Expr>> {
    let Some(method) = find_method(service, value) else { return Ok(None) };
    let Some(receiver) = method.receiver() else { return Ok(None) };
    let span = Span::call_site().located_at(value.span());
    let receiver = match ReceiverMode::parse(receiver)? {
        ReceiverMode::Borrowed => quote!(&*__mcp_service.0),
        ReceiverMode::BorrowedArc => quote!(&__mcp_service.0),
        ReceiverMode::Shared => quote!(__mcp_service.0),
    };
    let await_suffix = method.asyncness.map(|_| quote!(.await));
    let expand_list_call = |context: TokenStream, element: TokenStream| {
        quote_spanned! {span=>
            let __mcp_service =
                <::mcp_fn::State<Self> as ::mcp_fn::FromContext>::from_context(#context).await?;
            let __mcp_list = #value(#receiver, __mcp_input) #await_suffix;
            ::mcp_fn::IntoList::<#element, _>::into_list(__mcp_list).await
        }
    };
    let (inputs, body) = match option {
        "complete" => (
            quote!(__mcp_input: ::mcp_fn::Completion),
            expand_list_call(quote!(__mcp_input.context()), quote!(::std::string::String)),
        ),
        "list" => (
            quote!(__mcp_input: ::mcp_fn::Context),
            expand_list_call(quote!(&__mcp_input), quote!(::mcp_fn::ResourceInfo)),
        ),
        "middleware" => (
            quote!(__mcp_input: ::mcp_fn::Context, __mcp_next: ::mcp_fn::Next),
            quote_spanned! {span=>
                let __mcp_service = __mcp_input.state::<Self>()
                    .expect("an item is called only after its state is initialized");
                #value(#receiver, __mcp_input, __mcp_next).await
            },
        ),
        _ => return Ok(None),
    };
    Ok(Some(Expr::Verbatim(quote_spanned!(span=> |#inputs| async move { #body }))))
}
