//! The form that a type becomes, and the checks on its answer.

use mcp_fn::prelude::*;
use mcp_fn::{Revision, Server};

use crate::support::assert_contains;
use crate::support::interaction::{FORM_REVISIONS, Interaction, accept_form, connect_client};

#[mcp_type]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Meal {
    Breakfast,
    Dinner,
}

/// A stay.
#[mcp_type]
#[derive(Debug)]
struct Stay {
    /// Where to write to.
    #[schemars(email)]
    email: String,
    #[schemars(range(min = 1, max = 9))]
    nights: u8,
    meals: Vec<Meal>,
    first: Option<Meal>,
}

#[mcp_tool]
async fn book(ctx: Context) -> Result<String, ToolError> {
    let Stay { nights, meals, first, .. } = ctx.elicit("stay", "Details?").await?;
    Ok(format!("{nights} {meals:?} {first:?}"))
}

#[mcp_tool]
async fn book_many(ctx: Context) -> Result<usize, ToolError> {
    Ok(ctx.elicit::<Vec<Stay>>("stays", "Details?").await?.len())
}

#[mcp_tool]
async fn maybe_book(ctx: Context) -> Result<bool, ToolError> {
    Ok(ctx.elicit::<Option<Stay>>("stay", "Details?").await?.is_some())
}

fn server() -> Server {
    mcp_fn::server!().build().unwrap()
}

#[test]
fn a_struct_becomes_a_flat_form() {
    for revision in FORM_REVISIONS {
        let mut talk = Interaction::call(connect_client(&server(), revision), "book", json!({}));
        let form = talk.receive_input_request()["params"]["requestedSchema"].take();
        assert_eq!(form.as_object().unwrap().len(), 3, "only type, properties, required: {form}");
        assert_eq!(form["required"].as_array().unwrap().len(), 3);
        let (fields, meal) =
            (&form["properties"], json!({ "type": "string", "enum": ["breakfast", "dinner"] }));
        assert_eq!(
            fields["email"],
            json!({ "type": "string", "format": "email", "description": "Where to write to." })
        );
        assert_eq!(fields["nights"], json!({ "type": "integer", "minimum": 1, "maximum": 9 }));
        assert_eq!(fields["first"], meal);
        let meals = if revision == Revision::V2025_06_18 {
            assert_eq!(fields["meals"]["type"], "string");
            json!("breakfast, dinner")
        } else {
            assert_eq!(fields["meals"], json!({ "type": "array", "items": meal }));
            json!(["breakfast", "dinner"])
        };
        talk.send_input_response(accept_form(
            json!({ "email": "a@example.com", "nights": 2, "meals": meals }),
        ));
        assert_eq!(talk.receive_text(), "2 [Breakfast, Dinner] None");
    }
}

#[test]
fn an_answer_that_breaks_the_form_is_refused_with_each_fault() {
    for revision in FORM_REVISIONS {
        for tool in ["book", "maybe_book"] {
            let talk = Interaction::call(connect_client(&server(), revision), tool, json!({}));
            let refusal = talk
                .respond_with(accept_form(json!({ "nights": 10, "meals": ["tea"] })))
                .receive_tool_error();
            assert_contains(&refusal, &["does not fit", "email", "nights", "tea"]);
        }
    }
}

#[test]
fn an_optional_form_can_be_declined() {
    for revision in FORM_REVISIONS {
        let mut talk =
            Interaction::call(connect_client(&server(), revision), "maybe_book", json!({}));
        assert!(
            talk.receive_input_request()["params"]["requestedSchema"]["properties"]["nights"]
                .is_object()
        );
        talk.send_input_response(json!({ "action": "cancel" }));
        assert_eq!(talk.receive_text(), "false");
    }
}

#[test]
fn a_type_that_no_form_can_hold_is_a_fault_of_the_server() {
    for revision in FORM_REVISIONS {
        let refusal = connect_client(&server(), revision).call_error("book_many", "{}");
        assert_contains(&refusal, &["Internal error"]);
    }
}
