//! The protocol state of a session, in the revisions that start with `initialize`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Implementation, JsonObject, LogLevel, Request, Revision, RpcError, meta_key};
use crate::json;

/// The log level of a session that has not set one.
pub(crate) const DEFAULT_LOG_LEVEL: LogLevel = LogLevel::Info;
/// The maximum size of the client info and capabilities that a session stores.
const MAX_CLIENT_METADATA_BYTES: usize = 16 * 1024;
/// The maximum number of JSON values in a client's info or capabilities, which are stored as trees.
const MAX_CLIENT_METADATA_VALUES: usize = 1024;
/// The maximum number of resource subscriptions of one session or `subscriptions/listen` request.
pub(crate) const MAX_SUBSCRIPTIONS: usize = 1024;
const MAX_SUBSCRIBED_URI_BYTES: usize = 2048;

/// The protocol state of a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Handshake {
    /// The negotiated revision.
    pub revision: Revision,
    /// The client's name and version.
    pub client: Implementation,
    /// The capabilities that the client declared.
    pub capabilities: JsonObject,
    /// The minimum level of the log messages that are sent to the client.
    pub log_level: Option<LogLevel>,
    /// The URIs that it has subscribed to.
    pub subscriptions: BTreeSet<String>,
}

/// A change that a client makes to its session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SessionChange {
    /// `logging/setLevel`.
    LogLevel(LogLevel),
    /// `resources/subscribe`.
    Subscribe(String),
    /// `resources/unsubscribe`.
    Unsubscribe(String),
}

impl Handshake {
    /// Creates the state of a client of which only `revision` is known.
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            client: Implementation::default(),
            capabilities: JsonObject::new(),
            log_level: None,
            subscriptions: BTreeSet::new(),
        }
    }

    pub(crate) fn from_initialize(request: &Request) -> Result<Self, RpcError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            protocol_version: String,
            capabilities: Option<JsonObject>,
            client_info: Option<Implementation>,
        }
        check_client_metadata(request.text())?;
        let Params { protocol_version, capabilities, client_info } = request.params()?;
        // Icons can be large `data:` URIs, and no handler needs them.
        let client = Implementation { icons: Vec::new(), ..client_info.unwrap_or_default() };
        let capabilities = capabilities.unwrap_or_default();
        let size =
            json::build_object(|object| object.write_value("", &(&client, &capabilities))).len();
        if size > MAX_CLIENT_METADATA_BYTES {
            let message = format!(
                "The client's info and capabilities are over {MAX_CLIENT_METADATA_BYTES} bytes."
            );
            return Err(RpcError::invalid_params(message));
        }
        Ok(Self { client, capabilities, ..Self::new(Revision::negotiate(&protocol_version)) })
    }

    /// Applies `change`, or fails if that would exceed a limit.
    pub fn apply(&mut self, change: &SessionChange) -> Result<(), RpcError> {
        match change {
            SessionChange::LogLevel(level) => self.log_level = Some(*level),
            SessionChange::Unsubscribe(uri) => {
                self.subscriptions.remove(uri);
            }
            SessionChange::Subscribe(uri) if self.subscriptions.contains(uri) => {}
            SessionChange::Subscribe(uri) => {
                check_subscriptions(self.subscriptions.len() + 1, uri)?;
                self.subscriptions.insert(uri.clone());
            }
        }
        Ok(())
    }
}

/// Rejects client info or capabilities with too many values, before they are deserialized.
fn check_client_metadata(raw: &str) -> Result<(), RpcError> {
    if !json::exceeds_value_count(raw, MAX_CLIENT_METADATA_VALUES) {
        return Ok(());
    }
    let message =
        format!("The client's info or capabilities hold over {MAX_CLIENT_METADATA_VALUES} values.");
    Err(RpcError::invalid_params(message))
}

pub(crate) fn check_subscriptions(count: usize, uri: &str) -> Result<(), RpcError> {
    if count <= MAX_SUBSCRIPTIONS && uri.len() <= MAX_SUBSCRIBED_URI_BYTES {
        return Ok(());
    }
    let message = format!(
        "A client can subscribe to at most {MAX_SUBSCRIPTIONS} URIs of up \
         to {MAX_SUBSCRIBED_URI_BYTES} bytes."
    );
    Err(RpcError::invalid_params(message))
}

/// The level in a `logging/setLevel` request.
pub(crate) fn parse_log_level(request: &Request) -> Result<LogLevel, RpcError> {
    #[derive(Deserialize)]
    struct Params {
        level: LogLevel,
    }
    request.params().map(|Params { level }| level)
}

/// The revision in the `_meta` of a stateless request.
pub(crate) fn get_declared_revision(request: &Request) -> Result<Option<Revision>, RpcError> {
    let create_meta_error =
        |key| RpcError::invalid_params(format!("`_meta` needs a valid \"{key}\"."));
    let capabilities = request.get_meta_untrimmed(meta_key::CAPABILITIES);
    let is_stateless = capabilities.or(request.get_meta_untrimmed(meta_key::REVISION)).is_some();
    if !is_stateless && request.method() != "server/discover" {
        return Ok(None);
    }
    let revision = request
        .declared_revision()
        .ok_or_else(|| create_meta_error(meta_key::REVISION))?
        .parse()?;
    if !capabilities.is_some_and(|raw| raw.starts_with('{')) {
        return Err(create_meta_error(meta_key::CAPABILITIES));
    }
    capabilities
        .into_iter()
        .chain(request.get_meta_untrimmed(meta_key::CLIENT_INFO))
        .try_for_each(check_client_metadata)?;
    match request.meta(meta_key::LOG_LEVEL).map(json::parse::<Option<LogLevel>>) {
        Some(Err(_)) => Err(create_meta_error(meta_key::LOG_LEVEL)),
        _ => Ok(Some(revision)),
    }
}
