//! Associates a connection with the caller that it serves.

use super::Connection;
use crate::caller::Caller;

impl Connection {
    /// Sets the caller of every request on this connection, and the recipient of its notifications.
    /// A transport calls it once for a session, or for a connection of one identity.
    pub fn set_caller(&self, caller: Caller) {
        self.peer.caller.get_or_init(|| caller);
    }

    /// Cancels every request in flight, and releases what mounts hold for this connection's session.
    pub fn end_session(&self) {
        self.cancel_all();
        if let Some(caller @ Caller::Session(_)) = self.peer.caller.get() {
            for mounted in self.server().list_providers() {
                mounted.provider.handle_session_end(caller);
            }
        }
    }
}
