//! Negotiates the protocol revision, and initializes or renews a session.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcp_fn_core::json;
use mcp_fn_core::protocol::lenient::Fields;
use mcp_fn_core::protocol::{Implementation, JsonObject, Revision, RpcError, meta_key};
use serde_json::{Value, json};

use super::Session;
use super::exchange::Call;
use crate::error::Error;

/// The timeout after which a child process is assumed not to implement `server/discover`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// The server's description of itself, from `server/discover` or `initialize`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "InitializeResult", alias = "DiscoverResult")]
pub struct ServerInfo {
    /// The negotiated revision.
    pub revision: Revision,
    /// Its name and version.
    pub implementation: Implementation,
    /// Its capabilities, in the specification's format.
    pub capabilities: JsonObject,
    /// Its usage instructions.
    pub instructions: Option<String>,
}

impl ServerInfo {
    /// Reads the result of `server/discover` or of `initialize`.
    fn from_result(result: &Fields, revision: Revision) -> Self {
        let read_meta = || Fields::parse(result.get_raw("_meta")?)?.read(meta_key::SERVER_INFO);
        Self {
            revision,
            implementation: result.read("serverInfo").or_else(read_meta).unwrap_or_default(),
            capabilities: result.get("capabilities").unwrap_or_default(),
            instructions: result.read("instructions"),
        }
    }
}

/// Selects the newest revision in `supported` that this client implements.
fn select_newest_revision(supported: &Value) -> Result<Revision, Error> {
    let names = supported.as_array().into_iter().flatten();
    let revisions = names.filter_map(|name| name.as_str()?.parse().ok());
    revisions.max().ok_or_else(|| build_unsupported_revision_error(&supported.to_string()))
}

fn build_unsupported_revision_error(server_revision: &str) -> Error {
    let server_revision = json::truncate_for_error(server_revision);
    Error::Unexpected(format!(
        "the server offers revision {server_revision}, which this client does not support"
    ))
}

enum Lifecycle {
    Stateless(Box<ServerInfo>),
    SessionBased(Revision),
}

impl Session {
    pub(crate) async fn negotiate_revision(
        self: &Arc<Self>,
        may_probe: bool,
    ) -> Result<ServerInfo, Error> {
        let required = self.settings.revision;
        let timeout = self.settings.timeout;
        let has_probe_timeout = required.is_none()
            && !self.transport.has_request_streams()
            && !self.transport.is_in_process();
        let lifecycle = match required {
            Some(revision) if !revision.is_stateless() => Ok(Lifecycle::SessionBased(revision)),
            None if !may_probe => Ok(Lifecycle::SessionBased(Revision::LATEST_HANDSHAKE)),
            _ => {
                self.discover_server(if has_probe_timeout {
                    timeout.min(PROBE_TIMEOUT)
                } else {
                    timeout
                })
                .await
            }
        };
        match lifecycle {
            Ok(Lifecycle::Stateless(server)) => Ok(*server),
            Ok(Lifecycle::SessionBased(revision)) => {
                self.initialize_session(revision, required).await
            }
            Err(Error::Timeout(_)) if has_probe_timeout => {
                self.negotiate_after_probe_timeout().await
            }
            Err(error) if required.is_none() && is_session_based_rejection(&error) => {
                self.initialize_session(Revision::LATEST_HANDSHAKE, None).await
            }
            Err(error) => Err(error),
        }
    }

    /// Handles a probe timeout: the server either ignores unknown methods, or was slow to start.
    async fn negotiate_after_probe_timeout(self: &Arc<Self>) -> Result<ServerInfo, Error> {
        match self.initialize_session(Revision::LATEST_HANDSHAKE, None).await {
            Err(rejection @ Error::Rpc(_)) => {
                match self.discover_server(self.settings.timeout).await {
                    Ok(Lifecycle::Stateless(server)) => Ok(*server),
                    _ => Err(rejection),
                }
            }
            outcome => outcome,
        }
    }

    async fn discover_server(self: &Arc<Self>, timeout: Duration) -> Result<Lifecycle, Error> {
        self.set_revision(Revision::LATEST);
        let send_probe =
            || self.send_once(self.allocate_id(), Call::new("server/discover", "{}", timeout));
        let reply = match send_probe().await {
            Err(Error::Rpc(error)) if error.code() == RpcError::UNSUPPORTED_REVISION => {
                match select_newest_revision(&error.data().unwrap_or(&Value::Null)["supported"])? {
                    revision if revision.is_stateless() => send_probe().await?,
                    _ if self.settings.revision.is_some() => return Err(Error::Rpc(error)),
                    revision => return Ok(Lifecycle::SessionBased(revision)),
                }
            }
            // The response was empty or malformed.
            Err(Error::Unexpected(_)) if self.settings.revision.is_none() => {
                return Ok(Lifecycle::SessionBased(Revision::LATEST_HANDSHAKE));
            }
            outcome => outcome?,
        };
        let result = reply.read_fields().unwrap_or_default();
        // Some older servers respond to an unknown method with an empty result.
        let revision = match result.get("supportedVersions") {
            None => Revision::LATEST_HANDSHAKE,
            Some(supported) => select_newest_revision(&supported)?,
        };
        match self.settings.revision {
            _ if revision.is_stateless() => {
                Ok(Lifecycle::Stateless(ServerInfo::from_result(&result, revision).into()))
            }
            Some(required) => Err(build_revision_mismatch_error(required, revision)),
            None => Ok(Lifecycle::SessionBased(revision)),
        }
    }

    async fn initialize_session(
        self: &Arc<Self>,
        proposed: Revision,
        required: Option<Revision>,
    ) -> Result<ServerInfo, Error> {
        let settings = &self.settings;
        let send_request = async |method, params: String| {
            self.send_once(self.allocate_id(), Call::new(method, &params, settings.timeout)).await
        };
        self.set_revision(proposed);
        let params = json::build_object(|params| {
            params.write_value("protocolVersion", &proposed);
            params.write_value("capabilities", &settings.build_capabilities(proposed));
            params.write_value("clientInfo", &settings.info);
        });
        let reply = send_request("initialize", params).await?;
        let result = reply.read_fields()?;
        let server_revision = &result.read::<String>("protocolVersion").unwrap_or_default();
        let revision =
            server_revision.parse().ok().filter(|revision: &Revision| !revision.is_stateless());
        let revision = revision.ok_or_else(|| build_unsupported_revision_error(server_revision))?;
        if let Some(required) = required.filter(|&required| required != revision) {
            return Err(build_revision_mismatch_error(required, revision));
        }
        let server = ServerInfo::from_result(&result, revision);
        self.set_revision(revision);
        self.send_notification(Call::new("notifications/initialized", "{}", settings.timeout))
            .await?;
        self.transport.open_notification_stream(self).await;
        let supports_logging = server.capabilities.contains_key("logging");
        let level = settings.log_level.filter(|_| supports_logging);
        let level = level.map(|level| ("logging/setLevel", json!({ "level": level })));
        let uris = self.subscribers.list_uris().into_iter();
        let subscriptions = uris.map(|uri| ("resources/subscribe", json!({ "uri": uri })));
        for (method, params) in level.into_iter().chain(subscriptions) {
            match send_request(method, params.to_string()).await {
                Err(Error::Rpc(error)) => tracing::warn!("the server rejected {method}: {error}"),
                Err(error) => return Err(error),
                Ok(_) => {}
            }
        }
        Ok(server)
    }

    /// Initializes a new session, unless one was initialized since the caller read `renewal_count`.
    pub(crate) async fn renew_session(self: &Arc<Self>, renewal_count: u64) -> Result<(), Error> {
        let _renewal_guard = self.renewal_lock.lock().await;
        if self.renewal_count.load(Ordering::Acquire) == renewal_count {
            let revision = self.revision();
            self.is_renewing.store(true, Ordering::Release);
            self.initialize_session(revision, Some(revision)).await?;
            self.is_renewing.store(false, Ordering::Release);
            self.renewal_count.store(renewal_count + 1, Ordering::Release);
            self.subscribers.report_all_changed(None);
        }
        Ok(())
    }
}

fn build_revision_mismatch_error(required: Revision, offered: Revision) -> Error {
    Error::Unexpected(format!(
        "the server does not support revision {required}; it offers {offered}"
    ))
}

/// Whether a session-based server might reject `server/discover` with `error`.
fn is_session_based_rejection(error: &Error) -> bool {
    let stateless_codes = RpcError::UNSUPPORTED_REVISION..=RpcError::HEADER_MISMATCH;
    match error {
        Error::Rpc(rpc_error) => {
            !stateless_codes.contains(&rpc_error.code()) && !error.is_transient()
        }
        Error::Http { status, .. } => {
            !matches!(status, 300..=399 | 401 | 403) && !error.is_transient()
        }
        Error::Interrupted(_) => true,
        _ => false,
    }
}
