//! Cursors round-trip, and only an authentic `requestState` runs a handler, at most once.

#![no_main]

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mcp_fn::prelude::*;
use mcp_fn::serde_json::{self, Value};
use mcp_fn::{Cursor, Item, RpcError, Server};
use mcp_fn_fuzz::{is_json, send_request};

static RUN_COUNT: AtomicUsize = AtomicUsize::new(0);

#[mcp_tool]
fn confirm_upfront(table: String, #[ask("Drop {table}?")] confirmation: Confirm) -> String {
    RUN_COUNT.fetch_add(1, SeqCst);
    format!("{table} {confirmation:?}")
}

#[mcp_tool]
async fn confirm_in_handler(table: String, ctx: Context) -> Result<String, ToolError> {
    ctx.elicit::<Confirm>("confirmation", "Drop it?").await?;
    RUN_COUNT.fetch_add(1, SeqCst);
    Ok(table)
}

/// Overwrites, inserts or deletes a range of `original`, as encoded by `edit`.
fn apply_edit(original: &str, edit: &str) -> String {
    let mut chars = edit.chars();
    let mut next_number = || chars.next().map_or(0, |character| character as usize);
    let start = next_number() * 3 % (original.len() + 1);
    let end = original.len().min(start + next_number() % 32);
    [&original[..start], chars.as_str(), &original[end..]].concat()
}

fn check_cursors(server: &Server, text: &str) {
    let decode_cursor = |sent: &str| serde_json::from_value::<Cursor<String>>(json!(sent)).ok();
    let encoded = json!(Cursor(text));
    let encoded = encoded.as_str().unwrap();
    assert_eq!(decode_cursor(encoded), Some(Cursor(text.into())));
    for sent in [text, &apply_edit(encoded, text)] {
        assert!(decode_cursor(sent).is_none_or(|cursor| json!(cursor) == sent), "{sent}");
    }

    let list_resources = |cursor: &str| {
        send_request(server, "resources/list", &format!(r#""cursor":{}"#, json!(cursor)))
    };
    let first_page = list_resources("");
    let cursor = first_page["result"]["nextCursor"].as_str().unwrap();
    assert_eq!(list_resources(cursor)["result"]["resources"][0]["uri"], "b://");
    list_resources(text);
    list_resources(&apply_edit(cursor, text));
}

fn check_state(server: &Server, tool: &str, text: &str) {
    let call_tool = |table: &str, extra_members: &str| {
        let members =
            format!(r#""name":"{tool}","arguments":{{"table":{}}}{extra_members}"#, json!(table));
        let previous_run_count = RUN_COUNT.load(SeqCst);
        (send_request(server, "tools/call", &members), RUN_COUNT.load(SeqCst) - previous_run_count)
    };
    let retry_call = |table: &str, state: &str, response: &str| {
        call_tool(
            table,
            &format!(r#","requestState":{state},"inputResponses":{{"confirmation":{response}}}"#),
        )
    };
    let accept_response = r#"{"action":"accept","content":{"confirm":true}}"#;
    let assert_rejected = |(reply, run_count): (Value, usize)| {
        assert_eq!(
            (&reply["error"]["code"], run_count),
            (&json!(RpcError::INVALID_PARAMS), 0),
            "{reply}"
        );
    };

    let valid_state = call_tool("users", "").0["result"]["requestState"].take();
    for forged in [json!(text), json!(apply_edit(valid_state.as_str().unwrap(), text))] {
        if forged != valid_state {
            assert_rejected(retry_call("users", &forged.to_string(), accept_response));
        }
    }
    let valid_state = valid_state.to_string();
    if text != "users" {
        assert_rejected(retry_call(text, &valid_state, accept_response));
    }
    if is_json(text) {
        let may_confirm = text.contains("true") || text.contains('\\');
        assert!(retry_call("users", &valid_state, text).1 <= usize::from(may_confirm));
    } else {
        assert_eq!(retry_call("users", &valid_state, accept_response).1, 1);
        assert_rejected(retry_call("users", &valid_state, accept_response));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A new server for each input, so that its set of consumed states does not reach its limit.
    let server = mcp_fn::server!().limits(|limits| limits.page_size = 1).build().unwrap();
    for uri in [format!("a://{}", text.replace(['{', '}'], "")), "b://".into()] {
        server.add(Item::resource(uri, async |(), _| Ok("text"))).unwrap();
    }
    check_cursors(&server, text);
    check_state(&server, ["confirm_upfront", "confirm_in_handler"][text.len() % 2], text);
});
