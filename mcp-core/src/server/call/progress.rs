//! Progress reports: increasing, and throttled without losing the last value.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Call;
use crate::protocol::{RequestId, encode, meta_key};
use crate::util::{RateLimit, lock};

const INTERVAL: Duration = Duration::from_millis(50);
/// A burst of 16 reports, and then one per `INTERVAL`.
const RATE: RateLimit = RateLimit { interval: INTERVAL, burst: 16 };

pub(super) struct Progress {
    destination: Destination,
    highest_value: f64,
    /// The latest report, if it has not been sent yet.
    pending: Option<Report>,
    rate_state: Instant,
    has_timer: bool,
}

enum Destination {
    /// The request has no progress token.
    None,
    Token(RequestId),
    /// A task's status message.
    Task(Arc<watch::Sender<Option<String>>>),
}

struct Report {
    value: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    fn send_pending(&mut self, call: &Call) {
        let Some(Report { value, total, message }) = self.pending.take() else { return };
        match &self.destination {
            Destination::None => {}
            Destination::Task(status) => {
                let format_count =
                    || total.map_or(value.to_string(), |total| format!("{value} of {total}"));
                status.send_replace(Some(message.unwrap_or_else(format_count)));
            }
            Destination::Token(token) => {
                call.send(encode::encode_request(None, "notifications/progress", |params| {
                    params.write_value("progressToken", token);
                    params.write_raw("progress", &value.to_string());
                    if let Some(total) = total {
                        params.write_raw("total", &total.to_string());
                    }
                    let message = message.filter(|_| call.revision.has_progress_messages());
                    params.write_optional("message", message.as_ref());
                }));
            }
        }
    }
}

impl Call {
    fn get_progress(&self) -> &Mutex<Progress> {
        self.progress.get_or_init(|| {
            let token = self.request.meta(meta_key::PROGRESS_TOKEN).and_then(RequestId::from_json);
            Box::new(Mutex::new(Progress {
                destination: token.map_or(Destination::None, Destination::Token),
                highest_value: f64::MIN,
                pending: None,
                rate_state: Instant::now(),
                has_timer: false,
            }))
        })
    }

    pub(crate) fn redirect_progress(&self, status: Arc<watch::Sender<Option<String>>>) {
        let mut progress = lock(self.get_progress());
        progress.destination = Destination::Task(status);
        progress.highest_value = f64::MIN;
    }

    pub(crate) fn report_progress(
        self: &Arc<Self>,
        value: f64,
        total: Option<f64>,
        message: Option<&str>,
    ) {
        let mut progress = lock(self.get_progress());
        let is_requested = !matches!(progress.destination, Destination::None);
        if is_requested && value.is_finite() && value > progress.highest_value {
            let total = total.filter(|total| total.is_finite());
            progress.highest_value = value;
            progress.pending = Some(Report { value, total, message: message.map(Into::into) });
            self.send_or_schedule(&mut progress);
        }
    }

    /// Sends the last report, which must precede the reply.
    pub(super) fn flush_progress(&self) {
        if let Some(progress) = self.progress.get() {
            lock(progress).send_pending(self);
        }
    }

    fn send_or_schedule(self: &Arc<Self>, progress: &mut Progress) {
        if progress.pending.is_none() || progress.has_timer || self.state.is_closed() {
            return;
        }
        let is_congested = matches!(progress.destination, Destination::Token(_))
            && self.source.sink.congestion().is_some();
        if !is_congested && RATE.try_acquire(&mut progress.rate_state).is_ok() {
            return progress.send_pending(self);
        }
        progress.has_timer = true;
        let call = Arc::clone(self);
        self.peer.runtime().spawn(async move {
            tokio::time::sleep(INTERVAL).await;
            let mut progress = lock(call.get_progress());
            progress.has_timer = false;
            call.send_or_schedule(&mut progress);
        });
    }
}
