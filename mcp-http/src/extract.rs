//! Extractors for the HTTP request that a handler serves.

use std::any::type_name;
use std::ops::Deref;

use http::HeaderMap;
use http::request::Parts;
use mcp_fn_core::{Context, FromContext, ToolError};

use crate::session::Session;

/// The data that this transport attaches to each request.
pub(crate) struct RequestDetails {
    pub parts: Parts,
    pub session: Option<Session>,
}

/// The method, URI, headers and extensions of the request, if it came over HTTP.
#[doc(alias = "request_parts")]
pub fn head(ctx: &Context) -> Option<&Parts> {
    ctx.transport().map(|details: &RequestDetails| &details.parts)
}

/// The request's headers, as a parameter. Over another transport there are none.
#[derive(Clone, Debug, Default)]
pub struct Headers(pub HeaderMap);

impl Headers {
    /// A header's value, if it is present and is ASCII.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }
}

impl Deref for Headers {
    type Target = HeaderMap;

    fn deref(&self) -> &HeaderMap {
        &self.0
    }
}

impl FromContext for Headers {
    const CAN_ASK: bool = false;

    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        Ok(Self(head(ctx).map(|parts| parts.headers.clone()).unwrap_or_default()))
    }
}

/// A value that a tower layer has inserted into the request, as a parameter. Without it the call fails.
#[derive(Clone, Debug)]
pub struct Extension<T>(pub T);

#[derive(Debug, thiserror::Error)]
#[error("the request has no extension of type `{0}`; add the layer that sets it")]
struct MissingExtension(&'static str);

impl<T: Clone + Send + Sync + 'static> FromContext for Extension<T> {
    const CAN_ASK: bool = false;

    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        let value = head(ctx).and_then(|parts| parts.extensions.get().cloned());
        Ok(Self(value.ok_or(MissingExtension(type_name::<T>()))?))
    }
}

impl Session {
    /// The request's session. There is none over stdio, on the stateless revision, or without sessions.
    pub fn of(ctx: &Context) -> Option<Self> {
        ctx.transport::<RequestDetails>()?.session.clone()
    }
}

impl FromContext for Session {
    const CAN_ASK: bool = false;

    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        Self::of(ctx).ok_or_else(|| {
            ToolError::new(
                "This needs an HTTP session, which only revisions before 2026-07-28 have.",
            )
        })
    }
}
