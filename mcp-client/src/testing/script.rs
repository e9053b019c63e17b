//! The responses that a test has queued, and the messages that it has received.

use std::collections::VecDeque;
use std::future::ready;
use std::sync::{Arc, Condvar, Mutex};

use mcp_fn_core::protocol::{Capability, LogLevel, Root, RpcError, Sampled, Sampling};
use mcp_fn_core::util::lock;
use serde_json::{Value, json};

use crate::builder::ClientBuilder;
use crate::elicitation::{Answer, Form, Visit};
use crate::notification::Notification;

/// An input request that the server has sent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "InputRequest")]
pub enum Question {
    /// A form-mode elicitation request.
    Form(Form),
    /// A URL-mode elicitation request.
    Visit(Visit),
    /// A sampling request.
    Sampling(Sampling),
    /// A request for the roots.
    Roots,
}

#[derive(Default)]
pub(super) struct Script {
    pub state: Mutex<ScriptState>,
    pub notification_received: Condvar,
}

#[derive(Default)]
pub(super) struct ScriptState {
    pub elicitation_responses: VecDeque<Answer>,
    pub sampling_results: VecDeque<Sampled>,
    pub roots: Vec<Root>,
    pub questions: Vec<Question>,
    pub notifications: Vec<Notification>,
    /// The first input request for which no response was queued.
    pub unexpected_request: Option<Question>,
}

impl Script {
    /// Adds handlers to `settings` that record requests and return the queued responses.
    pub(super) fn install_handlers(self: &Arc<Self>, settings: ClientBuilder) -> ClientBuilder {
        let form_script = Arc::clone(self);
        let url_script = Arc::clone(self);
        let sampling_script = Arc::clone(self);
        let roots_script = Arc::clone(self);
        let notification_script = Arc::clone(self);
        let record_notification = move |notification| {
            lock(&notification_script.state).notifications.push(notification);
            notification_script.notification_received.notify_all();
        };
        let handle_sampling = move |sampling| {
            let reply = sampling_script.take_response(Question::Sampling(sampling), |state| {
                state.sampling_results.pop_front()
            });
            ready(reply.ok_or_else(|| RpcError::internal("The test has no reply.")))
        };
        let list_roots = move || {
            ready(
                roots_script
                    .take_response(Question::Roots, |state| Some(state.roots.clone()))
                    .unwrap_or_default(),
            )
        };
        settings
            .on_progress(|_| {})
            .on_log(LogLevel::Debug, |_| {})
            .on_notification(record_notification)
            .on_form(move |form| {
                ready(form_script.respond_to_elicitation(form.schema.clone(), Question::Form(form)))
            })
            .on_visit(move |visit| {
                ready(url_script.respond_to_elicitation(Value::Null, Question::Visit(visit)))
            })
            .on_sample(handle_sampling)
            .on_roots(list_roots)
            .with(Capability::SamplingTools)
    }

    fn take_response<T>(
        &self,
        request: Question,
        pop_response: impl FnOnce(&mut ScriptState) -> Option<T>,
    ) -> Option<T> {
        let mut state = lock(&self.state);
        let response = pop_response(&mut state);
        if response.is_none() {
            state.unexpected_request.get_or_insert(request.clone());
        }
        state.questions.push(request);
        response
    }

    fn respond_to_elicitation(&self, schema: Value, request: Question) -> Answer {
        let only_field = schema["properties"].as_object().and_then(|fields| fields.keys().next());
        match (
            self.take_response(request, |state| state.elicitation_responses.pop_front()),
            only_field,
        ) {
            (Some(Answer::Accept(value)), Some(field)) if !value.is_object() => {
                Answer::Accept(json!({ field: value }))
            }
            (Some(Answer::Accept(Value::Bool(true))), None) => Answer::yes(),
            (Some(Answer::Accept(Value::Bool(false))), None) => Answer::Decline,
            (response, _) => response.unwrap_or(Answer::Cancel),
        }
    }
}
