//! Input requests that were encoded elsewhere, such as by an upstream server.

use crate::json::{self, Members};
use crate::protocol::{AskError, Capability, InputRequest};
use crate::server::handler::Context;
use crate::util::generate_random_id;

impl Context {
    /// Sends an `elicitation/create`, `sampling/createMessage` or `roots/list` request whose `params`
    /// are JSON text, and returns the JSON text of the client's response, unvalidated.
    ///
    /// `params` are sent unchanged, except that a URL elicitation gets the `elicitationId` that
    /// revision 2025-11-25 requires.
    pub async fn request_input_json(
        &self,
        key: &str,
        method: &str,
        params: &str,
    ) -> Result<String, AskError> {
        let mut members: Members = serde_json::from_str(params)
            .map_err(|_| AskError::Unfit("`params` must be a JSON object".into()))?;
        let is_url_mode =
            members.get("mode").and_then(json::unquote).is_some_and(|mode| mode == "url");
        let uses_tools =
            members.get("tools").or(members.get("toolChoice")).is_some_and(|raw| raw != "null");
        let capability = match method {
            "elicitation/create" if is_url_mode => Capability::Urls,
            "elicitation/create" => Capability::Forms,
            "sampling/createMessage" if uses_tools => Capability::SamplingTools,
            "sampling/createMessage" => Capability::Sampling,
            "roots/list" => Capability::Roots,
            other => {
                let method = json::truncate_for_error(other);
                return Err(AskError::Unfit(format!("`{method}` is not an input request")));
            }
        };
        let needs_id = capability == Capability::Urls
            && !self.revision().is_stateless()
            && members.get("elicitationId").is_none();
        let elicitation_id = needs_id.then(|| json::quote(&generate_random_id()));
        if let Some(id) = &elicitation_id {
            members.set("\"elicitationId\"", id);
        }
        self.request_input(InputRequest::new(key, capability, members.to_json())).await
    }
}
