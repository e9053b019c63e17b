//! The extension point for authorizing requests.

use http::HeaderValue;
use http::request::Parts;
use mcp_fn_core::Server;
use mcp_fn_core::transport::Access;
use mcp_fn_core::util::BoxFuture;

use crate::rejection::Rejection;

/// Identifies and authorizes the caller of a request. Its methods run on a thread that other
/// connections share, and must not block.
pub trait Authorizer: Send + Sync + 'static {
    /// Returns the caller's access, from [`Server::resolve_access`]. It is called after the `Host` and
    /// `Origin` checks and the CORS preflight, and before the body is read.
    fn authorize<'a>(
        &'a self,
        server: &'a Server,
        parts: &'a Parts,
    ) -> BoxFuture<'a, Result<Access, Rejection>>;

    /// The `WWW-Authenticate` header of the 403 for a call that lacks a scope.
    ///
    /// `scopes` are those that the client should request: the ones that the call needs and, on
    /// revisions before 2026-07-28, the ones that its token already has.
    fn scope_challenge(&self, scopes: &[String]) -> Option<HeaderValue> {
        let _ = scopes;
        None
    }

    /// The JSON document, if any, that anyone may `GET` at `path`, which is below `/.well-known/`.
    fn metadata(&self, server: &Server, path: &str) -> Option<String> {
        let _ = (server, path);
        None
    }
}

/// The scopes of a step-up challenge. Only on the stateless revision does the client merge them
/// with those that it has, so an earlier client would lose any that the challenge omits.
pub(crate) fn list_step_up_scopes(
    mut scopes: Vec<String>,
    access: &Access,
    is_stateless: bool,
) -> Vec<String> {
    if !is_stateless && let Some(identity) = access.identity() {
        scopes.extend(identity.scopes.iter().cloned());
        scopes.sort_unstable();
        scopes.dedup();
    }
    scopes
}
