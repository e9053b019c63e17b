//! Input requests: form and URL elicitation, sampling and roots.
//!
//! A handler never runs twice. On the session-based revisions an input request is a JSON-RPC
//! request to the client (`session`). On the stateless revision the handler is suspended, and a
//! retry resumes it (`rounds`). `#[ask]` parameters are resolved before the handler starts, so they
//! need no suspension on that revision (`parameters`).

mod parameters;
mod raw;
mod request_state;
mod rounds;
mod session;

pub(crate) use parameters::resolve_ask_parameters;
pub(crate) use rounds::{Retry, process_retry, resume_locally, run_round};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::protocol::{AskError, Capability, InputRequest, Root, Sampled, Sampling};
use crate::server::handler::form::{self, Form};
use crate::server::handler::{Argument, Context};
use crate::{executor, json, util};

/// Each of these suspends the call until the client responds. `key` identifies the input request on
/// the wire. Requests that are awaited concurrently, as with `tokio::join!`, are sent in one round.
impl Context {
    /// Elicits a `T` from the user through a form, and validates the response.
    ///
    /// `T` is a flat struct, a single value or [`Confirm`](crate::Confirm). If the user declines,
    /// the result is [`AskError::Declined`], or `None` if `T` is an `Option`. A dismissed form is
    /// [`AskError::Cancelled`], and an unchecked `Confirm` is [`AskError::NotConfirmed`]. An
    /// `Option` is `None` in those cases too, and if the client cannot show a form.
    #[doc(alias = "elicitation/create")]
    pub async fn elicit<T: Argument>(
        &self,
        key: &str,
        message: impl AsRef<str>,
    ) -> Result<T, AskError> {
        let form = Form::for_type::<T>().map_err(AskError::Unfit)?;
        if let Err(error) = self.require_capability(Capability::Forms) {
            return T::absent().ok_or(error);
        }
        let response =
            self.request_input(form.create_request(key, message.as_ref(), self.revision())).await?;
        Ok(*form
            .parse_result(&response)?
            .downcast()
            .expect("a form reads the type that it was made for"))
    }

    /// Elicits a value through a form with a hand-written `schema`, and validates the response.
    #[cfg(feature = "json-schema")]
    pub async fn elicit_with_schema(
        &self,
        key: &str,
        message: impl AsRef<str>,
        schema: serde_json::Value,
    ) -> Result<serde_json::Value, AskError> {
        let validator =
            crate::server::handler::Validator::new(schema.clone()).map_err(AskError::Unfit)?;
        let response = self
            .request_input(InputRequest::form(key, message.as_ref(), &schema, self.revision()))
            .await?;
        let content = form::get_accepted_content(&response)?;
        validator.read(content).map_err(|errors| AskError::Invalid(errors.to_string()))
    }

    /// Prompts the user to open `url`, for data that must not pass through the client, such as a
    /// password.
    ///
    /// `Ok` means only that the user consented to open it. The page itself must authenticate the
    /// user.
    pub async fn elicit_url(
        &self,
        key: &str,
        message: impl AsRef<str>,
        url: &str,
    ) -> Result<(), AskError> {
        let params = json::build_object(|params| {
            params.write_string("mode", "url");
            params.write_string("message", message.as_ref());
            params.write_string("url", url);
            if !self.revision().is_stateless() {
                params.write_string("elicitationId", &util::generate_random_id());
            }
        });
        form::get_accepted_content(
            &self.request_input(InputRequest::new(key, Capability::Urls, params)).await?,
        )
        .map(drop)
    }

    /// Requests a completion from the client's model.
    #[doc(alias = "sampling/createMessage")]
    pub async fn sample(&self, key: &str, sampling: Sampling) -> Result<Sampled, AskError> {
        let capability =
            if sampling.uses_tools() { Capability::SamplingTools } else { Capability::Sampling };
        let params = json::build_object(|params| sampling.write(params, self.revision()));
        parse_response(&self.request_input(InputRequest::new(key, capability, params)).await?)
    }

    /// Requests the client's roots: the directories that the server may operate in.
    #[doc(alias = "roots/list")]
    pub async fn roots(&self, key: &str) -> Result<Vec<Root>, AskError> {
        #[derive(Deserialize)]
        struct ListRootsResult {
            roots: Vec<Root>,
        }
        let response =
            self.request_input(InputRequest::new(key, Capability::Roots, "{}".into())).await?;
        parse_response(&response).map(|ListRootsResult { roots }| roots)
    }

    /// Blocks a synchronous handler on `future`, as in `ctx.wait(ctx.elicit("name", "Who?"))`.
    #[doc(alias = "block_on")]
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        executor::allow_blocking(|| self.call().peer().runtime().block_on(future))
    }

    /// Sends an input request, and returns the raw JSON of the client's response.
    async fn request_input(&self, request: InputRequest) -> Result<String, AskError> {
        self.require_capability(request.required_capability)?;
        let response = async {
            let wait = self.call().begin_wait();
            let response = if self.revision().is_stateless() {
                self.call().input_requests().request_input(request).await
            } else {
                session::request_input(self.call(), request).await
            };
            if let Some(wait) = wait {
                wait.resume().await;
            }
            response
        };
        util::race(response, async {
            self.call().cancellation().as_flag().wait().await;
            Err(AskError::Unanswered("the call was cancelled".into()))
        })
        .await
    }

    pub(crate) fn require_capability(&self, capability: Capability) -> Result<(), AskError> {
        let round = self.get_current_round();
        if round.source().is_one_way && !self.revision().is_stateless() {
            let reason = "there is no session or event stream to carry an input request";
            return Err(AskError::Unanswered(reason.into()));
        }
        if self.client_supports(capability) {
            Ok(())
        } else {
            Err(AskError::unsupported(capability, self.revision()))
        }
    }
}

fn parse_response<T: DeserializeOwned>(response: &str) -> Result<T, AskError> {
    json::parse_tree(response)
        .map_err(|error| AskError::Invalid(format!(" {}", json::format_error(&error))))
}
