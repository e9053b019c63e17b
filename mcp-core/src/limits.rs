//! The server's resource limits.

use std::time::Duration;

const MIB: usize = 1024 * 1024;

/// The server's resource limits. A message that exceeds one is rejected, and later messages are
/// still served. Each field's description ends with its default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The maximum size of one message. 64 MiB.
    pub message_bytes: usize,
    /// The maximum nesting depth of arrays and objects in one message. 128.
    #[doc(alias = "max_depth")]
    pub nesting: usize,
    /// The number of JSON values in one message or batch, with each object counted as four.
    /// 1,100,000, which admits 50,000 objects of 17 fields.
    pub message_values: usize,
    /// The size of one reply. 0, the default, selects the transport's limit: 9.875 MiB on stdio,
    /// where hosts close the connection at 10 MiB, and none elsewhere.
    pub result_bytes: usize,
    /// The maximum number of concurrently running calls. 1,024.
    #[doc(alias = "max_concurrency")]
    pub running_calls: usize,
    /// The maximum number of calls queued behind the running calls. 4,096.
    #[doc(alias = "queue_capacity")]
    pub waiting_calls: usize,
    /// How long a call waits to start before it is rejected. 30 seconds.
    pub queue_timeout: Duration,
    /// The estimated memory of all arriving, waiting and running calls. 256 MiB.
    #[doc(alias = "memory_budget")]
    pub held_bytes: usize,
    /// The output queued for one client, above which reading its input is suspended. 16 MiB.
    pub queued_output_bytes: usize,
    /// The total output queued for all HTTP clients. 64 MiB.
    pub output_bytes: usize,
    /// The maximum number of calls that await an input response. At the limit, the oldest call of
    /// the caller with the most is evicted. 1,024.
    pub suspended_calls: usize,
    /// The timeout of an input request. 10 minutes.
    #[doc(alias("input_timeout", "elicitation_timeout"))]
    pub answer_timeout: Duration,
    /// Open `subscriptions/listen` requests. 10,000.
    #[doc(alias = "max_subscriptions")]
    pub listeners: usize,
    /// Tasks, running or finished, that one replica has started and that have not expired. 10,000.
    pub tasks: usize,
    /// The total size of the results of the tasks counted by `tasks`. 64 MiB.
    pub task_bytes: usize,
    /// How long a finished task is kept. 1 hour.
    #[doc(alias = "task_ttl")]
    pub task_lifetime: Duration,
    /// Items in one page of a list. 1,000, since some hosts read only the first page.
    pub page_size: usize,
    /// How long running calls may continue during shutdown. 10 seconds.
    pub grace_period: Duration,
    /// How long each `on_shutdown` or `on_unload` hook may run. 10 seconds.
    pub shutdown_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 64 * MIB,
            nesting: 128,
            message_values: 1_100_000,
            result_bytes: 0,
            running_calls: 1024,
            waiting_calls: 4096,
            queue_timeout: Duration::from_secs(30),
            held_bytes: 256 * MIB,
            queued_output_bytes: 16 * MIB,
            output_bytes: 64 * MIB,
            suspended_calls: 1024,
            answer_timeout: Duration::from_secs(600),
            listeners: 10_000,
            tasks: 10_000,
            task_bytes: 64 * MIB,
            task_lifetime: Duration::from_secs(3600),
            page_size: 1000,
            grace_period: Duration::from_secs(10),
            shutdown_timeout: Duration::from_secs(10),
        }
    }
}

impl Limits {
    /// Rejects settings under which no request could be served, or a thread's stack could overflow.
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        if [self.message_bytes, self.running_calls, self.page_size].contains(&0) {
            return Err("`message_bytes`, `running_calls` and `page_size` must be at least 1");
        }
        let allowed_range = Duration::from_millis(10)..=Duration::from_secs(366 * 24 * 3600);
        if ![self.answer_timeout, self.task_lifetime]
            .iter()
            .all(|duration| allowed_range.contains(duration))
        {
            return Err("`answer_timeout` and `task_lifetime` must be from 10 ms to a year");
        }
        // A debug build overflows a 2 MiB stack while it coerces a value some 400 levels deep.
        if !(4..=256).contains(&self.nesting) {
            return Err("`nesting` must be from 4 to 256");
        }
        Ok(())
    }
}
