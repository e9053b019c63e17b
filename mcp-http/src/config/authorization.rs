//! Resolves an endpoint's authorization, for both the stand-alone server and the tower service.

use std::net::SocketAddr;

use mcp_fn_core::Server;

use super::{AuthSettings, Http};
use crate::error::ServeError;
use crate::headers::origin::is_loopback_host;

impl Http {
    /// Applies the first authorization that is configured: this value's own, that of the `Http` in
    /// the server's state, or that of the environment. With none, it rejects a public endpoint.
    ///
    /// `address` is the listening address, if it is known.
    pub(crate) fn resolve_authorization(
        mut self,
        server: &Server,
        address: Option<SocketAddr>,
    ) -> Result<Self, ServeError> {
        if server.has_uninitialized_state::<Self>() {
            return Err(ServeError::Authorization(
                "the `Http` settings are needed before the `state_with` initializers run. Pass the \
                 `Http` to the builder's `state`"
                    .into(),
            ));
        }
        if self.has_authorizer() {
            return Ok(self);
        }
        if let Some(configured) = server.state::<Self>().filter(|http| http.has_authorizer()) {
            self.authorizer.clone_from(&configured.authorizer);
            self.allowed_hosts.extend_from_slice(&configured.allowed_hosts);
            return Ok(self);
        }
        let http = AuthSettings::from_environment().apply(self)?;
        if !http.has_authorizer() && !http.allows_unauthenticated {
            http.check_private(server, address)?;
        }
        Ok(http)
    }

    /// Checks that an endpoint may be served without authorization.
    fn check_private(
        &self,
        server: &Server,
        address: Option<SocketAddr>,
    ) -> Result<(), ServeError> {
        if let Some(address) = address.filter(|address| !address.ip().to_canonical().is_loopback())
        {
            return Err(ServeError::Unprotected(address.to_string()));
        }
        // A non-loopback host implies a reverse proxy that makes the server public.
        if let Some(host) = self.allowed_hosts.iter().find(|host| !is_loopback_host(host)) {
            return Err(ServeError::Unprotected(host.clone()));
        }
        if server.has_mounted_state(Self::has_authorizer) {
            return Err(ServeError::Authorization(
                "a mounted server configures authorization in its state, but the outer server has \
                 none. Pass an `Http` with authorization to the outer builder's `state`"
                    .into(),
            ));
        }
        Ok(())
    }
}
