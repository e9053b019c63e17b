//! The operations of an OpenAPI document as mcp-fn tools.
//!
//! [`OpenApi`] reads Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1, in JSON or YAML, and is a mount:
//!
//! ```
//! # use mcp_fn_core::ServerBuilder;
//! # use mcp_fn_openapi::OpenApi;
//! let api = OpenApi::from_text(
//!     "
//! openapi: 3.1.0
//! paths:
//!   /notes/{id}:
//!     get:
//!       operationId: getNote
//!       parameters: [{ name: id, in: path, schema: { type: integer } }]
//! ",
//! )?;
//! let api = api.base_url("http://127.0.0.1:8080");
//! let server = ServerBuilder::<()>::new("app", "1").mount_as("notes", api).build()?;
//! assert_eq!(server.tools()[0].name, "notes_getNote");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The modules are listed by layer, lowest first. Each imports only from those above it here.

mod error;
mod media_type;
mod raw_json;

mod upstream;

mod document;

mod schema;
mod security;

mod operation;

mod request;
mod response;

mod tool;

mod api;

pub use api::OpenApi;
pub use error::Error;
pub use operation::Operation;
