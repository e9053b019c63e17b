//! What each case sends, and the reply that it must get.

use std::cell::Cell;
use std::fmt::Debug;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use bench_driver::http;
use bench_driver::link::{self, Link};
use futures_util::future::try_join_all;
use mcp_fn::Data;
use mcp_fn::client::{Change, Client};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::rig::{Figures, REPLY_TIMEOUT, Rig, Route, USER};
use crate::server::{NEWS, noise, template};

/// How many small calls are in flight. Large ones go one at a time.
const MANY: usize = 16;

fn same<T: PartialEq + Debug>(got: &T, expected: &T) -> Result<()> {
    ensure!(got == expected, "got {:.200}", format!("{got:?}"));
    Ok(())
}

async fn answers<T>(rig: &Rig, tool: &str, arguments: Value, expected: T) -> Result<Figures>
where
    T: DeserializeOwned + PartialEq + Debug,
{
    let arguments = to_raw_value(&arguments)?;
    rig.repeat(in_flight(&arguments), async || same(&rig.call(tool, &arguments).await?, &expected))
        .await
}

async fn refuses(rig: &Rig, tool: &str, arguments: Value, reason: &str) -> Result<Figures> {
    let arguments = to_raw_value(&arguments)?;
    let refused = async || {
        let result = rig.call_tool(tool, &arguments).await?;
        ensure!(result.is_error && result.text().contains(reason), "got {:.200}", result.text());
        Ok(())
    };
    rig.repeat(in_flight(&arguments), refused).await
}

fn in_flight(arguments: &RawValue) -> usize {
    if arguments.get().len() < 10_000 { MANY } else { 1 }
}

fn two_and_three() -> Value {
    json!({ "a": 2, "b": 3 })
}

pub async fn add(rig: &Rig) -> Result<Figures> {
    answers(rig, "add", two_and_three(), 5).await
}

pub async fn jwt(rig: &Rig) -> Result<Figures> {
    answers(rig, "whoami", json!({}), USER.to_owned()).await
}

pub async fn wait(rig: &Rig) -> Result<Figures> {
    answers(rig, "add_later", two_and_three(), 5).await
}

pub async fn middleware(rig: &Rig) -> Result<Figures> {
    answers(rig, "layers", json!({}), rig.size).await
}

pub async fn in_time(rig: &Rig) -> Result<Figures> {
    answers(rig, "add_in_time", two_and_three(), 5).await
}

pub async fn time_out(rig: &Rig) -> Result<Figures> {
    refuses(rig, "hang", json!({}), "1ms").await
}

pub async fn progress(rig: &Rig) -> Result<Figures> {
    let follow = async || {
        let last = Arc::new(AtomicU64::new(0));
        let heard = Arc::clone(&last);
        let client = rig.client()?.with_progress(move |progress| {
            heard.store(progress.done.unwrap_or_default() as u64, Ordering::SeqCst);
        });
        same(&client.call("count_to", json!({ "steps": rig.size })).await?, &rig.size)?;
        same(&last.load(Ordering::SeqCst), &(rig.size as u64))
    };
    rig.repeat(MANY, follow).await
}

pub async fn ask(rig: &Rig) -> Result<Figures> {
    answers(rig, "greet", json!({}), format!("Hello, {USER}!")).await
}

pub async fn elicit(rig: &Rig) -> Result<Figures> {
    answers(rig, "greet_midway", json!({}), format!("Hello, {USER}!")).await
}

pub async fn repair_one(rig: &Rig) -> Result<Figures> {
    answers(rig, "add", json!({ "a": "2", "b": 3 }), 5).await
}

pub async fn refuse_one(rig: &Rig) -> Result<Figures> {
    refuses(rig, "add", json!({ "a": "two", "b": 3 }), "two").await
}

fn lines(count: usize, key: &str, quantity: Value) -> Value {
    let line = |number| json!({ "sku": format!("sku-{number}"), key: quantity, "gift": false });
    json!({ "lines": (0..count).map(line).collect::<Value>() })
}

pub async fn structs(rig: &Rig) -> Result<Figures> {
    answers(rig, "order", lines(rig.size, "quantity", json!(2)), 2 * rig.size).await
}

pub async fn repair(rig: &Rig) -> Result<Figures> {
    answers(rig, "order", lines(rig.size, "quantity", json!("2")), 2 * rig.size).await
}

pub async fn refuse(rig: &Rig) -> Result<Figures> {
    refuses(rig, "order", lines(rig.size, "quantiy", json!(2)), "quantity").await
}

pub async fn enums(rig: &Rig) -> Result<Figures> {
    let kinds = [
        (json!({ "kind": "square", "side": 3 }), 9),
        (json!({ "kind": "rectangle", "width": 2, "height": 5 }), 10),
        (json!({ "kind": "label", "text": "north wall" }), 0),
    ];
    let (shapes, areas): (Vec<_>, Vec<u64>) = kinds.into_iter().cycle().take(rig.size).unzip();
    answers(rig, "area", json!({ "shapes": shapes }), areas.iter().sum::<u64>()).await
}

pub async fn map(rig: &Rig) -> Result<Figures> {
    let counts: Value = (0..rig.size).map(|number| (format!("word {number}"), 2)).collect();
    answers(rig, "feature_counts", json!({ "counts": counts }), 2 * rig.size).await
}

fn tree(depth: usize, weight: Value) -> Value {
    let grow = |child, _| json!({ "label": "branch", "weight": weight, "child": child });
    json!({ "tree": (0..depth).fold(Value::Null, grow) })
}

pub async fn deep(rig: &Rig) -> Result<Figures> {
    answers(rig, "weigh", tree(rig.size, json!(1)), rig.size).await
}

pub async fn deep_repair(rig: &Rig) -> Result<Figures> {
    answers(rig, "weigh", tree(rig.size, json!("1")), rig.size).await
}

fn scripts(characters: usize) -> String {
    "Grüße, мир! 你好世界 مرحبا नमस्ते 🦀🌍 \"e\u{301}\"\n".chars().cycle().take(characters).collect()
}

pub async fn unicode(rig: &Rig) -> Result<Figures> {
    let text = scripts(rig.size);
    answers(rig, "echo", json!({ "text": text }), text).await
}

/// Python's `json` sends all that is not ASCII this way.
pub async fn escapes(rig: &Rig) -> Result<Figures> {
    let text = scripts(rig.size);
    let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let arguments = RawValue::from_string(format!(r#"{{"text":"{escaped}"}}"#))?;
    rig.repeat(1, async || same(&rig.call("echo", &arguments).await?, &text)).await
}

pub async fn blob(rig: &Rig) -> Result<Figures> {
    let (uri, expected) = (format!("blob://{}", rig.size), Data::Bytes(noise(rig.size)));
    let read = async || {
        let contents = rig.read(&uri).await?.contents;
        ensure!(matches!(&contents[..], [only] if only.data == expected), "got other bytes");
        Ok(())
    };
    rig.repeat(1, read).await
}

/// Starts a server, checks one reply, and waits for its end.
async fn start(rig: &Rig) -> Result<Figures> {
    if rig.route == Route::Command {
        return add(rig).await;
    }
    let launch = async || {
        let client = rig.connect().await?;
        same(&client.call("add", two_and_three()).await?, &5)?;
        client.close().await;
        Ok(())
    };
    rig.repeat(1, launch).await
}

pub async fn start_tools(rig: &Rig) -> Result<Figures> {
    start(rig).await
}

pub async fn start_templates(rig: &Rig) -> Result<Figures> {
    start(rig).await
}

pub async fn list_tools(rig: &Rig) -> Result<Figures> {
    let mut expected: Vec<_> = (0..rig.size).map(|number| format!("stock_{number}")).collect();
    expected.sort();
    let list = async || {
        let names = rig.tools().await?.into_iter().map(|tool| tool.name);
        same(&names.filter(|name| name.starts_with("stock_")).collect(), &expected)
    };
    rig.repeat(1, list).await
}

/// Visits every number below `size`, in an order that no cache can follow.
fn scatter(size: usize) -> impl Fn() -> usize {
    let last = Cell::new(0);
    move || last.replace((last.get() + 7919) % size)
}

pub async fn find_tool(rig: &Rig) -> Result<Figures> {
    let (next, line) = (scatter(rig.size), to_raw_value(&json!({ "sku": "a", "quantity": 2 }))?);
    let call = async || {
        let number = next();
        same(&rig.call(&format!("stock_{number}"), &line).await?, &(number + 2))
    };
    rig.repeat(MANY, call).await
}

pub async fn miss_tool(rig: &Rig) -> Result<Figures> {
    let call = async || {
        let error = rig.client()?.call_tool("stock_500x", ()).await.err().context("it ran")?;
        ensure!(error.to_string().contains("Did you mean `stock_500"), "got {error}");
        Ok(())
    };
    rig.repeat(1, call).await
}

pub async fn find_template(rig: &Rig) -> Result<Figures> {
    let next = scatter(rig.size);
    let read = async || {
        let number = next();
        let uri = template(number).replace("{id}", "bolt");
        same(&rig.read(&uri).await?.text(), &format!("bolt in {number}"))
    };
    rig.repeat(MANY, read).await
}

async fn fan_out(rig: &Rig, clients: &[Client]) -> Result<Figures> {
    let subscriptions = try_join_all(clients.iter().map(|client| client.subscribe(NEWS))).await?;
    let subscriptions = Mutex::new(subscriptions);
    let publish = async || {
        same(&rig.client()?.call("publish", ()).await?, &true)?;
        for subscription in subscriptions.lock().await.iter_mut() {
            same(&subscription.next().await?, &Change::Updated(NEWS.into()))?;
        }
        Ok(())
    };
    rig.repeat(1, publish).await
}

pub async fn notify(rig: &Rig) -> Result<Figures> {
    fan_out(rig, &try_join_all((0..rig.size).map(|_| rig.connect())).await?).await
}

pub async fn notify_one_client(rig: &Rig) -> Result<Figures> {
    fan_out(rig, &vec![rig.client()?.clone(); rig.size]).await
}

pub async fn connections(rig: &Rig) -> Result<Figures> {
    let open = async || {
        let client = rig.connect().await?;
        same(&client.call("add", two_and_three()).await?, &5).map(|()| client)
    };
    rig.repeat(1, async || try_join_all((0..rig.size).map(|_| open())).await.map(drop)).await
}

/// All sessions share one connection, which a `Client` for each would not.
pub async fn sessions(rig: &Rig) -> Result<Figures> {
    let request = |method, params| {
        json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
    };
    let info = json!({ "name": "survey", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
    let initialize = request("initialize", hello);
    let add = request("tools/call", json!({ "name": "add", "arguments": two_and_three() }));
    let cycle = async || {
        let link = &mut [Link::socket(TcpStream::connect(rig.address()?)?)?];
        let open = |_| exchange(link, "POST", None, &initialize)?.0.context("no session");
        let sessions: Vec<_> = (0..rig.size).map(open).collect::<Result<_>>()?;
        for session in &sessions {
            let (_, reply) = exchange(link, "POST", Some(session), &add)?;
            same(&reply["result"]["content"][0]["text"], &json!("5"))?;
        }
        sessions.iter().try_for_each(|one| exchange(link, "DELETE", Some(one), "").map(drop))
    };
    rig.repeat(1, cycle).await
}

/// Sends one HTTP request, and gives the session and the last message of its reply.
fn exchange(
    link: &mut [Link; 1],
    method: &str,
    session: Option<&str>,
    body: &str,
) -> Result<(Option<String>, Value)> {
    let session = session.map(|id| format!("mcp-session-id: {id}\r\n")).unwrap_or_default();
    let head = format!(
        "{method} /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
         {session}content-length: {}\r\n\r\n",
        body.len()
    );
    link[0].queue(&[head.as_bytes(), body.as_bytes()]);
    loop {
        link[0].flush()?;
        link::wait(link, None, REPLY_TIMEOUT)?;
        if let Some(response) = http::response(link[0].unread())? {
            let session = response.session.map(|id| String::from_utf8_lossy(id).into_owned());
            let mut reply = Value::Null;
            response.payloads(|json| Ok(serde_json::from_slice(json).map(|one| reply = one)?))?;
            let length = response.length;
            link[0].consume(length);
            return Ok((session, reply));
        }
        ensure!(!link[0].is_closed(), "the server hung up");
    }
}
