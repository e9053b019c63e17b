//! Messages between replicas, over Redis pub/sub.
//!
//! A payload is `FORMAT SENDER SEQUENCE TOPIC MESSAGE`. A message whose publication is unconfirmed
//! is resent, and receivers deduplicate by its sequence number.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcp_fn_core::backend::Listener;
use mcp_fn_core::util::lock;
use redis::Pipeline;
use tokio::sync::Notify;

const FORMAT: &str = "1";
const MIB: usize = 1024 * 1024;
const MAX_QUEUED_BYTES: usize = 64 * MIB;
const MAX_BATCH_BYTES: usize = MIB;
/// By default Redis disconnects a subscriber whose output buffer reaches twice this size.
const MAX_MESSAGE_BYTES: usize = 16 * MIB;
/// How long a message stays queued while Redis is unavailable.
const MESSAGE_TTL: Duration = Duration::from_secs(60);

pub(crate) struct Outbox {
    sender: String,
    queue: Mutex<Queue>,
    message_queued: Notify,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<QueuedMessage>,
    queued_bytes: usize,
    last_sequence: u64,
    /// The number of dropped messages that have not been logged yet.
    dropped_count: usize,
}

struct QueuedMessage {
    channel: String,
    payload: String,
    queued_at: Instant,
}

impl QueuedMessage {
    fn count_bytes(&self) -> usize {
        size_of::<Self>() + self.channel.len() + self.payload.len()
    }
}

impl Queue {
    fn remove_oldest(&mut self, message_count: usize) {
        self.queued_bytes -= self
            .messages
            .drain(..message_count)
            .map(|queued_message| queued_message.count_bytes())
            .sum::<usize>();
    }

    fn build_batch(&mut self) -> Pipeline {
        let expired_count = self
            .messages
            .partition_point(|queued_message| queued_message.queued_at.elapsed() > MESSAGE_TTL);
        self.remove_oldest(expired_count);
        let dropped_count = std::mem::take(&mut self.dropped_count) + expired_count;
        if dropped_count > 0 {
            tracing::warn!(
                "dropped {dropped_count} messages to other replicas that could not be published"
            );
        }
        let mut batch = Pipeline::new();
        let mut batch_bytes = 0;
        for queued_message in &self.messages {
            batch.publish(&queued_message.channel, &queued_message.payload).ignore();
            batch_bytes += queued_message.count_bytes();
            if batch_bytes >= MAX_BATCH_BYTES {
                break;
            }
        }
        batch
    }
}

impl Outbox {
    pub(crate) fn new(sender: &str) -> Self {
        Self { sender: sender.into(), queue: Mutex::default(), message_queued: Notify::new() }
    }

    pub(crate) fn enqueue_message(&self, channel: String, topic: &str, message: &str) {
        if message.len() > MAX_MESSAGE_BYTES {
            return tracing::warn!(
                "dropped a message of over {MAX_MESSAGE_BYTES} bytes to a replica"
            );
        }
        let mut queue = lock(&self.queue);
        queue.last_sequence += 1;
        let payload = format!("{FORMAT} {} {} {topic} {message}", self.sender, queue.last_sequence);
        let queued_message = QueuedMessage { channel, payload, queued_at: Instant::now() };
        if queue.queued_bytes + queued_message.count_bytes() > MAX_QUEUED_BYTES {
            queue.dropped_count += 1;
            return;
        }
        queue.queued_bytes += queued_message.count_bytes();
        queue.messages.push_back(queued_message);
        self.message_queued.notify_one();
    }

    /// Waits for queued messages, and returns a pipeline that publishes the oldest. They stay
    /// queued until [`Self::remove_oldest`].
    pub(crate) async fn wait_for_batch(&self) -> Pipeline {
        loop {
            let batch = lock(&self.queue).build_batch();
            if !batch.is_empty() {
                return batch;
            }
            self.message_queued.notified().await;
        }
    }

    pub(crate) fn remove_oldest(&self, message_count: usize) {
        lock(&self.queue).remove_oldest(message_count);
    }
}

pub(crate) struct Inbox {
    replica_id: String,
    listeners: Mutex<HashMap<&'static str, Vec<Arc<Listener>>>>,
    /// The sequence number and arrival time of each sender's last message.
    last_received: Mutex<HashMap<String, (u64, Instant)>>,
}

impl Inbox {
    pub(crate) fn new(replica_id: &str) -> Self {
        Self {
            replica_id: replica_id.into(),
            listeners: Mutex::default(),
            last_received: Mutex::default(),
        }
    }

    pub(crate) fn add_listener(&self, topic: &'static str, listener: Listener) {
        lock(&self.listeners).entry(topic).or_default().push(Arc::new(listener));
    }

    pub(crate) fn dispatch_message(&self, payload: &[u8]) {
        let parts: Vec<_> = str::from_utf8(payload).unwrap_or_default().splitn(5, ' ').collect();
        let [FORMAT, sender, sequence, topic, message] = parts[..] else {
            return tracing::warn!("ignored a message that is not in format {FORMAT}");
        };
        if sender != self.replica_id
            && sequence.parse().is_ok_and(|sequence| self.record_sequence(sender, sequence))
        {
            let listeners = lock(&self.listeners).get(topic).cloned();
            for listener in listeners.iter().flatten() {
                listener(message);
            }
        }
    }

    /// Records `sequence` as the last from `sender`. Returns `false` for a duplicate.
    fn record_sequence(&self, sender: &str, sequence: u64) -> bool {
        let mut last_received = lock(&self.last_received);
        match last_received.get(sender) {
            Some(&(last_sequence, _)) if sequence <= last_sequence => return false,
            Some(_) => {}
            None => {
                last_received.retain(|_, (_, received_at)| received_at.elapsed() < 2 * MESSAGE_TTL)
            }
        }
        last_received.insert(sender.into(), (sequence, Instant::now()));
        true
    }
}
