//! The Lua scripts, and the keys that each declares.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Script, ScriptInvocation};

static REPLICA_SCRIPT: LazyLock<Script> =
    LazyLock::new(|| build_script(&[include_str!("replicas.lua")]));

static SESSION_SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    build_script(&[include_str!("session_index.lua"), include_str!("sessions.lua")])
});

// The scripts read `KEYS` in this order.
const COMMON_KEYS: [&str; 3] = ["shared", "expiry", "replicas"];
const SESSION_INDEX_KEYS: [&str; 10] = [
    "sessions",
    "unused",
    "index:entries",
    "index:candidates",
    "index:unused",
    "index:pinned",
    "index:counts",
    "index:count-ranking",
    "index:bytes",
    "index:byte-ranking",
];

fn build_script(sources: &[&str]) -> Script {
    let dispatch = "return operations[ARGV[2]](unpack(ARGV, 3))";
    Script::new(&[include_str!("common.lua"), &sources.join("\n"), dispatch].join("\n"))
}

/// A lifetime as Redis takes it: not zero, and small enough to be exact in Lua.
pub(crate) fn to_milliseconds(lifetime: Duration) -> u64 {
    lifetime.as_millis().clamp(1, 1 << 42) as u64
}

/// Builds the script invocations of one key prefix.
pub(crate) struct Scripts {
    pub prefix: String,
    replica_keys: Vec<String>,
    session_keys: Vec<String>,
}

impl Scripts {
    pub(crate) fn new(prefix: &str) -> Self {
        let format_keys = |names: &[&str]| {
            COMMON_KEYS.iter().chain(names).map(|name| format!("{prefix}:{name}")).collect()
        };
        Self {
            prefix: prefix.into(),
            replica_keys: format_keys(&["spent"]),
            session_keys: format_keys(&SESSION_INDEX_KEYS),
        }
    }

    pub(crate) fn format_task_key(&self, id: &str) -> String {
        format!("{}:task:{id}", self.prefix)
    }

    pub(crate) fn format_session_keys(&self, id: &str) -> [String; 3] {
        ["session", "events", "order"].map(|kind| format!("{}:{kind}:{id}", self.prefix))
    }

    /// An operation of `replicas.lua`.
    pub(crate) fn prepare_replica_operation(&self, operation: &str) -> ScriptInvocation<'static> {
        let mut invocation = REPLICA_SCRIPT.key(&self.replica_keys);
        invocation.arg(&self.prefix).arg(operation);
        invocation
    }

    /// An operation of `replicas.lua` on the task `id`.
    pub(crate) fn prepare_task_operation(
        &self,
        operation: &str,
        id: &str,
    ) -> ScriptInvocation<'static> {
        let mut invocation = self.prepare_replica_operation(operation);
        invocation.key(self.format_task_key(id));
        invocation
    }

    /// An operation of `sessions.lua` that accesses only the index.
    pub(crate) fn prepare_index_operation(&self, operation: &str) -> ScriptInvocation<'static> {
        let mut invocation = SESSION_SCRIPT.key(&self.session_keys);
        invocation.arg(&self.prefix).arg(operation);
        invocation
    }

    /// An operation of `sessions.lua` on the session `id`, which is its first argument.
    pub(crate) fn prepare_session_operation(
        &self,
        operation: &str,
        id: &str,
    ) -> ScriptInvocation<'static> {
        let mut invocation = self.prepare_index_operation(operation);
        invocation.key(&self.format_session_keys(id)[..]).arg(id);
        invocation
    }
}
