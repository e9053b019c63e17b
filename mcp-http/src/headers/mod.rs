//! Parsing and validation of request headers.

pub(crate) mod accept;
pub(crate) mod cors;
pub(crate) mod origin;
pub(crate) mod validation;

use http::HeaderName;
use mcp_fn_core::protocol::headers;

pub(crate) static SESSION_ID: HeaderName = HeaderName::from_static(headers::SESSION_ID);
