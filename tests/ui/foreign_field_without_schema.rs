use mcp_fn::prelude::*;

/// Stands for a crate whose feature is off.
mod uuid {
    #[derive(mcp_fn::serde::Serialize, mcp_fn::serde::Deserialize)]
    #[serde(crate = "mcp_fn::serde")]
    pub struct Uuid;
}

#[mcp_type]
struct Issue {
    parent: Option<uuid::Uuid>,
}

fn main() {}
