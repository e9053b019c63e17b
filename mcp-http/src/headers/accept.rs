//! Content negotiation with the `Accept` header.

use http::header::ACCEPT;
use http::{HeaderMap, StatusCode};

use crate::body;
use crate::rejection::Rejection;

/// The response media types that a client accepts.
#[derive(Clone, Copy)]
pub(crate) struct AcceptedTypes {
    pub json: bool,
    pub event_stream: bool,
}

impl AcceptedTypes {
    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        if headers.get_all(ACCEPT).iter().eq(["application/json, text/event-stream"]) {
            return Self { json: true, event_stream: true };
        }
        let lines = headers.get_all(ACCEPT).into_iter().filter_map(|line| line.to_str().ok());
        let ranges = lines.flat_map(|line| line.split(',')).filter(|range| !range.is_empty());
        let mut json = None;
        let mut event_stream = None;
        let mut wildcard = None;
        let mut is_header_empty = true;
        for range in ranges {
            let mut parameters = range.split(';').map(str::trim);
            let media_type = parameters.next().unwrap_or_default();
            let is_zero_quality =
                |parameter: &str| parameter.strip_prefix("q=").map(str::parse) == Some(Ok(0.0));
            let is_accepted = !parameters.any(is_zero_quality);
            match media_type {
                _ if media_type.eq_ignore_ascii_case(body::JSON) => json = Some(is_accepted),
                _ if media_type.eq_ignore_ascii_case(body::EVENT_STREAM) => {
                    event_stream = Some(is_accepted)
                }
                "application/*" => json = json.or(Some(is_accepted)),
                "text/*" => event_stream = event_stream.or(Some(is_accepted)),
                "*/*" => wildcard = Some(is_accepted),
                _ => {}
            }
            is_header_empty = false;
        }
        let fallback = wildcard.unwrap_or(is_header_empty);
        Self { json: json.unwrap_or(fallback), event_stream: event_stream.unwrap_or(fallback) }
    }

    pub(crate) fn require_event_stream(self) -> Result<(), Rejection> {
        if self.event_stream {
            return Ok(());
        }
        let message = "`Accept` must list both application/json and text/event-stream.";
        Err(Rejection::new(StatusCode::NOT_ACCEPTABLE, message))
    }
}
