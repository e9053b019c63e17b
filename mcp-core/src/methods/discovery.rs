//! `initialize` and `server/discover`.

use serde_json::json;

use crate::json;
use crate::protocol::{CacheHint, Revision, TASKS_EXTENSION, encode};
use crate::server::handler::Context;
use crate::server::registry::APPS_EXTENSION;
use crate::server::{Reply, Server};

impl Server {
    /// The JSON of the `server/discover` result, without a request, which would start the server.
    #[doc(hidden)]
    pub fn encode_discovery(&self) -> String {
        encode_description(self, Revision::LATEST)
    }
}

pub(super) fn describe_server(ctx: &Context) -> Reply {
    Reply::from_object(encode_description(ctx.call().server(), ctx.revision()))
}

fn encode_description(server: &Server, revision: Revision) -> String {
    // All three kinds are always declared: a host may treat -32601 from a list method as a startup
    // failure.
    let mut capabilities = json!({
        "tools": { "listChanged": true },
        "resources": { "listChanged": true, "subscribe": true },
        "prompts": { "listChanged": true },
        "logging": {},
    });
    if revision.declares_completions() {
        capabilities["completions"] = json!({});
    }
    let feature_counts = server.registry().feature_counts;
    if revision.is_stateless() && feature_counts.tasks > 0 {
        capabilities["extensions"][TASKS_EXTENSION] = json!({});
    }
    if feature_counts.views > 0 {
        capabilities["extensions"][APPS_EXTENSION] = json!({});
    }
    let mut instructions = Vec::from_iter(server.config().instructions.clone());
    for mounted in server.list_providers() {
        instructions.extend(mounted.provider.get_instructions());
        for (name, settings) in mounted.provider.get_extensions() {
            if revision.is_stateless() || name != TASKS_EXTENSION {
                capabilities["extensions"][name] = settings;
            }
        }
    }
    let instructions = (!instructions.is_empty()).then(|| instructions.join("\n\n"));
    for (name, settings) in &server.config().capabilities {
        let is_extension = name.contains('/') && revision.is_stateless();
        capabilities[if is_extension { "extensions" } else { "experimental" }][name] =
            settings.clone();
    }
    json::build_object(|result| {
        result.write_value("capabilities", &capabilities);
        result.write_optional("instructions", instructions.as_ref());
        if revision.is_stateless() {
            result.write_value(
                "supportedVersions",
                &Revision::ALL.into_iter().rev().collect::<Vec<_>>(),
            );
            encode::write_cache_hint(result, CacheHint::default(), revision);
        } else {
            result.write_value("protocolVersion", &revision);
            result.write_raw("serverInfo", &encode::encode_info(server.info(), revision));
        }
    })
}
