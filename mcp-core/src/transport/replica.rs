//! Receives the signals of other replicas, and serves the retries that they forward.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use crate::accounting::CallerId;
use crate::backend::{ForwardMessage, Payload, Signal};
use crate::executor::{Job, get_current_runtime};
use crate::identity::Access;
use crate::protocol::Incoming;
use crate::replication::{ForwardChannel, apply_signal};
use crate::server::{MessageSink, OutboundMessage, RequestSource, Server};
use crate::util::lock;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn subscribe_to_replicas(server: &Server) {
    let upgrade = server.downgrade();
    Signal::TOPIC.subscribe(&**server.backend(), move |signal| {
        if let Some(server) = upgrade() {
            receive_signal(server, signal);
        }
    });
}

fn receive_signal(server: Server, signal: Signal) {
    match signal {
        Signal::Forward(
            id,
            ForwardMessage::Resume { from, suspension_id, request, access, accepts_stored_reply },
        ) => {
            let sink = ForwardSink {
                channel: ForwardChannel { server, peer_replica: from, id },
                caller: access.caller_id().unwrap_or_else(CallerId::unique),
                runtime: get_current_runtime(),
                accepts_stored_reply,
            };
            serve_retry(sink, suspension_id, request, access);
        }
        Signal::Forward(id, ForwardMessage::Cancel) => {
            let peer = lock(&server.forwards().received).remove(&id);
            if let Some(peer) = peer {
                peer.cancel_all();
            }
        }
        other => apply_signal(&server, other),
    }
}

fn serve_retry(sink: ForwardSink, suspension_id: u64, request: Payload, access: Access) {
    let channel = sink.channel.clone();
    let connection = channel.server.connect_in(sink.runtime.clone());
    let peer = Arc::clone(&connection.peer);
    lock(&channel.server.forwards().received).insert(channel.id.clone(), Arc::clone(&peer));
    peer.runtime().spawn(send_heartbeats(channel.clone()));
    let source = RequestSource {
        suspension_id: Some(suspension_id),
        is_dependent: true,
        ..RequestSource::new(Arc::new(sink), access)
    };
    let resume = async move {
        let Some(request) = request.into_text(&**channel.server.backend()).await else {
            return finish_retry(&channel, None);
        };
        let job = connection.receive(Incoming::parse(request.into(), usize::MAX), &source);
        // A cancellation may have arrived before the call was listed as in flight.
        if !is_in_flight(&channel) {
            connection.cancel_all();
        }
        if let Some(job) = job {
            job.spawn();
        }
    };
    Job::new(peer.in_runtime(resume)).spawn();
}

fn is_in_flight(channel: &ForwardChannel) -> bool {
    lock(&channel.server.forwards().received).contains_key(&channel.id)
}

async fn send_heartbeats(channel: ForwardChannel) {
    while is_in_flight(&channel) {
        channel.send_message(ForwardMessage::Heartbeat);
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
    }
}

/// Sends `reply`, if there is one, and ends the heartbeats.
fn finish_retry(channel: &ForwardChannel, reply: Option<Payload>) {
    if let Some(reply) = reply {
        channel.send_message(ForwardMessage::Reply(reply));
    }
    lock(&channel.server.forwards().received).remove(&channel.id);
}

/// Sends the messages of a resumed handler to the replica that has its client.
struct ForwardSink {
    channel: ForwardChannel,
    caller: CallerId,
    runtime: Handle,
    accepts_stored_reply: bool,
}

impl ForwardSink {
    fn send_reply(&self, json: String) {
        if !(self.accepts_stored_reply && Payload::needs_store(&json)) {
            return finish_retry(&self.channel, Some(Payload::Inline(json)));
        }
        let channel = self.channel.clone();
        let charge = channel.server.output_budget().charge_over_limit(self.caller, json.len());
        self.runtime.spawn(async move {
            let reply = Payload::from_text(&**channel.server.backend(), json).await;
            drop(charge);
            finish_retry(&channel, Some(reply));
        });
    }
}

impl MessageSink for ForwardSink {
    fn send(&self, message: OutboundMessage) {
        let to_text = |json: Vec<u8>| String::from_utf8(json).unwrap_or_default();
        match message {
            OutboundMessage::ServerInitiated(json) => {
                self.channel.send_message(ForwardMessage::Notification(to_text(json)));
            }
            OutboundMessage::Reply { json, .. } => self.send_reply(to_text(json)),
            OutboundMessage::Cancelled => finish_retry(&self.channel, None),
        }
    }
}
