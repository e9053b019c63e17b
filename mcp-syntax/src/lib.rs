//! Logic that mcp-fn runs both at compile time, in its macros, and at run time, in its core.
//!
//! It is public only for those crates, and changes without notice.

mod suggestion;
pub mod uri_template;

pub use suggestion::find_nearest;
