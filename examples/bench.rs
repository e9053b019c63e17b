//! The server that `bench/run` measures: the public API, with default settings.

use std::process::ExitCode;
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::{Item, tokio};

#[mcp_type]
struct Order {
    id: u64,
    sku: String,
    quantity: u32,
    cents: u64,
    note: Option<String>,
}

#[mcp_type]
struct Total {
    count: usize,
    cents: u64,
}

#[mcp_type]
struct Rows {
    rows: Vec<Order>,
}

#[mcp_type]
struct Orders {
    orders: Vec<Order>,
}

/// Adds two integers.
#[mcp_tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Adds two integers, in an async function.
#[mcp_tool]
async fn add_async(a: i64, b: i64) -> i64 {
    a + b
}

/// Returns the text.
#[mcp_tool]
fn echo(text: String) -> String {
    text
}

/// Counts orders and sums their prices.
#[mcp_tool]
fn total(orders: Vec<Order>) -> Total {
    let cents = orders.iter().map(|order| u64::from(order.quantity) * order.cents).sum();
    Total { count: orders.len(), cents }
}

/// Makes up orders.
#[mcp_tool]
fn rows(count: u32) -> Rows {
    let create_order = |index: u32| Order {
        id: index.into(),
        sku: format!("SKU-{index}"),
        quantity: index % 10,
        cents: u64::from(index) * 7,
        note: None,
    };
    Rows { rows: (0..count).map(create_order).collect() }
}

/// Makes up an image.
#[mcp_tool]
fn image(bytes: u32) -> Content {
    Content::image((0..bytes).map(|index| index as u8).collect::<Vec<_>>(), "image/png")
}

/// Waits without blocking.
#[mcp_tool]
async fn sleep(ms: u64) -> &'static str {
    tokio::time::sleep(Duration::from_millis(ms)).await;
    "done"
}

/// Blocks its thread.
#[mcp_tool]
fn block(ms: u64) -> &'static str {
    std::thread::sleep(Duration::from_millis(ms));
    "done"
}

/// Panics.
#[mcp_tool]
fn boom() {
    panic!("boom");
}

/// Prints to stdout.
#[mcp_tool]
fn noisy() -> &'static str {
    println!("noise");
    "ok"
}

/// A fixed text.
#[mcp_resource(uri = "bench://info")]
fn info() -> &'static str {
    "info"
}

/// One item.
#[mcp_resource(uri = "bench://item/{id}")]
fn item(id: &str) -> String {
    format!("item {id}")
}

/// Greets someone.
#[mcp_prompt]
fn greet(name: &str) -> String {
    format!("Hello, {name}")
}

/// Served only with `BENCH_SERVICE=1`, since the other SDKs' servers have no counterpart.
mod service {
    use mcp_fn::prelude::*;

    pub struct Calculator;

    #[mcp_service]
    impl Calculator {
        /// Adds two integers, in a method.
        #[mcp_tool]
        fn add_method(&self, a: i64, b: i64) -> i64 {
            a + b
        }
    }
}

fn main() -> ExitCode {
    let extra_tool_count =
        std::env::var("BENCH_TOOLS").map_or(0, |count| count.parse().expect("a count"));
    let tools = (0..extra_tool_count).map(|index: usize| {
        let handler =
            async |Orders { orders }, _| ToolResult::new().with_structured(&total(orders));
        Item::tool(format!("tool_{index}"), handler).description("d".repeat(100))
    });
    let mut server = tools.fold(mcp_fn::server!(), |server, tool| server.item(tool));
    if std::env::var("BENCH_SERVICE").is_ok_and(|value| value == "1") {
        server = server.state(service::Calculator).mount(mcp_fn::module!(service));
    }
    server.run()
}
