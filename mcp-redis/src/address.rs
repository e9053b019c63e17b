//! Builds a Redis client from a URL.

use redis::io::tcp::TcpSettings;
use redis::{Client, ConnectionAddr, IntoConnectionInfo, ProtocolVersion};

use crate::error::ConnectError;

pub(crate) fn build_client(url: &str) -> Result<Client, ConnectError> {
    // An unencoded delimiter in a password would cause its prefix to be parsed as the host and
    // port, which appear in error messages.
    let credentials = url.split_once("://").and_then(|(_, remainder)| remainder.rsplit_once('@'));
    if credentials.is_some_and(|(credentials, _)| credentials.contains(['/', '?', '#'])) {
        return Err(ConnectError::Url);
    }
    let info = url.into_connection_info().map_err(|_| ConnectError::Url)?;
    if matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
        // The redis crate uses the process's default provider, and panics if that is ambiguous.
        let _already_installed = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    // Only RESP3 delivers pub/sub messages and disconnections as push events.
    let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
    let tcp_settings = TcpSettings::default().set_nodelay(true);
    Client::open(info.set_redis_settings(settings).set_tcp_settings(tcp_settings))
        .map_err(|_| ConnectError::Url)
}
