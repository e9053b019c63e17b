//! A child process and its descendants, which end together and never outlive this process.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::process::Child;
use tokio::time::timeout;

/// The time that the child has to exit after its stdin is closed, and again after SIGTERM.
pub(super) const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(2);

/// The child and its process group, since a launcher such as `npx` is not the server itself.
/// Dropping it kills the group, which also happens when the runtime shuts down.
pub(super) struct ProcessGroup {
    child: Child,
    #[cfg(unix)]
    group_id: Option<rustix::process::Pid>,
    #[cfg(unix)]
    watchdog: Option<Child>,
}

impl ProcessGroup {
    /// On Unix, `child` must lead a process group of its own.
    pub(super) fn new(child: Child) -> Self {
        #[cfg(unix)]
        let leader_pid = child.id().and_then(|id| i32::try_from(id).ok());
        Self {
            child,
            #[cfg(unix)]
            group_id: leader_pid.and_then(rustix::process::Pid::from_raw),
            #[cfg(unix)]
            watchdog: leader_pid.and_then(spawn_watchdog),
        }
    }

    pub(super) async fn wait_for_exit(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Waits for the child to exit, signals it if it does not, and then kills its descendants.
    pub(super) async fn terminate(mut self) -> io::Result<ExitStatus> {
        let status = self.stop_child().await;
        #[cfg(unix)]
        if let Some(mut watchdog) = self.watchdog.take() {
            drop(self);
            // It was killed with its group. Waiting only reaps it.
            let _ = watchdog.wait().await;
        }
        status
    }

    async fn stop_child(&mut self) -> io::Result<ExitStatus> {
        if let Ok(status) = timeout(EXIT_GRACE_PERIOD, self.child.wait()).await {
            return status;
        }
        #[cfg(unix)]
        {
            self.send_signal(rustix::process::Signal::TERM);
            if let Ok(status) = timeout(EXIT_GRACE_PERIOD, self.child.wait()).await {
                return status;
            }
        }
        self.child.start_kill()?;
        self.child.wait().await
    }

    #[cfg(unix)]
    fn send_signal(&self, signal: rustix::process::Signal) {
        let Some(group_id) = self.group_id else { return };
        // This fails only if the group has no process left.
        let _ = rustix::process::kill_process_group(group_id, signal);
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.send_signal(rustix::process::Signal::KILL);
    }
}

/// Starts a member of the group `group_id` that kills the group when this process ends.
///
/// No destructor runs after SIGKILL or an abort, but the kernel still closes the watchdog's stdin.
/// Unlike `PR_SET_PDEATHSIG`, this reaches grandchildren, works on every Unix and needs no `unsafe`.
#[cfg(unix)]
fn spawn_watchdog(group_id: i32) -> Option<Child> {
    use std::process::Stdio;

    const SCRIPT: &str = "trap '' HUP INT TERM; read line; kill -TERM 0; sleep 1; kill -KILL 0";
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(group_id);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let log_failure = |error: &io::Error| {
        tracing::debug!("cannot start a watchdog for process group {group_id}: {error}");
    };
    command.spawn().inspect_err(log_failure).ok()
}
