//! Tools that show the user each kind of form field.

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;

#[mcp_type]
struct Account {
    /// User's response
    username: String,
    /// User's email address
    email: String,
}

/// Asks for a name and an email address.
#[mcp_tool]
fn test_elicitation(message: &str, #[ask("{message}")] account: Option<Account>) -> String {
    format!("User response to {message:?}: {}", json!(account))
}

#[mcp_type]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

#[mcp_type]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".into(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

/// Shows a form in which every field has a default.
#[mcp_tool]
fn test_elicitation_sep1034_defaults(#[ask("Is this right?")] profile: Option<Profile>) -> String {
    format!("Elicitation completed: {}", json!(profile))
}

/// Shows a form with each way to write a choice, the deprecated one too.
#[mcp_tool]
async fn test_elicitation_sep1330_enums(ctx: Context) -> Result<String, ToolError> {
    let untitled_schema = json!({ "type": "string", "enum": ["option1", "option2", "option3"] });
    let create_titled_options = |noun: &str| -> Value {
        let create_option = |(number, ordinal)| json!({ "const": format!("value{number}"), "title": format!("{ordinal} {noun}") });
        (1..).zip(["First", "Second", "Third"]).map(create_option).collect()
    };
    let fields = json!({
        "untitledSingle": untitled_schema,
        "untitledMulti": { "type": "array", "items": untitled_schema },
        "titledSingle": { "type": "string", "oneOf": create_titled_options("Option") },
        "titledMulti": { "type": "array", "items": { "anyOf": create_titled_options("Choice") } },
        "legacyEnum": {
            "type": "string",
            "enum": ["opt1", "opt2", "opt3"],
            "enumNames": ["Option One", "Option Two", "Option Three"],
        },
    });
    let schema = json!({ "type": "object", "properties": fields });
    let selection = ctx.elicit_with_schema("choices", "Take your pick.", schema).await?;
    Ok(format!("Elicitation completed: {selection}"))
}
