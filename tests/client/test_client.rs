//! The synchronous test client. These tests call it inside a runtime, where it must still work.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mcp_fn::client::{Change, Client, Error};
use mcp_fn::testing::{Question, TestClient};
use mcp_fn::{Capability, Identity, Revision, RpcError};
use serde_json::json;

use crate::server::create_builder;
use crate::tests;

tests! {
    async fn the_kit_collects_notifications_on_every_revision() {
        for revision in Revision::ALL {
            let client = TestClient::on(create_builder(), revision);
            client.subscribe("note://today").unwrap();
            client.call::<()>("send_notifications", ()).unwrap();
            assert_eq!((client.progress().len(), client.logs().len()), (3, 2), "on {revision}");
            client.call::<()>("notify_changes", ()).unwrap();
            client.wait_for(Change::Prompts);
            client.wait_for(Change::Updated("note://today".into()));
        }
    }

    async fn the_kit_gives_prepared_answers_in_order() {
        for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
            let client = TestClient::on(create_builder(), revision);
            client.answer(json!({ "name": "Ada", "nights": 1 })).answer(true).answer(true).decline();
            client.reply("Hi").set_roots(["file:///w"]);
            assert_eq!(client.call::<String>("request_all_inputs", ()).unwrap(), "Hi Ada in file:///w");
            assert_eq!(client.call::<String>("wipe", ()).unwrap(), "wiped");
            assert!(matches!(client.call::<String>("wipe", ()), Err(Error::Tool(_))));
            let questions = client.questions();
            assert!(matches!(&questions[5], Question::Form(form) if form.message == "Sure?"));
        }
    }

    async fn the_kit_fails_a_test_that_has_no_answer() {
        let client = TestClient::new(create_builder());
        let panic = catch_unwind(AssertUnwindSafe(|| client.call_tool("wipe", ()))).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("Sure?"));
    }

    async fn the_kit_calls_as_a_chosen_identity() {
        let whoami = |scope| {
            let caller = Identity::new("issuer", "ada").with_scopes([scope]);
            TestClient::with(create_builder(), Client::builder().identity(caller)).call::<String>("whoami", ())
        };
        assert_eq!(whoami("admin").unwrap(), "ada");
        assert_eq!(whoami("guest").unwrap_err().code(), Some(RpcError::INSUFFICIENT_SCOPE));
    }

    async fn the_kit_can_lack_a_capability() {
        let client = TestClient::with(create_builder(), Client::builder().without(Capability::Forms));
        let error = client.call_tool("wipe", ()).unwrap_err();
        assert_eq!(error.code(), Some(RpcError::MISSING_CAPABILITY));
    }
}
