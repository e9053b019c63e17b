//! The `OTEL_*` variables that select what is exported, and where. The OpenTelemetry SDK reads the
//! others, such as the headers, the sampler and the export intervals.

use std::time::Duration;

use reqwest::Url;

const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why export cannot start. No message repeats an endpoint, which may contain a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A variable selects an exporter other than OTLP.
    #[error("{variable} is `{value}`, which this program lacks. Set it to `otlp` or `none`")]
    UnsupportedExporter {
        /// The variable's name.
        variable: String,
        /// Its value.
        value: String,
    },
    /// A variable selects a protocol other than `http/protobuf`.
    #[error(
        "{variable} is `{value}`, which this program lacks. Set it to `http/protobuf` and use the \
         collector's HTTP port (4318 by default), or set OTEL_SDK_DISABLED=true"
    )]
    UnsupportedProtocol {
        /// The variable's name.
        variable: String,
        /// Its value.
        value: String,
    },
    /// The variable with this name is not an HTTP or HTTPS URL.
    #[error("{0} must be a URL such as http://localhost:4318")]
    InvalidEndpoint(String),
    /// The variable with this name is not a number.
    #[error("{0} must be a whole number of milliseconds")]
    InvalidTimeout(String),
    /// The exporter could not be built, for this reason.
    #[error("cannot start the OTLP exporter: {0}. To run without it, set OTEL_SDK_DISABLED=true")]
    Exporter(String),
}

/// Where one signal is sent.
pub(crate) struct Destination {
    pub url: Url,
    pub timeout: Duration,
}

struct Variable {
    name: String,
    value: String,
}

/// An empty variable counts as unset.
fn read_variable(name: &str) -> Option<Variable> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then(|| Variable { name: name.into(), value })
}

/// Reads `setting` for `signal`, or else for all signals.
fn read_otlp_variable(signal: &str, setting: &str) -> Option<Variable> {
    read_variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{setting}"))
        .or_else(|| read_variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

pub(crate) fn read_service_name() -> Option<String> {
    read_variable("OTEL_SERVICE_NAME").map(|variable| variable.value)
}

/// Whether the variables name an endpoint or an exporter for `signal`, and do not disable it.
/// `signal` is `TRACES` or `METRICS`.
pub(crate) fn is_requested(signal: &str) -> bool {
    let is_sdk_disabled = read_variable("OTEL_SDK_DISABLED")
        .is_some_and(|variable| variable.value.eq_ignore_ascii_case("true"));
    !is_sdk_disabled
        && match read_selector(signal) {
            Some(selector) => !selector.value.eq_ignore_ascii_case("none"),
            None => read_otlp_variable(signal, "ENDPOINT").is_some(),
        }
}

fn read_selector(signal: &str) -> Option<Variable> {
    read_variable(&format!("OTEL_{signal}_EXPORTER"))
}

/// The destination of `signal`, or `None` if its export is not requested.
pub(crate) fn read_destination(signal: &str) -> Result<Option<Destination>, ConfigError> {
    if !is_requested(signal) {
        return Ok(None);
    }
    if let Some(Variable { name, value }) = read_selector(signal)
        && !value.eq_ignore_ascii_case("otlp")
    {
        return Err(ConfigError::UnsupportedExporter { variable: name, value });
    }
    if let Some(Variable { name, value }) = read_otlp_variable(signal, "PROTOCOL")
        && !value.eq_ignore_ascii_case("http/protobuf")
    {
        return Err(ConfigError::UnsupportedProtocol { variable: name, value });
    }
    Ok(Some(Destination { url: read_url(signal)?, timeout: read_timeout(signal)? }))
}

fn read_url(signal: &str) -> Result<Url, ConfigError> {
    const BASE_VARIABLE: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
    let Variable { name, value } = read_otlp_variable(signal, "ENDPOINT")
        .unwrap_or_else(|| Variable { name: BASE_VARIABLE.into(), value: DEFAULT_ENDPOINT.into() });
    let url = Url::parse(&value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(mut url) = url else { return Err(ConfigError::InvalidEndpoint(name)) };
    // The endpoint of one signal is used as it is.
    if name == BASE_VARIABLE {
        let base_path = url.path().trim_end_matches('/');
        url.set_path(&format!("{base_path}/v1/{}", signal.to_ascii_lowercase()));
    }
    Ok(url)
}

fn read_timeout(signal: &str) -> Result<Duration, ConfigError> {
    let Some(Variable { name, value }) = read_otlp_variable(signal, "TIMEOUT") else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let milliseconds: u32 = value.parse().map_err(|_| ConfigError::InvalidTimeout(name))?;
    // Zero means no limit.
    Ok(Duration::from_millis(if milliseconds == 0 { u32::MAX } else { milliseconds }.into()))
}
