//! Dispatches the server's input requests to their handlers, on every revision.

use std::sync::Arc;

use mcp_fn_core::json::{self, Members};
use mcp_fn_core::protocol::{Capability, Revision, Root, RpcError, Sampled, Sampling};
use mcp_fn_core::util::BoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::ClientBuilder;
use crate::elicitation::{Answer, Form, Visit};

pub(super) type Handler<Input, Output> =
    Arc<dyn Fn(Input) -> BoxFuture<'static, Output> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Handlers {
    pub form: Option<Handler<Form, Answer>>,
    pub visit: Option<Handler<Visit, Answer>>,
    pub sample: Option<Handler<Sampling, Result<Sampled, RpcError>>>,
    pub roots: Option<Handler<(), Vec<Root>>>,
}

impl ClientBuilder {
    /// Runs the handler for `request`, an object with `method` and `params`, and returns the JSON
    /// text of its result.
    pub(crate) async fn handle_input_request(
        &self,
        request: &str,
        revision: Revision,
    ) -> Result<String, RpcError> {
        let request: Members = parse_input(request)?;
        let method = request.get("method").and_then(json::unquote).unwrap_or_default();
        let params = request.get("params").unwrap_or("{}");
        let require_capability = |capability, code| {
            let format_message = || format!("This client did not declare {capability}.");
            let is_declared = self.is_declared(capability, revision);
            if is_declared { Ok(()) } else { Err(RpcError::new(code, format_message())) }
        };
        match &*method {
            "ping" => Ok("{}".into()),
            "elicitation/create" => {
                match json::find_member(params, "mode").and_then(json::unquote).as_deref() {
                    None | Some("form") => {
                        require_capability(Capability::Forms, RpcError::INVALID_PARAMS)?;
                        let form: Form = parse_input(params)?;
                        let schema = form.schema.clone();
                        invoke_handler(&self.handlers.form, Capability::Forms, form)
                            .await?
                            .into_json(Some(&schema))
                    }
                    Some("url") => {
                        require_capability(Capability::Urls, RpcError::INVALID_PARAMS)?;
                        invoke_handler(&self.handlers.visit, Capability::Urls, parse_input(params)?)
                            .await?
                            .into_json(None)
                    }
                    Some(mode) => {
                        let message = format!(
                            "Unknown elicitation mode `{}`.",
                            json::truncate_for_error(mode)
                        );
                        Err(RpcError::invalid_params(message))
                    }
                }
            }
            "sampling/createMessage" => {
                require_capability(Capability::Sampling, RpcError::METHOD_NOT_FOUND)?;
                let sampling: Sampling = parse_input(params)?;
                if !sampling.tools.is_empty() || sampling.tool_choice.is_some() {
                    require_capability(Capability::SamplingTools, RpcError::INVALID_PARAMS)?;
                }
                let sampled =
                    invoke_handler(&self.handlers.sample, Capability::Sampling, sampling).await??;
                Ok(json::build_object(|result| sampled.write(result, revision)))
            }
            "roots/list" => {
                require_capability(Capability::Roots, RpcError::METHOD_NOT_FOUND)?;
                let roots = invoke_handler(&self.handlers.roots, Capability::Roots, ()).await?;
                Ok(json!({ "roots": roots }).to_string())
            }
            other => Err(RpcError::method_not_found(other)),
        }
    }
}

async fn invoke_handler<Input, Output>(
    handler: &Option<Handler<Input, Output>>,
    capability: Capability,
    request: Input,
) -> Result<Output, RpcError> {
    let format_message = || format!("This client has no handler for {capability}.");
    let handler = handler
        .as_ref()
        .ok_or_else(|| RpcError::new(RpcError::METHOD_NOT_FOUND, format_message()))?;
    Ok(handler(request).await)
}

fn parse_input<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, RpcError> {
    json::parse(text).map_err(|error| {
        RpcError::invalid_params(format!(
            "The input request is malformed: {}",
            json::format_error(&error)
        ))
    })
}
