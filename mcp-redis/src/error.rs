//! The error of connecting to Redis.

use mcp_fn_core::backend::Unavailable;

/// The reason that a replica cannot start. The message never contains the password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The URL is invalid.
    #[error(
        "the Redis URL must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or start \
         with rediss:// for TLS. Percent-encode any of `/ ? # %` in the password"
    )]
    Url,
    /// The prefix is empty.
    #[error("the prefix of the Redis keys is empty. Use the server's name")]
    Prefix,
    /// The connection timed out, or Redis rejected it.
    #[error("{0}. Check that Redis 6 or later runs there, and the URL's password and scheme")]
    Unreachable(String),
    /// Redis accepted the connection, and then a command failed.
    #[error("{0}")]
    Command(String),
    /// Redis has a `maxmemory` and this `allkeys-*` policy.
    #[error(
        "Redis has `maxmemory-policy {0}`, which can evict sessions and tasks at any time. Set it \
         to `noeviction` or a `volatile-*` policy"
    )]
    EvictionPolicy(String),
}

impl ConnectError {
    /// The message, without advice that applies only at startup.
    pub(crate) fn describe_cause(&self) -> String {
        match self {
            Self::Unreachable(cause) => cause.clone(),
            _ => self.to_string(),
        }
    }
}

impl From<Unavailable> for ConnectError {
    fn from(cause: Unavailable) -> Self {
        Self::Command(cause.0)
    }
}
