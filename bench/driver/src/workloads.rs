//! What is measured. A new workload is a row of the table, and perhaps a new call.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::check::Expect;

pub struct Workload {
    pub name: &'static str,
    pub title: &'static str,
    pub route: Route,
    pub revision: Revision,
    /// Over HTTP, each request in flight has a connection of its own.
    pub in_flight: usize,
    pub target: Target,
    pub call: fn() -> Call,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Stdio,
    /// A new stdio server for each call, timed from its launch.
    Launch,
    Http,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    Handshake,
    Stateless,
}

impl Revision {
    pub fn date(self) -> &'static str {
        match self {
            Self::Handshake => "2025-11-25",
            Self::Stateless => "2026-07-28",
        }
    }
}

/// The least ratio of calls a second that we aim for.
#[derive(Clone, Copy)]
pub enum Target {
    BestPeer(f64),
    /// Over the same server's rate on the named workload.
    Own(&'static str, f64),
}

pub struct Call {
    pub method: &'static str,
    pub params: Value,
    pub expect: Expect,
}

/// The method of a service, which only our server has, and only with `BENCH_SERVICE=1`.
const METHOD_TOOL: &str = "add_method";

impl Call {
    pub fn needs_service(&self) -> bool {
        self.params["name"] == METHOD_TOOL
    }
}

#[rustfmt::skip]
pub const WORKLOADS: &[Workload] = {
    use {Revision::*, Route::*, Target::*};
    &[
        row("start",            "Start, handshake, first list",  Launch, Handshake,  1, BestPeer(1.1),   || list(0)),
        row("add-1",            "`add`",                         Stdio,  Handshake,  1, BestPeer(1.1),   || add("add")),
        row("add",              "`add`",                         Stdio,  Handshake, 64, BestPeer(3.0),   || add("add")),
        row("add-async",        "`add_async`",                   Stdio,  Handshake, 64, Own("add", 0.8), || add("add_async")),
        row("add-method",       "`add_method`",                  Stdio,  Handshake, 64, Own("add", 0.95), || add(METHOD_TOOL)),
        row("add-2026",         "`add`, 2026-07-28",             Stdio,  Stateless, 64, BestPeer(3.0),   || add("add")),
        row("template",         "Template read",                 Stdio,  Handshake, 64, BestPeer(3.0),   template),
        row("prompt",           "Prompt",                        Stdio,  Handshake, 64, BestPeer(3.0),   prompt),
        row("echo",             "`echo`, 1 MB of source text",   Stdio,  Handshake,  1, BestPeer(2.0),   || echo(1_000_000)),
        row("total",            "`total`, 1,000 orders",         Stdio,  Handshake,  1, BestPeer(3.0),   || total(1000)),
        row("rows",             "`rows`, 1,000",                 Stdio,  Handshake,  1, BestPeer(3.0),   || rows(1000)),
        row("image",            "`image`, 1 MB",                 Stdio,  Handshake,  1, BestPeer(2.0),   || image(1_000_000)),
        row("list",             "`tools/list`, 200 more tools",  Stdio,  Handshake,  1, BestPeer(2.0),   || list(200)),
        row("http-add-2026",    "HTTP `add`, 2026-07-28",        Http,   Stateless, 16, BestPeer(1.2),   || add("add")),
        row("http-add-session", "HTTP `add`, in a session",      Http,   Handshake, 16, BestPeer(1.5),   || add("add")),
        row("http-rows",        "HTTP `rows`, 1,000",            Http,   Handshake,  4, BestPeer(3.0),   || rows(1000)),
    ]
};

const fn row(
    name: &'static str,
    title: &'static str,
    route: Route,
    revision: Revision,
    in_flight: usize,
    target: Target,
    call: fn() -> Call,
) -> Workload {
    Workload { name, title, route, revision, in_flight, target, call }
}

pub fn tool(name: &str, arguments: Value, expect: Expect) -> Call {
    Call { method: "tools/call", params: json!({"name": name, "arguments": arguments}), expect }
}

fn text(text: &str) -> Expect {
    Expect::Fields(json!({"content": [{"type": "text", "text": text}]}))
}

fn order(i: u64) -> Value {
    json!({"id": i, "sku": format!("SKU-{i}"), "quantity": i % 10, "cents": i * 7, "note": null})
}

pub fn add(name: &str) -> Call {
    tool(name, json!({"a": 1200, "b": 34}), text("1234"))
}

pub fn echo(bytes: usize) -> Call {
    // Code has what makes JSON strings costly: line ends, quotes and backslashes.
    const SOURCE: &str = r#"/// Prints each entry of a table, one to a line.
fn print(table: &BTreeMap<String, u64>, out: &mut impl Write) -> io::Result<()> {
    for (name, count) in table {
        if name.starts_with("tmp") || *count == 0 {
            continue;
        }
        write!(out, "{name}\t{count} µs\n")?;
    }
    out.flush()
}

"#;
    let source = SOURCE.repeat(bytes.div_ceil(SOURCE.len()));
    tool("echo", json!({"text": source}), text(&source))
}

fn total(count: u64) -> Call {
    let orders: Value = (0..count).map(order).collect();
    let cents: u64 = (0..count).map(|i| (i % 10) * (i * 7)).sum();
    let expect = Expect::Structured(json!({"count": count, "cents": cents}));
    tool("total", json!({"orders": orders}), expect)
}

fn rows(count: u64) -> Call {
    let rows: Value = (0..count).map(order).collect();
    tool("rows", json!({"count": count}), Expect::Structured(json!({"rows": rows})))
}

pub fn image(bytes: u32) -> Call {
    let data = BASE64_STANDARD.encode((0..bytes).map(|i| i as u8).collect::<Vec<_>>());
    let block = json!({"type": "image", "mimeType": "image/png", "data": data});
    tool("image", json!({"bytes": bytes}), Expect::Fields(json!({"content": [block]})))
}

fn template() -> Call {
    let uri = "bench://item/42";
    Call {
        method: "resources/read",
        params: json!({"uri": uri}),
        expect: Expect::Fields(json!({"contents": [{"uri": uri, "text": "item 42"}]})),
    }
}

fn prompt() -> Call {
    let message = json!({"role": "user", "content": {"type": "text", "text": "Hello, Ada"}});
    Call {
        method: "prompts/get",
        params: json!({"name": "greet", "arguments": {"name": "Ada"}}),
        expect: Expect::Fields(json!({"messages": [message]})),
    }
}

fn list(extra: usize) -> Call {
    Call { method: "tools/list", params: json!({}), expect: Expect::Tools { extra } }
}
