//! Fields in the text of an `#[ask]`, and optional answers from a client that has no forms.

use mcp_fn::prelude::*;
use mcp_fn::{Capability, Revision};

use crate::support::Peer;
use crate::support::interaction::{
    FORM_REVISIONS, Interaction, accept_confirmation, connect_client,
};

#[mcp_type]
struct Owner(String, u8);

#[mcp_type]
struct Deletion {
    id: u64,
    r#type: String,
    owner: Owner,
}

#[mcp_tool]
fn delete(
    #[arg(flatten)] args: &Deletion,
    reason: String,
    #[ask("{{args.id}} {args.type} {args.id:03}/{args.id} of {args.owner.0:?}, {reason}?")]
    _sure: Confirm,
) -> String {
    format!("{} {reason}", args.id)
}

#[mcp_tool]
fn close(#[ask("Notify?")] notify: Option<Confirm>, #[ask("Note?")] note: Option<u8>) -> String {
    format!("{notify:?} {note:?}")
}

#[mcp_tool]
async fn close_later(ctx: Context) -> Result<String, ToolError> {
    Ok(format!("{:?}", ctx.elicit::<Option<Confirm>>("notify", "Notify?").await?))
}

#[mcp_tool]
fn purge(#[ask("Notify?")] _notify: Option<Confirm>, #[ask("Sure?")] _sure: Confirm) {}

#[test]
fn a_message_can_name_the_fields_of_an_argument() {
    let server = mcp_fn::server!().build().unwrap();
    for revision in FORM_REVISIONS {
        let arguments = json!({ "id": 7, "type": "bug", "owner": ["ops", 1], "reason": "spam" });
        let mut call = Interaction::call(connect_client(&server, revision), "delete", arguments);
        let expected = r#"{args.id} bug 007/7 of "ops", spam?"#;
        assert_eq!(call.receive_input_request()["params"]["message"], expected);
        call.send_input_response(accept_confirmation());
        assert_eq!(call.receive_text(), "7 spam");
    }
}

#[test]
fn an_optional_answer_is_none_if_the_client_has_no_forms() {
    let server = mcp_fn::server!().build().unwrap();
    for revision in Revision::ALL {
        let mut peer = Peer::new(&server, revision);
        assert_eq!(peer.call_text("close", json!({})), "None None");
        assert_eq!(peer.call_text("close_later", json!({})), "None");
    }
}

#[test]
fn a_required_answer_beside_an_optional_one_still_needs_forms() {
    let server = mcp_fn::server!().build().unwrap();
    for revision in Revision::ALL {
        Interaction::call(Peer::new(&server, revision), "purge", json!({}))
            .assert_missing_capability(revision, Capability::Forms);
    }
}
