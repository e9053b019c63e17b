#[path = "../../tests/support/mod.rs"]
mod support;

use std::path::Path;
use std::sync::{Arc, Mutex};

use mcp_fn::serde_json::{Value, json};
use mcp_fn::tokio::runtime::Runtime;
use mcp_fn::{Revision, Server};
use rusqlite::Connection;
use tempfile::NamedTempFile;

use self::support::{Peer, assert_contains, get_text};
use crate::audit::AuditLog;
use crate::create_server;
use crate::database::Database;
use crate::explorer::Explorer;

#[derive(Default)]
struct FakeAuditLog {
    events: Mutex<Vec<String>>,
}

impl AuditLog for FakeAuditLog {
    fn record(&self, event: &str) {
        self.events.lock().unwrap().push(event.into());
    }
}

fn build_server(path: Option<&Path>) -> (Server, Arc<FakeAuditLog>) {
    let audit_log = Arc::new(FakeAuditLog::default());
    (create_server(path.map(Into::into), audit_log.clone()).build().unwrap(), audit_log)
}

fn connect_client(server: &Server) -> Peer {
    let mut peer = Peer::connect(server);
    peer.open(Revision::LATEST, json!({ "elicitation": {} }));
    peer
}

fn connect_to_sample() -> Peer {
    connect_client(&build_server(None).0)
}

fn connect_to_file(sql: &str) -> (NamedTempFile, Peer) {
    let file = NamedTempFile::new().unwrap();
    Connection::open(&file).unwrap().execute_batch(sql).unwrap();
    let peer = connect_client(&build_server(Some(file.path())).0);
    (file, peer)
}

/// One column of every page of a search.
fn collect_column(peer: &mut Peer, mut arguments: Value, column: &str) -> Value {
    let mut values = Vec::new();
    loop {
        let page: Value = peer.call_text("search", &arguments).parse().unwrap();
        values.extend(page["items"].as_array().unwrap().iter().map(|row| row[column].clone()));
        match page.get("next_cursor") {
            Some(cursor) => arguments["cursor"] = cursor.clone(),
            None => return values.into(),
        }
    }
}

/// Passes the elicitation's message to `should_confirm`, and returns the result's text.
fn call_delete_rows(
    peer: &mut Peer,
    [table, column, value]: [&str; 3],
    should_confirm: impl FnOnce(&str) -> bool,
) -> String {
    let arguments = json!({ "table": table, "column": column, "value": value });
    let input_required = peer.call("delete_rows", &arguments);
    let confirm = should_confirm(
        input_required["inputRequests"]["delete"]["params"]["message"].as_str().unwrap(),
    );
    let retry = json!({
        "name": "delete_rows", "arguments": arguments, "requestState": input_required["requestState"],
        "inputResponses": { "delete": { "action": "accept", "content": { "confirm": confirm } } },
    });
    get_text(&peer.request_result("tools/call", retry)).into()
}

#[test]
fn a_search_is_paged_and_matches_its_text_literally() {
    let mut peer = connect_to_sample();
    let jupiter_query = json!({ "table": "moons", "text": "JUPITER", "limit": 3 });
    assert_eq!(
        collect_column(&mut peer, jupiter_query, "name"),
        json!(["Io", "Europa", "Ganymede", "Callisto"])
    );
    let name_query = json!({ "table": "moons", "text": "ur", "column": "name" });
    assert_eq!(collect_column(&mut peer, name_query, "name"), json!(["Europa"]));
    for text in ["%", "_", "' OR 1=1 --"] {
        assert_eq!(
            collect_column(&mut peer, json!({ "table": "moons", "text": text }), "name"),
            json!([])
        );
    }
}

#[test]
fn unknown_names_and_foreign_cursors_are_explained() {
    let mut peer = connect_to_sample();
    let page = peer.call("search", json!({ "table": "planets", "limit": 1 }));
    let cursor = &page["structuredContent"]["next_cursor"];
    for (arguments, hint) in [
        (json!({ "table": "moons; DROP TABLE moons" }), "list_tables"),
        (json!({ "table": "sqlite_schema" }), "list_tables"),
        (json!({ "table": "moons", "column": "mass" }), "radius_km"),
        (json!({ "table": "moons", "cursor": cursor }), "another table"),
    ] {
        assert_contains(&peer.call_error("search", arguments), &[hint]);
    }
}

#[test]
fn any_name_key_and_value_can_be_read() {
    let (_file, mut peer) = connect_to_file(
        r#"CREATE TABLE "/a ""b""; --" (rowid, "c""d");
        INSERT INTO "/a ""b""; --" VALUES (1, x'0102'), (1, 9e999), (1, NULL), (1, CAST(x'ff' AS TEXT));
        CREATE TABLE pairs (a, b, PRIMARY KEY (b, a)) WITHOUT ROWID;
        INSERT INTO pairs VALUES (4, x'00'), (3, 'x'), (2, 0.5), (1, 0.5);"#,
    );
    let table_name = r#"/a "b"; --"#;
    let values = collect_column(&mut peer, json!({ "table": table_name, "limit": 1 }), "c\"d");
    assert_eq!(values, json!(["(2 bytes)", "inf", null, "\u{fffd}"]));
    assert_eq!(
        collect_column(&mut peer, json!({ "table": "pairs", "limit": 1 }), "a"),
        json!([1, 2, 3, 4])
    );
    let uri = peer.request_result("resources/list", json!({}))["resources"][0]["uri"].take();
    let read_result = peer.request_result("resources/read", json!({ "uri": uri }));
    assert_contains(read_result["contents"][0]["text"].as_str().unwrap(), &["CREATE TABLE \"/a"]);
    assert_eq!(
        call_delete_rows(&mut peer, [table_name, "rowid", "1"], |_| true),
        "Deleted 4 rows."
    );
}

#[test]
fn tables_are_listed_and_completed() {
    let mut peer = connect_to_sample();
    let tables = peer.call("list_tables", "{}")["structuredContent"]["result"].take();
    assert_eq!(tables[0], json!({ "name": "moons", "columns": ["name", "planet", "radius_km"] }));
    let reference = json!({ "type": "ref/resource", "uri": "sqlite://schema/{table}" });
    let params = json!({ "ref": reference, "argument": { "name": "table", "value": "P" } });
    assert_eq!(
        peer.request_result("completion/complete", params)["completion"]["values"],
        json!(["planets"])
    );
    peer.request_error("resources/read", json!({ "uri": "sqlite://schema/comets" }));
}

#[test]
fn a_reader_cannot_write_and_a_wrong_path_creates_nothing() {
    let (file, _) = connect_to_file("CREATE TABLE planets (name)");
    for database in [Database::open(&file).unwrap(), Database::create_sample().unwrap()] {
        let error = database.open_reader().unwrap().execute("CREATE TABLE t (a)", []).unwrap_err();
        assert_contains(&error.to_string(), &["readonly"]);
    }
    let missing = file.path().with_extension("missing");
    assert!(Database::open(&missing).is_err() && !missing.exists());
    std::fs::write(&file, "This is no database.").unwrap();
    assert!(Database::open(&file).is_err());
}

#[test]
fn rows_are_deleted_only_after_confirmation() {
    let mut peer = connect_to_sample();
    let mars_query = json!({ "table": "moons", "text": "Mars" });
    let decline = |message: &str| {
        assert_eq!(message, r#"Delete 2 rows of "moons", where "planet" is "Mars"?"#);
        false
    };
    let error = call_delete_rows(&mut peer, ["moons", "planet", "Mars"], decline);
    assert_eq!(error, "The user submitted the form without confirming.");
    assert_eq!(collect_column(&mut peer, mars_query.clone(), "name"), json!(["Phobos", "Deimos"]));
    assert_eq!(
        call_delete_rows(&mut peer, ["moons", "planet", "Mars"], |_| true),
        "Deleted 2 rows."
    );
    assert_eq!(collect_column(&mut peer, mars_query, "name"), json!([]));
}

#[test]
fn nothing_is_deleted_if_more_rows_would_change_than_were_confirmed() {
    let (file, mut peer) = connect_to_file(
        "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id REFERENCES a ON DELETE CASCADE);
        INSERT INTO a VALUES (1); INSERT INTO b VALUES (1);",
    );
    assert_contains(&call_delete_rows(&mut peer, ["a", "id", "1"], |_| true), &["2 rows, not 1"]);
    let insert =
        |_: &str| Connection::open(&file).unwrap().execute("INSERT INTO b VALUES (1)", []).is_ok();
    assert_contains(&call_delete_rows(&mut peer, ["b", "id", "1"], insert), &["2 rows, not 1"]);
    assert_eq!(collect_column(&mut peer, json!({ "table": "b" }), "id"), json!([1, 1]));
}

#[test]
fn a_tool_is_an_ordinary_method() {
    let tables = Explorer::open(None).unwrap().list_tables().unwrap();
    assert_eq!(tables.iter().map(|table| &table.name).collect::<Vec<_>>(), ["moons", "planets"]);
}

#[test]
fn only_completed_deletions_and_the_shutdown_are_audited() {
    let (server, audit_log) = build_server(None);
    let mut peer = connect_client(&server);
    call_delete_rows(&mut peer, ["moons", "planet", "Saturn"], |_| false);
    let rejection = call_delete_rows(&mut peer, ["planets", "name", "Mars"], |_| true);
    assert_eq!(rejection, "Nothing was deleted: FOREIGN KEY constraint failed");
    call_delete_rows(&mut peer, ["moons", "planet", "Mars"], |_| true);
    Runtime::new().unwrap().block_on(server.shutdown()).unwrap();
    let expected = [r#"deleted 2 rows of "moons", where "planet" is "Mars""#, "stopped"];
    assert_eq!(*audit_log.events.lock().unwrap(), expected);
}

#[test]
fn an_internal_error_is_masked() {
    let (file, mut peer) = connect_to_file("CREATE TABLE planets (name)");
    peer.call_text("list_tables", "{}");
    std::fs::write(&file, "This is no database.").unwrap();
    assert!(peer.call_error("list_tables", "{}").starts_with("Internal error."));
}

#[test]
fn a_schema_change_by_another_program_is_notified() {
    let file = NamedTempFile::new().unwrap();
    let mut peer = Peer::with_change_notifications(&build_server(Some(file.path())).0);
    peer.open(Revision::LATEST_HANDSHAKE, json!({}));
    Connection::open(&file).unwrap().execute_batch("CREATE TABLE comets (name)").unwrap();
    peer.receive_method("notifications/resources/list_changed");
    assert_eq!(peer.request_result("resources/list", json!({}))["resources"][0]["name"], "comets");
}

#[test]
fn an_unreachable_database_fails_only_the_start() {
    let directory = tempfile::tempdir().unwrap();
    let (server, audit_log) = build_server(Some(&directory.path().join("missing.db")));
    assert_eq!(server.tool_names(), ["delete_rows", "list_tables", "search"]);
    let error = Runtime::new().unwrap().block_on(server.start()).unwrap_err();
    assert_contains(&error.to_string(), &["cannot open the database", "missing.db"]);
    assert!(audit_log.events.lock().unwrap().is_empty());
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
