//! The server URLs that a document declares.

use serde_json::Value;
use url::Url;

use crate::document::{Document, as_slice, get_text, list_members};
use crate::upstream::{is_http_url, parse_http_url};

/// The base of a relative server URL in a document that has no URL of its own. A tower service needs
/// only the path. The top-level domain is reserved, so no document can name a real host with it.
const UNKNOWN_ORIGIN: &str = "http://in-process.invalid";

/// Whether `url` has an origin that an HTTP client can connect to.
pub(crate) fn has_known_origin(url: &Url) -> bool {
    url.origin().ascii_serialization() != UNKNOWN_ORIGIN
}

/// The URL for operations that have no `servers` of their own.
pub(super) fn parse_root_server(document: &Document) -> Option<Url> {
    let root = document.get_root();
    if !document.is_swagger {
        return match as_slice(&root["servers"]).first() {
            Some(server) => parse_server(document, server),
            None => resolve_url(document, "/"),
        };
    }
    let base_path = get_text(&root["basePath"]).unwrap_or_default();
    let base_path = format!("/{}", base_path.trim_start_matches('/'));
    let Some(host) = root["host"].as_str().filter(|host| !host.is_empty()) else {
        return resolve_url(document, &base_path);
    };
    let schemes = as_slice(&root["schemes"]);
    let document_scheme = document.get_url().map(Url::scheme);
    let is_listed = |name: &str| schemes.iter().any(|scheme| scheme == name);
    // A document that is served by the API shows which of its schemes is reachable.
    let is_own_host = document.get_url().is_some_and(|url| url.authority() == host);
    let scheme = document_scheme
        .filter(|scheme| schemes.is_empty() || is_own_host && is_listed(scheme))
        .or_else(|| ["https", "http"].into_iter().find(|scheme| is_listed(scheme)))
        .unwrap_or("https");
    let host = host.trim_end_matches('/');
    // Some generators include the scheme in `host`.
    parse_http_url(&format!("{host}{base_path}"))
        .or_else(|| parse_http_url(&format!("{scheme}://{host}{base_path}")))
}

/// Parses a Server Object, with the default of each variable.
pub(super) fn parse_server(document: &Document, server: &Value) -> Option<Url> {
    const MAX_URL_BYTES: usize = 8192;
    let mut url = server["url"].as_str()?.trim().to_owned();
    for (name, variable) in list_members(&server["variables"]) {
        let value = get_text(&variable["default"]).or_else(|| get_text(&variable["enum"][0]));
        if let Some(value) = value.filter(|value| value.len().max(url.len()) <= MAX_URL_BYTES) {
            url = url.replace(&format!("{{{name}}}"), &value);
        }
    }
    if url.contains('{') { None } else { resolve_url(document, &url) }
}

fn resolve_url(document: &Document, reference: &str) -> Option<Url> {
    let url = match document.get_url() {
        // The document's query may hold a credential for the document only.
        Some(base) => base.join(if reference.is_empty() { "/" } else { reference }),
        None if reference.starts_with("//") => Url::parse(&format!("https:{reference}")),
        None => Url::parse(UNKNOWN_ORIGIN).and_then(|base| base.join(reference)),
    };
    url.ok().filter(is_http_url)
}
