//! A request or a notification, whose parts are read from its text on demand.

use serde::Deserialize;

use super::envelope_index::{EnvelopeIndex, Field};
use super::value_count::ValueCount;
use super::{RawArguments, RpcError};
use crate::json::{self, Members, unicode};

/// The keys that the specification reserves in `_meta`.
pub mod meta_key {
    /// The revision of a stateless request.
    pub const REVISION: &str = "io.modelcontextprotocol/protocolVersion";
    /// The capabilities of a stateless request's client.
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    /// The name and version of a stateless request's client.
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    /// The name and version of the server, in a stateless result.
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    /// The minimum log level of a stateless request.
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    /// The `subscriptions/listen` request that a notification belongs to.
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    /// The token with which a request opts in to progress notifications.
    pub const PROGRESS_TOKEN: &str = "progressToken";
}

/// The `arguments` of a request.
#[derive(Debug)]
pub enum Arguments<'a> {
    /// An object. A missing or `null` value counts as an empty object.
    Object(Members<'a>),
    /// A value of any other type, which is invalid.
    Other,
}

/// A request or a notification.
#[derive(Debug)]
pub struct Request {
    text: String,
    /// Boxed, because a request is moved many times on its way to the handler.
    index: Box<EnvelopeIndex>,
    value_count: ValueCount,
}

impl Request {
    pub(super) fn new(text: String, index: EnvelopeIndex, value_count: ValueCount) -> Self {
        Self { text, index: Box::new(index), value_count }
    }

    pub(super) fn replace_lone_surrogates(&mut self) {
        unicode::replace_lone_surrogates(&mut self.text);
    }

    /// The whole message.
    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of memory that serving this request takes, which admission charges for it: its
    /// text, and for a message of over 4 KiB or in a batch, 160 bytes for each JSON value.
    ///
    /// It fails if the message, or the batch that contains it, holds more than `max_values` JSON
    /// values. Each object counts as four.
    #[inline]
    pub fn estimate_memory(&self, max_values: usize) -> Result<usize, RpcError> {
        self.value_count.estimate_memory(&self.text, max_values)
    }

    /// The method.
    #[inline]
    pub fn method(&self) -> &str {
        self.index.get_string(&self.text, Field::Method).unwrap_or_default()
    }

    /// The tool's or prompt's `name`, or the resource's `uri`, depending on the method.
    pub fn target(&self) -> Option<&str> {
        let is_uri_target = self.method().starts_with("resources/")
            || self.method() == "notifications/resources/updated";
        self.index.get_string(&self.text, if is_uri_target { Field::Uri } else { Field::Name })
    }

    /// The revision that `_meta` names, if that is a string.
    #[inline]
    pub fn declared_revision(&self) -> Option<&str> {
        self.index.get_string(&self.text, Field::Revision)
    }

    /// The arguments, each as raw JSON.
    pub fn arguments(&self) -> Arguments<'_> {
        json::parse_first(self.raw_arguments().as_json())
            .map_or(Arguments::Other, Arguments::Object)
    }

    pub(crate) fn raw_arguments(&self) -> RawArguments<'_> {
        self.index.get_arguments(&self.text)
    }

    /// The raw JSON of one entry of `_meta`.
    #[inline]
    pub fn meta(&self, key: &str) -> Option<&str> {
        self.get_meta_untrimmed(key).map(json::slice_first_value)
    }

    /// The raw JSON of the `_meta` entry `key`, possibly followed by trailing text.
    #[inline]
    pub fn get_meta_untrimmed(&self, key: &str) -> Option<&str> {
        match Field::Meta.find_member(key) {
            Some(field) => self.index.get(&self.text, field),
            None => self.search_meta(key),
        }
    }

    fn search_meta(&self, key: &str) -> Option<&str> {
        json::find_member(self.index.get(&self.text, Field::Meta)?, key)
    }

    /// The raw JSON of `params`, possibly followed by trailing text, or `{}` if it is missing.
    pub fn get_params_untrimmed(&self) -> &str {
        self.index.get_non_null(&self.text, Field::Params).unwrap_or("{}")
    }

    /// The raw JSON of `requestState`.
    pub fn request_state(&self) -> Option<&str> {
        self.index.get_non_null(&self.text, Field::RequestState).map(json::slice_first_value)
    }

    /// Reads `params` as a `T`. Missing parameters count as an empty object.
    pub fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T, RpcError> {
        json::parse_first(self.get_params_untrimmed())
            .map_err(|error| self.create_params_error(&error))
    }

    fn create_params_error(&self, error: &serde_json::Error) -> RpcError {
        let method = json::truncate_for_error(self.method());
        RpcError::invalid_params(format!(
            "Invalid params for {method}: {}",
            json::format_error(error)
        ))
    }
}
