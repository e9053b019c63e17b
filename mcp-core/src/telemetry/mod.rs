//! The interface between the server, the client and a telemetry library.
//!
//! `mcp-fn-otel` implements it with OpenTelemetry. Unless it enables this crate's feature
//! `telemetry`, every function here returns a constant, and its callers compile to nothing.

mod measurement;
mod trace_context;

use std::sync::OnceLock;
use std::time::Duration;

pub use measurement::{Failure, Measurement, Network, Operation, Role, find_standard_method};
pub use trace_context::{Parent, Propagator, Registration, TraceContext, get_propagator};

use crate::protocol::Revision;

/// Receives the duration of each operation and session.
pub trait Recorder: Send + Sync + 'static {
    /// Records `measurement`. It is called before a reply is sent, so it must not block.
    fn record(&self, measurement: &Measurement);
}

static RECORDER: OnceLock<Box<dyn Recorder>> = OnceLock::new();

/// Sets the recorder of every server and client in this process. False if one is already set.
#[cfg(feature = "telemetry")]
pub fn set_recorder(recorder: impl Recorder) -> bool {
    RECORDER.set(Box::new(recorder)).is_ok()
}

/// The recorder of this process, if one is set.
#[inline]
pub fn get_recorder() -> Option<&'static dyn Recorder> {
    if cfg!(feature = "telemetry") { RECORDER.get().map(Box::as_ref) } else { None }
}

/// Records a session that a transport has served for `duration`.
pub fn record_server_session(
    network: Network,
    revision: Revision,
    duration: Duration,
    failure: Option<Failure>,
) {
    if let Some(recorder) = get_recorder() {
        let measurement = Measurement::new(Role::Server, network, Some(revision), duration);
        recorder.record(&Measurement { failure, ..measurement });
    }
}
