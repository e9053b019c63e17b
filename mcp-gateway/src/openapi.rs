//! The flags of an HTTP API.

use mcp_fn::ServerBuilder;
use mcp_fn::cli::clap::Arg;
use mcp_fn::openapi::{self, OpenApi};
use url::Url;

use crate::flags::{
    FlagReader, FlagResult, Location, SERVER_NAME, create_flag, create_secret_flags, create_switch,
};

/// The length of the longest tool name that model APIs accept, less a host's `mcp__` and `__`.
const MAX_SERVER_AND_TOOL_LENGTH: usize = 57;

pub fn create_flags() -> impl Iterator<Item = Arg> {
    let source = create_flag("openapi", "FILE_OR_URL", "Serve the operations of this document");
    let settings = [
        create_flag("base-url", "URL", "The API's URL, in place of the document's"),
        create_flag("max-response-bytes", "BYTES", "The size limit of a response of the API"),
        create_switch("confirm-writes", "Ask the user before a request that is not read-only"),
    ];
    let credentials = create_secret_flags(
        "credential",
        "NAME=SECRET",
        "The token, key or USER:PASSWORD for one of the document's security schemes",
    );
    let settings = settings.into_iter().chain(credentials).map(|flag| flag.requires("openapi"));
    let name_length =
        create_flag("max-name-length", "LENGTH", "Shorten an API's longer tool names");
    [source, name_length.conflicts_with_all(["command", "url"])].into_iter().chain(settings)
}

/// A document that cannot be read becomes the builder's error.
pub fn mount_api(
    builder: ServerBuilder,
    location: &Location,
    headers: Vec<(String, String)>,
    reader: &mut FlagReader,
) -> FlagResult<ServerBuilder> {
    let base_url = reader.read_url("base-url")?;
    let credentials = reader.read_secrets("credential", '=')?;
    let timeout = reader.read_duration("timeout")?;
    let max_bytes = reader.read_value("max-response-bytes").map(str::parse).transpose();
    let max_bytes = max_bytes.map_err(|error| format!("--max-response-bytes: {error}"))?;
    let max_name_length = read_max_name_length(reader)?;

    let mut api = match load_api(location, base_url, headers) {
        Ok(api) => api.max_name_length(max_name_length),
        Err(error) => return Ok(builder.error(error.to_string())),
    };
    if let Some(timeout) = timeout {
        api = api.timeout(timeout);
    }
    if let Some(max_bytes) = max_bytes {
        api = api.max_response_bytes(max_bytes);
    }
    if reader.read_switch("confirm-writes") {
        api = api.confirm_writes();
    }
    for (scheme, secret) in credentials {
        api = api.credential(scheme, secret);
    }
    let builder = match api.title() {
        Some(title) => builder.title(title),
        None => builder,
    };
    Ok(builder.mount(api))
}

pub fn load_api(
    location: &Location,
    base_url: Option<String>,
    headers: Vec<(String, String)>,
) -> Result<OpenApi, openapi::Error> {
    let mut api = match location {
        Location::Path(path) => OpenApi::from_path(path)?,
        Location::Url(url) => fetch_document(url, base_url.as_deref(), &headers)?,
    };
    if let Some(base_url) = base_url {
        api = api.base_url(base_url);
    }
    Ok(headers.into_iter().fold(api, |api, (name, value)| api.header(name, value)))
}

/// By default, a name fits beside the one that the server is installed under.
pub fn read_max_name_length(reader: &mut FlagReader) -> FlagResult<usize> {
    const FLAG: &str = "max-name-length";
    if let Some(text) = reader.read_value(FLAG) {
        return text.parse().map_err(|error| format!("--{FLAG}: {error}"));
    }
    let Some(entry_name) = reader.get_entry_name().filter(|name| name.len() > SERVER_NAME.len())
    else {
        return Ok(MAX_SERVER_AND_TOOL_LENGTH - SERVER_NAME.len());
    };
    let length = MAX_SERVER_AND_TOOL_LENGTH.saturating_sub(entry_name.len());
    reader.record_flag(FLAG, &length.to_string());
    Ok(length)
}

/// The headers are for the API, so the document's host gets them only if it may be the same.
fn fetch_document(
    url: &str,
    base_url: Option<&str>,
    headers: &[(String, String)],
) -> Result<OpenApi, openapi::Error> {
    let get_origin = |url| Url::parse(url).ok().map(|url| url.origin());
    let may_be_api = base_url.is_none_or(|base_url| get_origin(base_url) == get_origin(url));
    match OpenApi::from_url(url) {
        Err(openapi::Error::Unauthorized { .. }) if may_be_api && !headers.is_empty() => {
            OpenApi::from_url_with_headers(url, headers.to_vec())
        }
        result => result,
    }
}
