//! What an author can change about the imported tools.

use mcp_fn::client::Client;
use mcp_fn::{Capability, Identity};

use super::support::assert_contains;
use super::*;

fn describe_notes() -> Value {
    let parameter = |name, location| json!({ "name": name, "in": location, "schema": {} });
    create_document(json!({ "/{owner}/notes": {
        "parameters": [parameter("owner", "path"), parameter("sudo", "query"), parameter("filter", "query")],
        "get": { "operationId": "list", "tags": ["public"] },
        "delete": { "operationId": "run", "tags": ["admin"] },
    } }))
}

fn import_notes() -> OpenApi {
    OpenApi::from_value(describe_notes()).unwrap()
}

#[test]
fn operations_are_selected_renamed_and_described() {
    let api = import_notes().select(|operation| operation.is_read_only());
    let server = build_server(api.operation("list", |operation| {
        operation.set_name("list_notes").set_description("Lists notes.")
    }));
    assert_eq!(list_tool_names(&server), ["list_notes"]);
    assert_eq!(server.tools()[0].description.as_deref(), Some("Lists notes."));
}

#[test]
fn a_fixed_or_hidden_argument_is_out_of_the_callers_control() {
    let fixture = Fixture::configure(&describe_notes(), |api| {
        api.customize(|operation| {
            operation.fix_argument("owner", "a/b").hide_argument("sudo");
        })
    });
    assert_eq!(fixture.list_keys(), ["filter"]);
    assert_eq!(fixture.send("{}").target, "/a%2Fb/notes");
    assert_contains(&fixture.reject(json!({ "owner": "other" })), &["owner: unknown key"]);
    assert_contains(
        &fixture.reject(json!({ "filter": { "sudo": "root" } })),
        &["`sudo` is set by the server"],
    );
}

#[test]
fn an_invalid_customization_is_a_build_error() {
    for (api, expected) in [
        (import_notes().operation("lst", |operation| operation), "there is no operation `lst`"),
        (
            import_notes().operation("list", |operation| operation.fix_argument("ownr", 1)),
            "there is no argument `ownr`",
        ),
        (
            import_notes().operation("list", |operation| operation.hide_argument("owner")),
            "`owner` is required",
        ),
        (import_notes().select(|_| false), "no operation is selected"),
        (import_notes().header("X-A", "a\nb"), "control character"),
    ] {
        assert_contains(&get_build_error(api), &[expected]);
    }
}

#[test]
fn a_write_is_sent_only_after_confirmation() {
    let fixture = Fixture::configure(&describe_notes(), OpenApi::confirm_writes);
    let arguments = json!({ "owner": "docs" });
    fixture.client.decline();
    fixture.reject(&arguments);
    fixture.client.answer(true);
    assert_eq!(fixture.send(&arguments).method, "DELETE");
    assert!(!fixture.client.call_tool("list", &arguments).unwrap().is_error);
    let questions = fixture.client.questions();
    assert_eq!(questions.len(), 2);
    assert_contains(&format!("{:?}", questions[0]), &["DELETE /{owner}/notes", "docs"]);

    fixture.upstream.take_requests();
    let client = TestClient::with(
        fixture.client.server().clone(),
        Client::builder().without(Capability::Forms),
    );
    assert!(!client.call_tool("run", &arguments).is_ok_and(|result| !result.is_error));
    assert_eq!(fixture.upstream.get_request_count(), 0);
}

#[test]
fn a_response_is_transformed() {
    let fixture = Fixture::configure(&describe_notes(), |api| {
        api.operation("run", |operation| {
            operation.transform_response(|text| Ok(text.to_uppercase()))
        })
    });
    fixture.upstream.respond_with_json(json!({ "a": "b", "c": "d" }));
    assert_eq!(
        fixture.call(json!({ "owner": "o", "response_fields": "A" })).text(),
        r#"{"A":"B"}"#
    );
}

#[test]
fn scopes_filters_and_middleware_apply_to_imported_tools() {
    let api = import_notes()
        .operation("run", |operation| operation.edit_item(|item| item.scope("write")));
    let builder = create_builder(api).middleware(async |ctx, next| match ctx.target() {
        Some("list") => Ok(ToolResult::error("Intercepted.").into()),
        _ => next.run().await,
    });
    let client =
        TestClient::with(builder, Client::builder().identity(Identity::new("issuer", "reader")));
    assert!(client.call_tool("run", json!({ "owner": "o" })).is_err());
    assert_eq!(client.call_tool("list", ()).unwrap().text(), "Intercepted.");

    let builder = create_builder(import_notes())
        .filter(|_, item| item.tags.iter().any(|tag| tag == "public"));
    let tools = TestClient::new(builder).tools().unwrap();
    assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["list"]);
}
