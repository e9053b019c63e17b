//! The authority of a nested call, which is that of the call whose handler makes it.

use std::any::Any;
use std::sync::{Arc, Weak};

use super::{Call, RequestSource, Server};
use crate::accounting::CallerId;
use crate::identity::Access;
use crate::protocol::RpcError;

/// The maximum depth of nested calls, which stops unbounded recursion.
const MAX_NESTING_DEPTH: usize = 64;
/// The `_meta` entries that propagate a trace.
const TRACE_KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

/// The authority that the handle from `Context::server` inherits. It can outlive the call.
pub(crate) struct Delegation {
    parent: Weak<Call>,
    access: Access,
    caller: CallerId,
    details: Option<Arc<dyn Any + Send + Sync>>,
    depth: usize,
}

impl Server {
    pub(crate) fn delegate_to(&self, call: &Arc<Call>) -> Self {
        let delegation = Delegation {
            parent: Arc::downgrade(call),
            access: call.source().access.clone(),
            caller: call.source().caller,
            details: call.source().details.clone(),
            depth: call.source().nesting_depth + 1,
        };
        Self {
            shared: Arc::clone(&self.shared),
            delegation: Some(Arc::new(delegation)),
            hook_states: None,
        }
    }

    /// The call that this handle was delegated by, while that call exists.
    pub(crate) fn get_parent_call(&self) -> Option<Arc<Call>> {
        self.delegation.as_ref()?.parent.upgrade()
    }

    /// The authority of requests that are made through this handle with no transport.
    pub(crate) fn get_local_access(&self) -> Access {
        let Some(delegation) = &self.delegation else { return Access::Local };
        if let Some(parent) = self.get_parent_call() {
            parent.mark_caller_specific();
        }
        delegation.access.clone()
    }

    /// The trace entries of the parent's `_meta`, as keys and raw JSON.
    pub(crate) fn get_trace_context(&self) -> Vec<(&'static str, String)> {
        let Some(parent) = self.get_parent_call() else { return Vec::new() };
        let entries = TRACE_KEYS.into_iter();
        entries.filter_map(|key| Some((key, parent.request().meta(key)?.to_owned()))).collect()
    }

    /// Restricts a local `source` to this handle's authority, whichever transport has made it.
    pub(crate) fn apply_delegation(&self, source: &mut RequestSource) -> Result<(), RpcError> {
        let Some(delegation) = &self.delegation else { return Ok(()) };
        if matches!(source.access, Access::Local) {
            source.access = self.get_local_access();
            source.caller = delegation.caller;
            source.details.clone_from(&delegation.details);
        }
        // A handle that has outlived its call makes ordinary calls.
        if delegation.parent.strong_count() > 0 {
            source.is_dependent = true;
            source.nesting_depth = delegation.depth;
        }
        if source.nesting_depth > MAX_NESTING_DEPTH {
            let message = format!("Calls are nested more than {MAX_NESTING_DEPTH} levels deep.");
            return Err(RpcError::internal(message));
        }
        Ok(())
    }
}
