//! Options that name other functions of a service.

use std::sync::{Arc, Mutex};

use mcp_fn::prelude::*;
use mcp_fn::{Completion, Next, Reply, ResourceInfo, Revision, RpcError};

use crate::support::interaction::collect_field;
use crate::support::{Peer, assert_contains};
use crate::{connect, get_build_error};

struct Wiki {
    pages: Vec<String>,
    audit_log: Mutex<Vec<String>>,
}

#[mcp_service]
impl Wiki {
    #[mcp_resource(uri = "wiki://{page}", list = Self::list_pages)]
    fn read_page(&self, #[arg(complete = Self::complete_page)] page: String) -> String {
        page
    }

    #[mcp_prompt]
    fn translate(
        #[arg(complete = Wiki::complete_shared)] page: &str,
        #[arg(complete = Self::complete_language)] language: &str,
    ) -> String {
        format!("{page} in {language}")
    }

    #[mcp_tool(middleware = [Self::record_call, Self::pass_through])]
    fn count_pages(&self) -> usize {
        self.pages.len()
    }

    fn list_pages(&self, _: Context) -> Vec<ResourceInfo> {
        self.pages.iter().map(|page| ResourceInfo::new(format!("wiki://{page}"), page)).collect()
    }

    pub async fn complete_page(&self, completion: Completion) -> Result<Vec<String>, ToolError> {
        tokio::task::yield_now().await;
        Ok(completion.matching(&self.pages))
    }

    fn complete_shared(self: Arc<Self>, completion: Completion) -> Vec<String> {
        completion.matching(&self.pages)
    }

    fn complete_language(completion: Completion) -> Vec<String> {
        completion.matching(["dutch", "french"])
    }

    async fn record_call(&self, ctx: Context, next: Next) -> Result<Reply, RpcError> {
        self.audit_log.lock().unwrap().push(ctx.target().unwrap().into());
        next.run().await
    }

    async fn pass_through(_: Context, next: Next) -> Result<Reply, RpcError> {
        next.run().await
    }
}

fn create_wiki() -> Wiki {
    Wiki { pages: vec!["home".into(), "faq".into()], audit_log: Mutex::default() }
}

#[test]
fn a_completer_can_be_a_method_or_an_associated_function() {
    // The service is the mounted server's state, which the outer server lacks.
    let wiki = mcp_fn::server!().state(create_wiki());
    let mut peer = connect(mcp_fn::ServerBuilder::new("outer", "1").mount(wiki));
    let resource = json!({ "type": "ref/resource", "uri": "wiki://{page}" });
    let prompt = json!({ "type": "ref/prompt", "name": "translate" });
    for (reference, name, expected) in
        [(&resource, "page", "faq"), (&prompt, "page", "faq"), (&prompt, "language", "french")]
    {
        let params = json!({ "ref": reference, "argument": { "name": name, "value": "f" } });
        let result = peer.request_result("completion/complete", params);
        assert_eq!(result["completion"]["values"], json!([expected]));
    }
}

#[test]
fn a_method_can_list_resources() {
    let wiki = mcp_fn::server!().state(create_wiki());
    let mut peer = connect(mcp_fn::ServerBuilder::new("outer", "1").mount(wiki));
    let result = peer.request_result("resources/list", json!({}));
    assert_eq!(collect_field(&result["resources"], "uri"), ["wiki://faq", "wiki://home"]);
}

#[test]
fn a_method_can_be_middleware() {
    let server = mcp_fn::server!().state(create_wiki()).build().unwrap();
    let mut peer = Peer::new(&server, Revision::V2025_11_25);
    assert_eq!(peer.call_text("count_pages", json!({})), "2");
    assert_eq!(*server.state::<Wiki>().unwrap().audit_log.lock().unwrap(), ["count_pages"]);
}

mod callback_only {
    use super::*;

    struct Names(Vec<String>);

    #[mcp_service]
    impl Names {
        #[mcp_prompt]
        async fn greet(#[arg(complete = Self::complete_name)] name: String) -> String {
            name
        }

        fn complete_name(&self, completion: Completion) -> Vec<String> {
            completion.matching(&self.0)
        }
    }

    #[test]
    fn the_state_of_a_callback_is_required_at_startup() {
        assert_contains(&get_build_error(mcp_fn::server!()), &["greet", "Names>"]);
        assert!(mcp_fn::server!().state(Names(Vec::new())).build().is_ok());
    }
}
