//! `Peer::drain_unread`, on which every assertion that nothing more is sent depends.

use std::time::Duration;

use mcp_fn::Revision;
use mcp_fn::prelude::*;

use crate::support::Peer;

#[mcp_tool]
async fn reply_late() {
    tokio::time::sleep(Duration::from_millis(500)).await;
}

#[test]
fn draining_returns_a_message_that_a_round_trip_would_overtake() {
    let mut peer = Peer::new(&mcp_fn::server!().build().unwrap(), Revision::LATEST);
    let request_id = peer.start_call("reply_late", "{}");
    let messages = peer.drain_unread();
    assert_eq!(messages.len(), 1, "{messages:?}");
    assert_eq!(messages[0]["id"], request_id);
}
