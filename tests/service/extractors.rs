//! `Option<E>` for an extractor.

use mcp_fn::prelude::*;
use mcp_fn::{FromContext, Identity, Revision, RpcError};

use crate::connect;
use crate::support::assert_contains;
use crate::support::interaction::connect_authenticated;

/// An extractor whose result is selected by the state.
struct Tenant(&'static str);

struct Lookup(fn() -> Result<Tenant, ToolError>);

impl FromContext for Tenant {
    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        let Lookup(look_up) = *State::<Lookup>::from_context(ctx).await?;
        look_up()
    }
}

#[mcp_tool]
fn get_tenant(tenant: Option<Tenant>) -> &'static str {
    tenant.map_or("none", |tenant| tenant.0)
}

#[mcp_tool]
fn describe_call(quota: Option<State<u8>>, identity: Option<Identity>) -> String {
    format!("{:?} {}", quota.as_deref(), identity.is_some())
}

#[test]
fn an_optional_extractor_is_none_if_it_rejects_the_request() {
    let lookups = [
        (Lookup(|| Ok(Tenant("acme"))), "acme"),
        (Lookup(|| Err(ToolError::new("No tenant."))), "none"),
        (Lookup(|| Err(RpcError::invalid_params("No tenant.").into())), "none"),
        (Lookup(|| Err(std::fmt::Error.into())), "none"),
    ];
    for (lookup, expected) in lookups {
        let builder = mcp_fn::server!()
            .map_error(|_: &std::fmt::Error| Some(ToolError::new("No tenant.")))
            .state(lookup);
        let mut peer = connect(builder);
        assert_eq!(peer.get_tool("get_tenant")["inputSchema"]["properties"], json!({}));
        assert_eq!(peer.call_text("get_tenant", json!({})), expected);
    }
}

#[test]
fn an_internal_error_of_an_optional_extractor_fails_the_call() {
    let lookup = Lookup(|| Err(std::io::Error::other("the database is down").into()));
    let error = connect(mcp_fn::server!().state(lookup)).call_error("get_tenant", json!({}));
    assert_contains(&error, &["Internal error"]);

    let lookup = Lookup(|| Err(RpcError::internal("The database is down.").into()));
    let params = json!({ "name": "get_tenant" });
    let error = connect(mcp_fn::server!().state(lookup)).request_error("tools/call", params);
    assert_eq!(error["code"], RpcError::INTERNAL_ERROR);
}

#[test]
fn state_and_identity_can_be_optional() {
    assert_eq!(connect(mcp_fn::server!()).call_text("describe_call", json!({})), "None false");
    let server = mcp_fn::server!().state(5_u8).build().unwrap();
    let mut peer = connect_authenticated(&server, Revision::V2026_07_28, "subject");
    assert_eq!(peer.call_text("describe_call", json!({})), "Some(5) true");
}
