//! Methods under `#[mcp_service]`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mcp_fn::prelude::*;
use mcp_fn::{Revision, ServerBuilder, mcp_tool as renamed_tool};

use crate::support::interaction::{Interaction, accept_confirmation, connect_client};
use crate::support::{Peer, assert_contains};
use crate::{connect, get_build_error};

#[derive(Default)]
struct Tracker {
    titles: Vec<String>,
    view_count: AtomicU64,
}

#[mcp_service]
impl Tracker {
    #![allow(clippy::needless_arbitrary_self_type, reason = "each spelling is tested")]

    const DEFAULT_STEP: u64 = 5;

    fn new() -> Self {
        Self { titles: vec!["Crash".into(), "Typo".into()], ..Self::default() }
    }

    /// Records views.
    #[mcp_tool(idempotent = false)]
    pub(crate) fn add_views(
        &self,
        /// How many.
        #[arg(default = Self::DEFAULT_STEP)]
        step: u64,
    ) -> u64 {
        self.view_count.fetch_add(step, Ordering::Relaxed) + step
    }

    #[mcp_tool]
    #[mcp_tool(name = "read_title")]
    #[mcp_prompt]
    #[mcp_resource(uri = "issue://{index}")]
    fn get_title(&self, #[arg(max = 1)] index: usize) -> &str {
        &self.titles[index]
    }

    #[mcp_tool]
    async fn find_titles<'a>(&'a self, prefix: &str) -> Result<Vec<&'a String>, ToolError> {
        tokio::task::yield_now().await;
        Ok(self.titles.iter().filter(|title| title.starts_with(prefix)).collect())
    }

    #[mcp_tool]
    async fn count_spawned(self: Arc<Self>) -> usize {
        tokio::spawn(async move { self.titles.len() }).await.unwrap()
    }

    #[mcp_tool]
    fn count_shared(self: &Arc<Self>, other: State<Self>) -> usize {
        assert!(Arc::ptr_eq(self, &other.0));
        self.titles.len()
    }

    #[mcp_fn::mcp_tool]
    fn count_qualified(self: &Self) -> usize {
        self.titles.len()
    }

    #[renamed_tool]
    fn count_renamed(&self, _: Context) -> usize {
        self.titles.len()
    }

    #[mcp_tool]
    fn count_associated(tracker: State<Self>) -> usize {
        tracker.titles.len()
    }

    #[cfg(not(test))]
    #[mcp_tool]
    fn count_configured(&self, missing: NoSuchType) {}

    #[mcp_tool]
    #[cfg(test)]
    fn count_configured(&self, #[cfg(not(test))] missing: NoSuchType) -> usize {
        self.titles.len()
    }

    #[cfg_attr(test, mcp_tool)]
    fn count_enabled(&self) -> usize {
        self.titles.len()
    }

    #[cfg_attr(not(test), mcp_tool)]
    fn get_disabled(&self, #[arg(min = 1)] value: u8) -> u8 {
        value
    }

    #[mcp_tool]
    fn r#match(&self, index: usize, #[ask("Show issue {index}?")] _sure: Confirm) -> &str {
        &self.titles[index]
    }
}

macro_rules! declare_counter {
    ($service:ty, $(#[$attribute:meta])* $visibility:vis $name:ident, $member:item) => {
        #[mcp_service]
        impl $service {
            $(#[$attribute])*
            $visibility fn $name(&self) -> usize {
                self.titles.len()
            }

            $member
        }
    };
}

declare_counter!(
    Tracker,
    #[mcp_tool]
    pub count_generated,
    #[mcp_tool]
    fn count_fragment(&self) -> usize {
        self.titles.len()
    }
);

fn create_builder() -> ServerBuilder {
    mcp_fn::server!().state(Tracker::new())
}

#[test]
fn a_method_receives_the_servers_state_and_stays_callable() {
    let server = create_builder().build().unwrap();
    let mut peer = Peer::new(&server, Revision::V2026_07_28);
    assert_eq!(peer.call_text("add_views", json!({})), "5");
    assert_eq!(peer.call_text("add_views", json!({ "step": 2 })), "7");
    assert_eq!(server.state::<Tracker>().unwrap().add_views(1), 8);

    let tool = peer.get_tool("add_views");
    assert_eq!(tool["description"], "Records views.");
    let step = json!({ "type": "integer", "minimum": 0, "default": 5, "description": "How many." });
    assert_eq!(tool["inputSchema"]["properties"], json!({ "step": step }));
}

#[test]
fn one_method_can_be_tools_a_prompt_and_a_resource() {
    let mut peer = connect(create_builder());
    assert_eq!(peer.call_text("get_title", json!({ "index": 0 })), "Crash");
    assert_contains(&peer.call_error("read_title", json!({ "index": 2 })), &["0 to 1"]);
    let params = json!({ "name": "get_title", "arguments": { "index": "1" } });
    let prompt = peer.request_result("prompts/get", params);
    assert_eq!(prompt["messages"][0]["content"]["text"], "Typo");
    let resource = peer.request_result("resources/read", json!({ "uri": "issue://1" }));
    assert_eq!(resource["contents"][0]["text"], "Typo");
}

#[test]
fn an_async_result_can_borrow_from_self() {
    let result = connect(create_builder()).call("find_titles", json!({ "prefix": "T" }));
    assert_eq!(result["structuredContent"], json!({ "result": ["Typo"] }));
}

#[test]
fn each_form_of_receiver_and_attribute_is_served() {
    let mut peer = connect(create_builder());
    let forms = "spawned shared qualified renamed associated configured enabled generated fragment";
    for form in forms.split(' ') {
        assert_eq!(peer.call_text(&format!("count_{form}"), json!({})), "2", "{form}");
    }
}

#[test]
fn a_method_whose_attribute_is_disabled_is_not_served() {
    let tools = create_builder().build().unwrap().tools();
    assert!(tools.iter().all(|tool| tool.name != "get_disabled"));
    assert_eq!(Tracker::new().get_disabled(0), 0);
}

#[test]
fn a_method_can_have_an_ask_parameter() {
    let peer = connect_client(&create_builder().build().unwrap(), Revision::V2026_07_28);
    let mut call = Interaction::call(peer, "match", json!({ "index": 1 }));
    assert_eq!(call.receive_input_request()["params"]["message"], "Show issue 1?");
    call.send_input_response(accept_confirmation());
    assert_eq!(call.receive_text(), "Typo");
}

#[test]
fn a_service_can_come_from_an_initializer() {
    let builder = mcp_fn::server!().state_with(async || Ok::<_, ToolError>(Tracker::new()));
    assert_eq!(connect(builder).call_text("get_title", json!({ "index": 1 })), "Typo");
}

#[test]
fn a_missing_service_is_a_startup_error_that_names_the_method() {
    let error = get_build_error(mcp_fn::server!());
    assert_contains(&error, &["fn Tracker::", "methods.rs:", "methods::Tracker>"]);
}

mod without_receiver {
    use super::*;

    enum Math {}

    #[mcp_service]
    impl Math {
        #[mcp_tool]
        const fn double(value: u8) -> u16 {
            value as u16 * 2
        }
    }

    #[mcp_type]
    struct Point {
        x: i32,
    }

    #[mcp_service]
    impl Point {
        #[mcp_tool]
        fn mirror(point: &Self) -> Self {
            Self { x: -point.x }
        }

        #[mcp_tool(output_schema = false)]
        fn get_origin() -> Self {
            Self { x: 0 }
        }

        #[mcp_tool(output_schema = false)]
        fn list_points() -> Vec<Self> {
            vec![Self { x: 0 }]
        }
    }

    #[test]
    fn an_associated_function_needs_no_state() {
        let mut peer = connect(mcp_fn::server!());
        assert_eq!(peer.call_text("double", json!({ "value": 200 })), "400");
        let result = peer.call("mirror", json!({ "point": { "x": 3 } }));
        assert_eq!(result["structuredContent"], json!({ "x": -3 }));
    }

    #[test]
    fn a_tool_without_an_output_schema_keeps_its_structured_result() {
        let mut peer = connect(mcp_fn::server!());
        assert!(peer.get_tool("mirror")["outputSchema"].is_object());
        assert!(peer.get_tool("get_origin").get("outputSchema").is_none());
        assert_eq!(peer.call("get_origin", json!({}))["structuredContent"], json!({ "x": 0 }));
        let points = peer.call("list_points", json!({}));
        assert_eq!(points["structuredContent"], json!({ "result": [{ "x": 0 }] }));
    }
}

mod trait_object {
    use super::*;

    trait Clock: Send + Sync {
        fn get_hour(&self) -> u8;
    }

    impl Clock for u8 {
        fn get_hour(&self) -> u8 {
            *self
        }
    }

    #[mcp_service]
    impl dyn Clock {
        #[mcp_tool]
        async fn read_hour(&self) -> u8 {
            self.get_hour()
        }
    }

    #[test]
    fn a_trait_object_can_be_a_service() {
        let mut peer = connect(mcp_fn::server!().shared_state::<dyn Clock>(Arc::new(9_u8)));
        assert_eq!(peer.call_text("read_hour", json!({})), "9");
    }
}

mod same_method_name {
    use super::*;

    struct Store<T>(T);

    mod numbers {
        use super::*;

        #[mcp_service]
        impl Store<u8> {
            #[mcp_tool]
            fn get(&self) -> u8 {
                self.0
            }
        }
    }

    mod flags {
        use super::*;

        #[mcp_service]
        impl Store<bool> {
            #[mcp_tool]
            fn get(&self) -> bool {
                self.0
            }
        }
    }

    #[test]
    fn two_services_with_one_tool_name_are_a_startup_error_that_names_both() {
        let error =
            get_build_error(mcp_fn::server!(numbers, flags).state(Store(7_u8)).state(Store(true)));
        assert_contains(&error.replace(' ', ""), &["Store<u8>::get", "Store<bool>::get"]);
    }

    #[test]
    fn a_prefix_separates_them() {
        let builder = mcp_fn::server!().state(Store(7_u8)).state(Store(true));
        let mut peer = connect(
            builder
                .mount_as("number", mcp_fn::module!(numbers))
                .mount_as("flag", mcp_fn::module!(flags)),
        );
        assert_eq!(peer.call_text("number_get", json!({})), "7");
        assert_eq!(peer.call_text("flag_get", json!({})), "true");
    }
}
