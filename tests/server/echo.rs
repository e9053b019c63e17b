//! A generic tool that returns its argument.

use std::fmt::{Debug, Display};

use mcp_fn::prelude::*;
use mcp_fn::{Item, Json, Revision, ServerBuilder};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::{Peer, assert_contains};

/// Declares types with the user's own derives in place of `#[mcp_type]`.
macro_rules! derived {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(Clone, Debug, PartialEq)]
        $item
    )*};
}
pub(crate) use derived;

pub trait EchoValue: Serialize + DeserializeOwned + JsonSchema + Debug + PartialEq + Send {}
impl<T: Serialize + DeserializeOwned + JsonSchema + Debug + PartialEq + Send> EchoValue for T {}

#[mcp_type]
struct Wrapper<T> {
    v: T,
}

/// A client of a tool whose one argument and one result field, `v`, is a `T`.
pub struct Echo<T> {
    pub peer: Peer,
    pub tool: Value,
    value_type: std::marker::PhantomData<T>,
}

pub fn create_echo<T: EchoValue + 'static>() -> Echo<T> {
    let item = Item::tool("echo", |wrapper: Wrapper<T>, _| async { Ok(Json(wrapper)) });
    let server = ServerBuilder::new("echo", "1").item(item).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    let tool = peer.get_tool("echo");
    assert_portable(&tool["inputSchema"]);
    assert_portable(&tool["outputSchema"]);
    Echo { peer, tool, value_type: std::marker::PhantomData }
}

impl<T: EchoValue + 'static> Echo<T> {
    pub fn get_input_schema(&self) -> Value {
        self.tool["inputSchema"]["properties"]["v"].clone()
    }

    pub fn get_output_schema(&self) -> Value {
        self.tool["outputSchema"]["properties"]["v"].clone()
    }

    /// Sends the JSON text `json`, and returns the value that the handler received.
    #[track_caller]
    pub fn send_value(&mut self, json: impl Display) -> T {
        let text = self.peer.call_text("echo", format!(r#"{{"v":{json}}}"#));
        <Wrapper<T> as mcp_fn::Argument>::parse(&text).unwrap().v
    }

    /// Asserts that `json` is rejected with an error that contains each of `substrings`.
    #[track_caller]
    pub fn assert_rejects(&mut self, json: impl Display, substrings: &[&str]) {
        let text = self.peer.call_error("echo", format!(r#"{{"v":{json}}}"#));
        assert_contains(&text, &["Invalid arguments"]);
        assert_contains(&text, substrings);
    }
}

/// Asserts that a tool's schema is valid, and uses no keyword that a known host rejects.
#[track_caller]
pub fn assert_portable(root: &Value) {
    jsonschema::draft202012::meta::validate(root).unwrap();
    jsonschema::draft7::meta::validate(root).unwrap();
    assert_eq!(root["type"], "object", "{root}");
    assert!(root.get("anyOf").or(root.get("title")).is_none(), "{root}");
    let mut schemas = vec![root];
    while let Some(schema) = schemas.pop() {
        assert!(schema["type"].is_string() || schema["anyOf"].is_array(), "{schema} in {root}");
        assert!(schema["type"] == "string" || schema.get("format").is_none(), "{schema}");
        for (keyword, value) in schema.as_object().unwrap() {
            match &**keyword {
                "properties" => schemas.extend(value.as_object().unwrap().values()),
                "anyOf" => schemas.extend(value.as_array().unwrap()),
                "items" | "additionalProperties" => schemas.push(value),
                "type" | "required" | "enum" | "format" | "pattern" | "uniqueItems" => {}
                "description" | "title" | "default" | "examples" | "multipleOf" => {}
                bound
                    if ["min", "max", "exclusive"]
                        .iter()
                        .any(|prefix| bound.starts_with(prefix)) => {}
                _ => panic!("`{keyword}` in {root}"),
            }
        }
    }
}
