//! `completion/complete`: suggestions for a prompt's argument or a URI variable.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::invoke;
use crate::executor::with_coop_budget;
use crate::protocol::RpcError;
use crate::schema::{self, Shape};
use crate::server::handler::{Completion, Context};
use crate::server::middleware::{Chain, run_chain};
use crate::server::registry::Kind;
use crate::server::{Outcome, Reply};

/// The specification's limit on the values in one result.
const MAX_COMPLETION_VALUES: usize = 100;

#[derive(Deserialize)]
struct Params {
    r#ref: Reference,
    argument: Argument,
    context: Option<CompletionContext>,
}

#[derive(Deserialize)]
struct Reference {
    r#type: String,
    name: Option<String>,
    uri: Option<String>,
}

#[derive(Deserialize)]
struct Argument {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct CompletionContext {
    arguments: Option<BTreeMap<String, String>>,
}

pub(super) async fn complete_argument(ctx: &Context) -> Outcome {
    let Params { r#ref: reference, .. } = ctx.call().request().params()?;
    let (kind, key) = match &*reference.r#type {
        "ref/prompt" => (Kind::Prompt, reference.name.unwrap_or_default()),
        "ref/resource" => (Kind::Resource, reference.uri.unwrap_or_default()),
        _ => {
            return Err(RpcError::invalid_params("`ref.type` must be ref/prompt or ref/resource."));
        }
    };
    let entry = match ctx.call().find_item(kind, &key) {
        Ok(entry) => entry,
        Err(error) => ctx.find_provided_entry(kind, &key, error).await?,
    };
    run_chain(ctx.for_item(&entry), Chain::Item, |ctx| Box::pin(run_completer(ctx))).await
}

async fn run_completer(ctx: Context) -> Outcome {
    let Params { argument, context, .. } = ctx.call().request().params()?;
    let entry = ctx.get_entry().ok_or_else(|| RpcError::method_not_found(ctx.method()))?;
    if let Some(mounted) = ctx.call().server().find_provider(entry) {
        let kind = entry.item.kind;
        let key = mounted.strip_prefixes(kind, entry.key()).unwrap_or_default();
        let reply = mounted.provider.complete(&ctx, kind, key).await;
        if let Some(reply) = reply.map_err(|error| invoke::to_protocol_error(entry, error))? {
            return Ok(reply);
        }
    }
    let other_arguments = context.and_then(|context| context.arguments).unwrap_or_default();
    let completion = Completion { ctx: ctx.clone(), value: argument.value, other_arguments };
    let mut values = match entry.item.completers.iter().find(|(name, _)| *name == argument.name) {
        Some((_, completer)) => {
            let values = with_coop_budget(ctx.call().peer().runtime(), completer(completion)).await;
            values.map_err(|error| invoke::to_protocol_error(entry, error))?
        }
        None => completion.matching(list_enum_values(&entry.signature.shape, &argument.name)),
    };
    let total = values.len();
    values.truncate(MAX_COMPLETION_VALUES);
    let completion =
        json!({ "values": values, "total": total, "hasMore": total > MAX_COMPLETION_VALUES });
    Ok(Reply::from_object(json!({ "completion": completion }).to_string()))
}

/// Every value of an argument that is an enum or a `bool`.
fn list_enum_values(shape: &Shape, argument: &str) -> Vec<String> {
    let format_value =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let kinds = shape
        .find_field(argument)
        .into_iter()
        .flat_map(|field| shape.get_node(field.node).iter_kinds());
    let values = kinds.flat_map(|kind| match kind {
        schema::Kind::Boolean => vec!["true".into(), "false".into()],
        schema::Kind::Choice(values) => values.iter().map(format_value).collect(),
        _ => Vec::new(),
    });
    values.collect()
}
