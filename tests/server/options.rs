//! The options of the attributes, and the kinds of parameter.

use std::path::{Path, PathBuf};

use mcp_fn::prelude::*;
use mcp_fn::{FromContext, Icon, Item, Revision};

use crate::support::{Peer, assert_contains};
use crate::types::Level;

/// Overruled.
#[mcp_tool(
    name = "files.wipe-all",
    title = "Wipe",
    description = "Wipes.",
    icons = ["https://example.com/a.png", Icon::new("https://example.com/b.png").dark()],
    meta = { "com.example/tier": 2 },
    read_only = false,
    destructive,
    idempotent,
    open_world = false
)]
fn wipe() {}

#[mcp_resource(
    uri = "doc://guide",
    name = "Guide",
    mime_type = "text/markdown",
    audience = ["user", "assistant"],
    priority = 0.5,
    last_modified = "2026-01-01T00:00:00Z"
)]
fn guide() -> &'static str {
    "# Guide"
}

#[mcp_tool]
fn bounded(
    #[arg(default = 0.1, min = -1, max = 1.5)] gain: f32,
    #[arg(default = "ab", rename = "userName", min_length = 2, max_length = 3)] user: &str,
    #[arg(pattern = r"^\d+$")] pin: Option<&str>,
    #[arg(default = vec![1], max_length = 2)] ids: &[u8],
    #[arg(default = Level::Loud)] level: Level,
    #[arg(default = "/tmp")] folder: &Path,
) -> String {
    format!("{gain} {user} {pin:?} {ids:?} {level:?} {:?}", PathBuf::from(folder))
}

#[mcp_tool]
fn formats(
    #[arg(format = "uri")] _uri: Option<String>,
    #[arg(format = "email")] _email: Option<String>,
    #[arg(format = "date")] _date: Option<String>,
    #[arg(format = "time")] _time: Option<String>,
    #[arg(format = "date-time")] _moment: Option<String>,
    #[arg(format = "uuid")] _uuid: Option<String>,
    #[arg(format = "ipv4")] _ipv4: Option<String>,
) -> bool {
    true
}

struct Method(String);

impl FromContext for Method {
    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        match ctx.revision().is_stateless() {
            true => Ok(Self(ctx.method().into())),
            false => Err(ToolError::new("Too old.")),
        }
    }
}

type Counter = State<u32>;

#[mcp_tool]
async fn injected(method: Method, counter: Counter, step: u32, ctx: Context) -> String {
    format!("{} {} {}", method.0, *counter + step, ctx.target().unwrap())
}

fn peer(revision: Revision) -> Peer {
    Peer::new(&mcp_fn::server!().state(40u32).build().unwrap(), revision)
}

#[test]
fn a_tools_options_are_listed() {
    let expected = json!({
        "name": "files.wipe-all",
        "title": "Wipe",
        "description": "Wipes.",
        "icons": [
            { "src": "https://example.com/a.png" },
            { "src": "https://example.com/b.png", "theme": "dark" },
        ],
        "_meta": { "com.example/tier": 2 },
        "annotations": {
            "readOnlyHint": false,
            "destructiveHint": true,
            "idempotentHint": true,
            "openWorldHint": false,
        },
        "inputSchema": { "type": "object", "properties": {} },
    });
    assert_eq!(peer(Revision::LATEST).get_tool("files.wipe-all"), expected);
}

#[test]
fn fields_that_a_revision_lacks_are_left_out() {
    for revision in Revision::ALL {
        let tool = peer(revision).get_tool("files.wipe-all");
        let has = |field| tool.get(field).is_some();
        assert_eq!(has("annotations"), revision >= Revision::V2025_03_26);
        assert_eq!([has("title"), has("_meta")], [revision >= Revision::V2025_06_18; 2]);
        assert_eq!(has("icons"), revision >= Revision::V2025_11_25);
    }
}

#[test]
fn a_resources_options_are_listed() {
    let expected = json!({
        "uri": "doc://guide",
        "name": "Guide",
        "mimeType": "text/markdown",
        "annotations": {
            "audience": ["user", "assistant"],
            "priority": 0.5,
            "lastModified": "2026-01-01T00:00:00Z",
        },
    });
    let mut peer = peer(Revision::LATEST);
    assert_eq!(peer.request_result("resources/list", json!({}))["resources"], json!([expected]));
    let read = peer.request_result("resources/read", json!({ "uri": "doc://guide" }));
    assert_eq!(read["contents"][0]["mimeType"], "text/markdown");
}

#[test]
fn argument_options_are_advertised_and_defaults_are_used() {
    let mut peer = peer(Revision::LATEST);
    let schemas = &peer.get_tool("bounded")["inputSchema"]["properties"];
    let gain = json!({ "type": "number", "default": 0.1, "minimum": -1, "maximum": 1.5 });
    assert_eq!(schemas["gain"], gain);
    let user = json!({ "type": "string", "default": "ab", "minLength": 2, "maxLength": 3 });
    assert_eq!(schemas["userName"], user);
    assert_eq!(schemas["pin"], json!({ "type": "string", "pattern": r"^\d+$" }));
    assert_eq!(schemas["ids"]["maxItems"], 2);
    assert_eq!(schemas["level"]["default"], "loud");
    assert_eq!(peer.call_text("bounded", "{}"), r#"0.1 ab None [1] Loud "/tmp""#);
}

#[test]
fn argument_options_are_enforced_up_to_their_edge() {
    let mut peer = peer(Revision::LATEST);
    let edge = json!({ "gain": 1.5, "userName": "é😀ß", "pin": "007", "ids": [1, 2] });
    assert_contains(&peer.call_text("bounded", edge), &[r#"1.5 é😀ß Some("007") [1, 2]"#]);
    for (name, value) in [
        ("gain", json!(1.51)),
        ("gain", json!(-1.01)),
        ("userName", json!("😀")),
        ("userName", json!("abcd")),
        ("user", json!("ab")),
        ("pin", json!("1\n")),
        ("pin", json!("١")),
        ("ids", json!([1, 2, 3])),
    ] {
        assert_contains(&peer.call_error("bounded", json!({ name: value })), &[name]);
    }
}

#[test]
fn common_formats_are_checked() {
    let mut peer = peer(Revision::LATEST);
    for (name, good, bad) in [
        ("uri", "https://example.com/a?b", "example.com/a"),
        ("email", "a@example.com", "a at example.com"),
        ("date", "2024-02-29", "2023-02-29"),
        ("time", "23:59:60.5+01:00", "09:30"),
        ("moment", "2026-01-31T09:30:00Z", "2026-01-31"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"),
        ("ipv4", "192.0.2.1", "192.0.2"),
    ] {
        peer.call_text("formats", json!({ name: good }));
        assert_contains(&peer.call_error("formats", json!({ name: bad })), &[name, "format"]);
    }
}

#[test]
fn extractors_are_filled_in_and_are_not_arguments() {
    let mut modern = peer(Revision::LATEST);
    assert_eq!(modern.get_tool("injected")["inputSchema"]["required"], json!(["step"]));
    assert_eq!(modern.call_text("injected", r#"{"step":2}"#), "tools/call 42 injected");
    assert_eq!(peer(Revision::V2025_06_18).call_error("injected", r#"{"step":2}"#), "Too old.");
}

#[test]
fn a_server_describes_itself() {
    let server = mcp_fn::ServerBuilder::new("notes", "2.0")
        .item(Item::tool("noop", |(), _| async { Ok(()) }))
        .title("Notes")
        .description("Keeps notes.")
        .website("https://example.com")
        .icon("https://example.com/a.png")
        .info_field("build", 7)
        .instructions("Be brief.");
    let server = server.build().unwrap();
    let info = json!({
        "name": "notes",
        "version": "2.0",
        "title": "Notes",
        "description": "Keeps notes.",
        "websiteUrl": "https://example.com",
        "icons": [{ "src": "https://example.com/a.png" }],
        "build": 7,
    });
    let [old, new] = [Revision::LATEST_HANDSHAKE, Revision::LATEST]
        .map(|revision| Peer::new(&server, revision).negotiation_result);
    assert_eq!(
        [&old["serverInfo"], &new["_meta"]["io.modelcontextprotocol/serverInfo"]],
        [&info; 2]
    );
    assert_eq!([&old["instructions"], &new["instructions"]], ["Be brief."; 2]);
}
