//! `map_error`, and a `ToolError` inside another error.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use anyhow::Context as _;
use mcp_fn::prelude::*;
use mcp_fn::{Completion, FromContext, ResourceInfo, Revision, RpcError, ServerBuilder, module};

use crate::create_empty_builder;
use crate::harness::tests;
use crate::support::{Peer, assert_contains, read_log};

#[derive(Debug)]
enum AppError {
    NotFound,
    Internal,
}

impl fmt::Display for AppError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "app error {self:?}")
    }
}

impl Error for AppError {}

/// An error with a source, as `#[from]` declares.
#[derive(Debug)]
struct Wrapper<E>(E);

impl<E> fmt::Display for Wrapper<E> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("wrapper")
    }
}

impl<E: Error + 'static> Error for Wrapper<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

const MAPPED_TEXT: &str = "Not found.";

fn map_app_error(error: &AppError) -> Option<ToolError> {
    matches!(error, AppError::NotFound).then(|| ToolError::new(MAPPED_TEXT))
}

/// Each tool fails with `AppError::NotFound`, in another form.
mod failing {
    use super::*;

    #[mcp_tool]
    fn direct() -> Result<(), AppError> {
        Err(AppError::NotFound)
    }

    #[mcp_tool]
    async fn converted_on_another_thread() -> Result<(), ToolError> {
        tokio::task::spawn_blocking(|| Err(AppError::NotFound.into())).await?
    }

    #[mcp_tool]
    fn anyhow_root() -> anyhow::Result<()> {
        Ok(direct()?)
    }

    #[mcp_tool]
    fn anyhow_below_context() -> anyhow::Result<()> {
        direct().map_err(Wrapper).context("inner").context("outer")
    }

    #[mcp_tool]
    fn anyhow_as_context() -> anyhow::Result<()> {
        Err(fmt::Error).context(AppError::NotFound).context("outer")
    }

    #[mcp_tool]
    fn boxed() -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(direct()?)
    }

    #[mcp_tool]
    fn anyhow_from_a_box() -> anyhow::Result<()> {
        boxed().map_err(anyhow::Error::from_boxed).context("outer")
    }

    #[mcp_tool]
    async fn boxed_without_send() -> Result<(), Box<dyn Error>> {
        tokio::task::yield_now().await;
        Ok(direct().map_err(Wrapper)?)
    }

    #[mcp_tool]
    fn source_in_a_box() -> Result<(), Wrapper<Box<AppError>>> {
        direct().map_err(|error| Wrapper(Box::new(error)))
    }

    #[mcp_tool]
    fn source_in_an_arc() -> Result<(), Wrapper<Arc<AppError>>> {
        direct().map_err(|error| Wrapper(Arc::new(error)))
    }

    #[mcp_tool]
    fn io_payload() -> io::Result<()> {
        direct().map_err(io::Error::other)
    }

    #[mcp_tool]
    fn through_tool_error_and_anyhow() -> anyhow::Result<()> {
        Ok(direct().map_err(ToolError::from)?)
    }

    struct Tenant;

    impl FromContext for Tenant {
        async fn from_context(_: &Context) -> Result<Self, ToolError> {
            Err(AppError::NotFound.into())
        }
    }

    #[mcp_tool]
    fn extractor(_tenant: Tenant) {}

    #[mcp_resource(uri = "issue://{id}", list = list_issues)]
    fn issue(#[arg(complete = complete_id)] id: u64) -> Result<String, AppError> {
        direct().map(|()| id.to_string())
    }

    fn list_issues(_: Context) -> anyhow::Result<Vec<ResourceInfo>> {
        Err(AppError::NotFound.into())
    }

    fn complete_id(_: Completion) -> Result<Vec<String>, AppError> {
        Err(AppError::NotFound)
    }

    #[mcp_prompt]
    fn triage() -> Result<String, AppError> {
        Err(AppError::NotFound)
    }
}

mod carrying {
    use super::*;

    fn fail(kind: &str) -> Result<(), ToolError> {
        Err(match kind {
            "exposed" => ToolError::new("Try another id."),
            "protocol" => RpcError::new(4001, "Over quota.").into(),
            _ => AppError::Internal.into(),
        })
    }

    #[mcp_tool]
    fn in_anyhow(kind: &str) -> anyhow::Result<()> {
        let convert = || anyhow::Ok(fail(kind)?);
        convert().context("secret context")
    }

    #[mcp_tool]
    fn in_bail(kind: &str) -> anyhow::Result<()> {
        anyhow::bail!(fail(kind).unwrap_err())
    }

    #[mcp_tool]
    fn as_context(kind: &str) -> anyhow::Result<()> {
        Err(fmt::Error).context(fail(kind).unwrap_err())
    }

    #[mcp_tool]
    fn in_boxed_anyhow(kind: &str) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(in_bail(kind)?)
    }

    #[mcp_tool]
    fn in_box(kind: &str) -> Result<(), Box<dyn Error>> {
        Ok(fail(kind)?)
    }
}

fn create_failing_builder() -> ServerBuilder {
    create_empty_builder().mount(module!(self::failing))
}

fn connect_peer(builder: ServerBuilder) -> Peer {
    Peer::new(&builder.build().unwrap(), Revision::LATEST)
}

fn list_tool_names(peer: &mut Peer) -> Vec<String> {
    let tools = peer.request_result("tools/list", json!({}))["tools"].take();
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

tests! {
    fn map_error_finds_its_type_in_every_form_and_without_it_each_is_masked() {
        let mut peer = connect_peer(create_failing_builder().map_error(map_app_error));
        let mut unmapped_peer = connect_peer(create_failing_builder());
        let names = list_tool_names(&mut peer);
        assert_eq!(names.len(), 13);
        for name in names {
            assert_eq!(peer.call_error(&name, "{}"), MAPPED_TEXT, "{name}");
            assert_contains(&unmapped_peer.call_error(&name, "{}"), &["Internal error"]);
        }
    }

    fn map_error_applies_to_resources_prompts_completers_and_listers() {
        let mut peer = connect_peer(create_failing_builder().map_error(map_app_error));
        let reference = json!({ "type": "ref/resource", "uri": "issue://{id}" });
        for (method, params) in [
            ("resources/read", json!({ "uri": "issue://1" })),
            ("resources/list", json!({})),
            ("prompts/get", json!({ "name": "triage" })),
            ("completion/complete", json!({ "ref": reference, "argument": { "name": "id", "value": "" } })),
        ] {
            assert_eq!(peer.request_error(method, params)["message"], MAPPED_TEXT, "{method}");
        }
    }

    fn map_error_can_return_a_protocol_error() {
        let mapper = |_: &AppError| Some(RpcError::new(4004, "Gone.").into());
        let mut peer = connect_peer(create_failing_builder().map_error(mapper));
        assert_eq!(peer.request_error("tools/call", json!({ "name": "direct" }))["code"], 4004);
    }

    fn a_mounted_closure_is_tried_first_and_only_for_its_own_items() {
        let mount_tool = |builder: ServerBuilder| {
            builder.item(mcp_fn::Item::tool("fail", async |(), _| Err::<(), _>(AppError::NotFound.into())))
        };
        let builder = mount_tool(create_empty_builder())
            .map_error(|_: &AppError| Some(ToolError::new("outer")))
            .mount_as("own", mount_tool(create_empty_builder().map_error(map_app_error)))
            .mount_as("declined", mount_tool(create_empty_builder().map_error(|_: &AppError| None)));
        let mut peer = connect_peer(builder);
        let texts = ["fail", "own_fail", "declined_fail"].map(|name| peer.call_error(name, "{}"));
        assert_eq!(texts, ["outer", MAPPED_TEXT, "outer"]);
    }

    fn a_panic_in_a_closure_is_masked() {
        let mut peer = connect_peer(create_failing_builder().map_error(|_: &AppError| panic!("secret")));
        for name in ["direct", "boxed_without_send"] {
            let reply = peer.request("tools/call", json!({ "name": name })).to_string();
            assert!(reply.contains("Internal error") && !reply.contains("secret"), "{reply}");
        }
    }

    fn a_tool_error_keeps_its_meaning_inside_another_error() {
        read_log();
        let builder = create_empty_builder().mount(module!(self::carrying));
        let mut peer = connect_peer(builder.map_error(map_app_error));
        for name in ["in_anyhow", "in_bail", "as_context", "in_boxed_anyhow", "in_box"] {
            assert_eq!(peer.call_error(name, json!({ "kind": "exposed" })), "Try another id.", "{name}");
            let params = json!({ "name": name, "arguments": { "kind": "protocol" } });
            assert_eq!(peer.request_error("tools/call", params)["code"], 4001, "{name}");
            let masked = peer.call_error(name, json!({ "kind": "masked" }));
            assert!(masked.starts_with("Internal error") && !masked.contains("app error"), "{masked}");
        }
        assert_contains(&read_log(), &["secret context: app error Internal"]);
    }
}
