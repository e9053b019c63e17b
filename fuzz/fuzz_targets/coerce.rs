//! A handler receives only values that match its schema, and a valid value reaches it unchanged.

#![no_main]

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::{self, Value};
use mcp_fn_fuzz::{get_result_text, is_json, send_request};

static SERVER: LazyLock<mcp_fn::Server> = LazyLock::new(|| mcp_fn::server!().build().unwrap());

#[mcp_type]
struct Job {
    #[schemars(range(min = 1, max = 100))]
    count: u8,
    #[schemars(length(min = 2, max = 5))]
    name: Option<String>,
    #[schemars(length(max = 3), inner(range(min = -5, max = 5)))]
    list: Option<Vec<i64>>,
    big: Option<u64>,
    flag: Option<bool>,
    pair: Option<(u8, String)>,
    address: Option<Ipv4Addr>,
    steps: Option<BTreeMap<u8, Step>>,
    either: Option<Either>,
    next: Option<Box<Job>>,
}

#[mcp_type]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Step {
    Stop,
    Scale {
        #[schemars(range(min = 0, max = 1))]
        factor: f64,
    },
    Run {
        #[serde(flatten)]
        span: Span,
    },
}

#[mcp_type]
struct Span {
    #[schemars(range(min = -10, max = 10))]
    from: i32,
}

#[mcp_type]
#[serde(untagged)]
enum Either {
    Span(Span),
    Many(Vec<Either>),
    Text(String),
}

impl Job {
    fn is_within_bounds(&self) -> bool {
        (1..=100).contains(&self.count)
            && self.name.iter().all(|name| (2..=5).contains(&name.chars().count()))
            && self.list.iter().all(|list| list.len() <= 3)
            && self.list.iter().flatten().all(|item| (-5..=5).contains(item))
            && self.steps.iter().flat_map(BTreeMap::values).all(Step::is_within_bounds)
            && self.either.iter().all(Either::is_within_bounds)
            && self.next.iter().all(|next| next.is_within_bounds())
    }
}

impl Step {
    fn is_within_bounds(&self) -> bool {
        match self {
            Self::Stop => true,
            Self::Scale { factor } => (0.0..=1.0).contains(factor),
            Self::Run { span } => (-10..=10).contains(&span.from),
        }
    }
}

impl Either {
    fn is_within_bounds(&self) -> bool {
        match self {
            Self::Span(span) => (-10..=10).contains(&span.from),
            Self::Many(items) => items.iter().all(Self::is_within_bounds),
            Self::Text(_) => true,
        }
    }
}

#[mcp_tool]
fn run_job(job: Job) -> String {
    let received = json!(job).to_string();
    assert!(job.is_within_bounds(), "the handler got {received}");
    received
}

/// The value that the handler received, if it ran.
fn call_tool(job: &str) -> Option<Value> {
    let members = format!(r#""name":"run_job","arguments":{{"job":{job}}}"#);
    get_result_text(&send_request(&SERVER, "tools/call", &members))
        .map(|received| received.parse().unwrap())
}

/// Whether a non-null member of `sent` is missing from `received`.
fn has_missing_key(sent: &Value, received: &Value) -> bool {
    sent.as_object().into_iter().flatten().any(|(key, sent)| match received.get(key) {
        Some(received) => has_missing_key(sent, received),
        None => !sent.is_null(),
    })
}

libfuzzer_sys::fuzz_target!(|job: &str| {
    if !is_json(job) {
        return;
    }
    let received = call_tool(job);
    if let (Ok(sent), Some(received)) = (job.parse(), &received) {
        assert!(!has_missing_key(&sent, received), "{sent} arrived as {received}");
    }
    // serde accepts more than the schema does, so the value is serialized again to make it valid.
    let Ok(parsed) = serde_json::from_str::<Job>(job) else { return };
    let valid = json!(parsed);
    let is_shallow = !mcp_fn_core::json::exceeds_depth(&valid.to_string(), 100);
    if parsed.is_within_bounds() && is_shallow {
        assert_eq!(call_tool(&valid.to_string()).as_ref(), Some(&valid));
    }
});
