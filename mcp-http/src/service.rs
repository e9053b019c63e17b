//! The endpoint as a tower service.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::StatusCode;
use http::request::Parts;
use mcp_fn_core::Server;
use mcp_fn_core::transport::Access;
use mcp_fn_core::util::BoxFuture;

use crate::authorizer::Authorizer;
use crate::body::Response;
use crate::config::Http;
use crate::endpoint::Endpoint;
use crate::error::ServeError;
use crate::rejection::Rejection;

/// The endpoint, for a router such as axum's. It serves whatever path is routed to it.
#[derive(Clone)]
pub struct HttpService(Arc<Endpoint>);

impl Http {
    /// Creates the endpoint as a tower service. Handlers use the tokio runtime that this is called in.
    ///
    /// It begins to [start](Server::start) the server, and requests wait for that. Await `start`
    /// first to get its error, and [`Server::shutdown`] after the app has stopped.
    ///
    /// Authorization is resolved as for [`bind`](Self::bind). Where that would fail, such as for a
    /// public host with no authorization, the error is logged and every request gets 403.
    /// [`try_service`](Self::try_service) returns the error instead.
    pub fn service(self, server: &Server) -> HttpService {
        self.clone().try_service(server).unwrap_or_else(|error| {
            let message = format!("This endpoint rejects every request: {error}");
            tracing::error!("{message}");
            HttpService(Endpoint::new(self.authorizer(RejectAll { message }), server))
        })
    }

    /// [`service`](Self::service), but missing or invalid authorization is an error at start.
    pub fn try_service(self, server: &Server) -> Result<HttpService, ServeError> {
        let endpoint = Endpoint::new(self.resolve_authorization(server, None)?, server);
        if !server.is_started() {
            let server = server.clone();
            endpoint.runtime.spawn(async move {
                if let Err(error) = server.start().await {
                    tracing::error!("the server did not start: {error}");
                }
            });
        }
        Ok(HttpService(endpoint))
    }
}

/// The authorizer of an endpoint whose authorization could not be resolved.
struct RejectAll {
    message: String,
}

impl Authorizer for RejectAll {
    fn authorize<'a>(
        &'a self,
        _: &'a Server,
        _: &'a Parts,
    ) -> BoxFuture<'a, Result<Access, Rejection>> {
        Box::pin(async { Err(Rejection::new(StatusCode::FORBIDDEN, &self.message)) })
    }
}

impl HttpService {
    /// Closes the notification streams, which would block the app's graceful shutdown indefinitely.
    pub fn close_streams(&self) {
        self.0.begin_shutdown();
    }
}

impl<B> tower_service::Service<http::Request<B>> for HttpService
where
    B: http_body::Body<Data: Send> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        let endpoint = Arc::clone(&self.0);
        Box::pin(async move {
            // Headers are validated against the loaded tools. Dispatch reports a failed start.
            if !endpoint.server.is_started() {
                let _ = Box::pin(endpoint.server.start()).await;
            }
            Ok(endpoint.respond(request, None).await)
        })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("HttpService").field(&self.0.server).finish()
    }
}
