//! Finds and validates the metadata of an MCP server (RFC 9728) and of its authorization server
//! (RFC 8414 and OpenID Connect Discovery).

use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::challenge::{Scopes, parse_scopes};
use super::error::{Error, sanitize_text};
use super::fetch::{fetch_metadata, format_url, is_secure, parse_supplied_url};

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub(super) struct IssuerMetadata {
    pub issuer: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_signing_alg_values_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// Whether the optional metadata `list` contains `value`.
pub(super) fn is_listed(list: &Option<Vec<String>>, value: &str) -> bool {
    list.iter().flatten().any(|item| item == value)
}

/// How to obtain a token for one MCP server.
pub(super) struct Discovery {
    /// The value of the `resource` parameter (RFC 8707).
    pub resource: String,
    /// The URL of the protected resource metadata, if the server has any.
    pub resource_metadata_url: Option<String>,
    /// The scopes to request if the server's challenge names none.
    pub default_scopes: Scopes,
    pub metadata: IssuerMetadata,
    /// Whether either server publishes metadata. If not, `metadata` has the default endpoints.
    pub has_metadata: bool,
    pub token_endpoint: Url,
}

/// Fails unless a token may be sent to `server_url`.
pub(super) fn check_server_url(server_url: &Url) -> Result<(), Error> {
    if is_secure(server_url) {
        return Ok(());
    }
    Err(Error::Configuration(format!(
        "a token is sent only over HTTPS or to loopback, and the server is {}",
        format_url(server_url)
    )))
}

/// Discovers the authorization server of the MCP server at `server_url`. If it lists several, the
/// one with `preferred_issuer` is selected, or else the first.
pub(super) async fn discover_authorization_server(
    server_url: &Url,
    resource_metadata_url: Option<&str>,
    preferred_issuer: Option<&str>,
) -> Result<Discovery, Error> {
    check_server_url(server_url)?;
    let Some((url, document)) = fetch_resource_metadata(server_url, resource_metadata_url).await?
    else {
        return discover_at_origin(server_url).await;
    };
    if !is_resource_of(&document.resource, server_url) {
        return Err(Error::InvalidResponse(format!(
            "the metadata of {} describes another resource, {}; connect to that URL if you trust it",
            format_url(server_url),
            sanitize_text(&document.resource)
        )));
    }
    let issuers = &document.authorization_servers;
    let issuer = issuers.iter().find(|issuer| Some(issuer.as_str()) == preferred_issuer);
    let issuer = issuer.or(issuers.first()).ok_or_else(|| {
        Error::InvalidResponse("the server's `authorization_servers` is empty".into())
    })?;
    let issuer_url = parse_supplied_url(issuer, "authorization_servers", server_url)?;
    let metadata = fetch_issuer_metadata(&issuer_url, server_url).await?.ok_or_else(|| {
        let issuer = format_url(&issuer_url);
        Error::InvalidResponse(format!("the authorization server {issuer} publishes no metadata"))
    })?;
    if metadata.issuer != *issuer {
        return Err(build_issuer_mismatch_error(issuer, &metadata));
    }
    Ok(Discovery {
        resource: document.resource,
        has_metadata: true,
        resource_metadata_url: Some(url.into()),
        default_scopes: parse_scopes(document.scopes_supported.iter().flatten()),
        token_endpoint: parse_supplied_url(&metadata.token_endpoint, "token_endpoint", server_url)?,
        metadata,
    })
}

/// Discovery as in revision 2025-03-26, where the MCP server's origin is the authorization server.
async fn discover_at_origin(server_url: &Url) -> Result<Discovery, Error> {
    let origin = server_url.origin().ascii_serialization();
    let metadata = fetch_issuer_metadata(&replace_path(server_url, "/"), server_url).await?;
    let has_metadata = metadata.is_some();
    let metadata = metadata.unwrap_or_else(|| IssuerMetadata {
        issuer: origin.clone(),
        token_endpoint: format!("{origin}/token"),
        authorization_endpoint: Some(format!("{origin}/authorize")),
        registration_endpoint: Some(format!("{origin}/register")),
        // That revision requires PKCE of every server.
        code_challenge_methods_supported: Some(vec!["S256".into()]),
        ..IssuerMetadata::default()
    });
    // The server named no issuer, so both spellings of its origin are valid.
    if metadata.issuer.strip_suffix('/').unwrap_or(&metadata.issuer) != origin {
        return Err(build_issuer_mismatch_error(&origin, &metadata));
    }
    let path = Some(server_url.path()).filter(|&path| path != "/").unwrap_or_default();
    Ok(Discovery {
        resource: format!("{origin}{path}"),
        resource_metadata_url: None,
        has_metadata,
        default_scopes: Scopes::new(),
        token_endpoint: parse_supplied_url(&metadata.token_endpoint, "token_endpoint", server_url)?,
        metadata,
    })
}

fn build_issuer_mismatch_error(expected_issuer: &str, metadata: &IssuerMetadata) -> Error {
    Error::InvalidResponse(format!(
        "the metadata of the authorization server `{}` has a different `issuer`, `{}`",
        sanitize_text(expected_issuer),
        sanitize_text(&metadata.issuer)
    ))
}

async fn fetch_resource_metadata(
    server_url: &Url,
    advertised_url: Option<&str>,
) -> Result<Option<(Url, ResourceMetadata)>, Error> {
    const WELL_KNOWN_PATH: &str = "/.well-known/oauth-protected-resource";
    let mut urls = Vec::new();
    if let Some(advertised_url) = advertised_url {
        urls.push(parse_supplied_url(advertised_url, "resource_metadata", server_url)?);
    }
    let path = server_url.path().trim_end_matches('/');
    urls.push(replace_path(server_url, &format!("{WELL_KNOWN_PATH}{path}")));
    urls.push(replace_path(server_url, WELL_KNOWN_PATH));
    let first_url = format_url(&urls[0]);
    match fetch_first_document(urls, server_url).await? {
        None if advertised_url.is_some() => Err(Error::InvalidResponse(format!(
            "the server's `resource_metadata`, {first_url}, is not a metadata document"
        ))),
        found => Ok(found),
    }
}

async fn fetch_issuer_metadata(
    issuer_url: &Url,
    server_url: &Url,
) -> Result<Option<IssuerMetadata>, Error> {
    let path = issuer_url.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let urls = paths.iter().map(|path| replace_path(issuer_url, path)).collect();
    Ok(fetch_first_document(urls, server_url).await?.map(|(_, metadata)| metadata))
}

async fn fetch_first_document<T: DeserializeOwned>(
    mut urls: Vec<Url>,
    server_url: &Url,
) -> Result<Option<(Url, T)>, Error> {
    urls.dedup();
    for url in urls {
        if let Some(document) = fetch_metadata(url.clone(), server_url).await? {
            return Ok(Some((url, document)));
        }
    }
    Ok(None)
}

fn replace_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

/// Whether `resource` identifies `server_url`, or a parent path on the same origin.
fn is_resource_of(resource: &str, server_url: &Url) -> bool {
    let Ok(resource) = Url::parse(resource) else { return false };
    let subpath = server_url.path().strip_prefix(resource.path().trim_end_matches('/'));
    resource.origin() == server_url.origin()
        && subpath.is_some_and(|subpath| subpath.is_empty() || subpath.starts_with('/'))
        && (resource.query().is_none() || resource.query() == server_url.query())
        && resource.fragment().is_none()
}
