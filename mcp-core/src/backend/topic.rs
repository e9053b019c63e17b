//! Typed messages between replicas.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Backend;

/// A topic whose messages are `M` in JSON. Its name ends with the version of that format.
#[doc(hidden)]
#[derive(Debug)]
pub struct Topic<M> {
    name: &'static str,
    message_type: PhantomData<fn(M) -> M>,
}

impl<M: Serialize + DeserializeOwned + 'static> Topic<M> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, message_type: PhantomData }
    }

    /// Sends `message` to one other replica or, with `None`, to all others.
    pub fn publish(&self, backend: &dyn Backend, replica: Option<&str>, message: &M) {
        let json = serde_json::to_string(message).expect("a topic's messages serialize");
        backend.publish(replica, self.name, json);
    }

    /// Passes each message from another replica to `receive`, which must not block.
    pub fn subscribe(&self, backend: &dyn Backend, receive: impl Fn(M) + Send + Sync + 'static) {
        let listener = move |json: &str| match serde_json::from_str(json) {
            Ok(message) => receive(message),
            Err(_) => tracing::warn!("ignored a message from a replica of another version"),
        };
        backend.listen(self.name, Box::new(listener));
    }
}
