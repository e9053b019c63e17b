//! `state_with`, `shared_state`, and the error for a missing state.

use std::error::Error;
use std::sync::{Arc, Mutex};

use mcp_fn::prelude::*;
use mcp_fn::testing::TestClient;
use mcp_fn::{ServerBuilder, module};

use crate::harness::tests;
use crate::support::assert_contains;
use crate::{block_on, create_builder, create_empty_builder};

trait Greeter: Send + Sync {
    fn greet(&self) -> &'static str;
}

struct Greeting(&'static str);

impl Greeter for Greeting {
    fn greet(&self) -> &'static str {
        self.0
    }
}

mod concrete {
    use super::*;

    #[mcp_tool]
    fn greet(greeting: State<Greeting>) -> &'static str {
        greeting.greet()
    }
}

mod dynamic {
    use super::*;

    #[mcp_tool]
    pub(super) async fn greet(greeter: State<dyn Greeter>) -> &'static str {
        greeter.greet()
    }
}

mod other {
    pub struct Greeting;
}

fn create_concrete_builder() -> ServerBuilder {
    create_empty_builder().mount(module!(self::concrete))
}

fn get_build_error(builder: ServerBuilder) -> String {
    builder.build().unwrap_err().to_string()
}

fn get_start_error(builder: ServerBuilder) -> String {
    block_on(builder.build().unwrap().start()).unwrap_err().to_string()
}

tests! {
    fn a_trait_object_is_shared_with_the_application() {
        let greeter: Arc<dyn Greeter> = Arc::new(Greeting("hello"));
        let builder = create_empty_builder().mount(module!(self::dynamic));
        let client = TestClient::new(builder.shared_state(Arc::clone(&greeter)));
        assert_eq!(client.call_tool("greet", ()).unwrap().text(), "hello");
        assert!(Arc::ptr_eq(&client.server().state().unwrap().0, &greeter));
        assert_eq!(block_on(dynamic::greet(State(Arc::new(Greeting("direct"))))), "direct");
    }

    fn each_mount_gets_the_value_of_its_own_initializer_or_else_the_outer_one() {
        let initialize = |text| async move || Ok::<_, ToolError>(Greeting(text));
        let builder = create_empty_builder()
            .state_with(initialize("outer"))
            .mount_as("own", create_concrete_builder().state_with(initialize("inner")))
            .mount_as("inherited", create_concrete_builder());
        let client = TestClient::new(builder);
        assert_eq!(client.call_tool("own_greet", ()).unwrap().text(), "inner");
        assert_eq!(client.call_tool("inherited_greet", ()).unwrap().text(), "outer");
    }

    fn an_initializer_fails_with_any_error_and_its_sources() {
        let with_context = async || Err::<u8, _>(anyhow::anyhow!("refused").context("cannot connect"));
        let boxed = async || Err::<u8, Box<dyn Error>>("cannot connect: refused".into());
        let text = async || Err::<u8, _>("cannot connect: refused");
        let repeating = async || Err::<u8, _>(anyhow::anyhow!("refused").context("cannot connect: refused"));
        for builder in [
            create_builder().state_with(repeating),
            create_builder().state_with(with_context),
            create_builder().state_with(boxed),
            create_builder().state_with(text),
        ] {
            let error = get_start_error(builder);
            assert_contains(&error, &["`State<u8>`", "state.rs:"]);
            assert!(error.ends_with(") failed: cannot connect: refused"), "{error}");
        }
    }

    fn two_states_of_one_type_are_rejected_whichever_method_adds_them() {
        let builder = create_builder().shared_state(Arc::new(1_u8)).state_with(async || "2".parse::<u8>());
        assert_contains(&get_build_error(builder), &["two values of type `u8`"]);
    }

    fn a_missing_state_names_the_nearest_registered_type() {
        let builder = || create_concrete_builder().state(1_u8);
        let error = get_build_error(builder().state(Arc::new(Greeting(""))));
        assert_contains(&error, &["Arc<lifecycle::state::Greeting>>`", "`.shared_state(…)`"]);
        let error = get_build_error(builder().state(Mutex::new(Greeting(""))));
        assert_contains(&error, &["The nearest registered type is `std::", "Mutex<lifecycle::state::Greeting>`"]);
        let error = get_build_error(builder().state(other::Greeting));
        assert_contains(&error, &["The nearest registered type is `lifecycle::state::other::Greeting`"]);
        assert_contains(&get_build_error(builder().state(true)), &["The registered types are `bool`, `u8`"]);
        let error = get_build_error(create_empty_builder().mount(module!(self::dynamic)).state(Greeting("")));
        assert_contains(&error, &["`.shared_state::<dyn lifecycle::state::Greeter>(…)`", "state::Greeting`"]);
    }
}
