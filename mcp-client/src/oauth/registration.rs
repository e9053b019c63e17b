//! Obtains a client id: by pre-registration, a client ID metadata document or RFC 7591.

use reqwest::Url;
use serde_json::json;

use super::challenge::Scopes;
use super::discovery::{IssuerMetadata, is_listed};
use super::error::{Error, sanitize_text};
use super::fetch::{build_json_request, fetch_response, parse_supplied_url};
use super::record::Registration;
use super::settings::OAuth;

impl Registration {
    pub(super) fn from_client_id(client_id: &str) -> Self {
        Self { client_id: client_id.into(), client_secret: None, token_endpoint_auth_method: None }
    }
}

/// Returns the client's identity for one login, in the specification's order of priority.
///
/// A dynamic registration lasts as long as the tokens of its login. It is not reused for another:
/// servers bind it to a port and to scopes, and expire it, and report each of these only in the
/// browser, which leaves the login to time out.
pub(super) async fn obtain_registration(
    settings: &OAuth,
    server_url: &Url,
    metadata: &IssuerMetadata,
    redirect_uri: &str,
    scopes: &Scopes,
) -> Result<Registration, Error> {
    let supports_documents = metadata.client_id_metadata_document_supported == Some(true);
    let document_url = settings.client_metadata_url.as_ref().filter(|_| supports_documents);
    if let Some(client_id) = settings.client_id.as_ref().or(document_url) {
        return Ok(Registration::from_client_id(client_id));
    }
    let Some(endpoint) = &metadata.registration_endpoint else {
        return Err(Error::Configuration(format!(
            "the authorization server {} has no dynamic registration; register a client there, and \
             set `client_id`{}",
            sanitize_text(&metadata.issuer),
            if supports_documents { ", or set `client_metadata_url`" } else { "" }
        )));
    };
    let endpoint = parse_supplied_url(endpoint, "registration_endpoint", server_url)?;
    let methods = &metadata.token_endpoint_auth_methods_supported;
    let method = ["none", "client_secret_basic", "client_secret_post"]
        .into_iter()
        .find(|method| is_listed(methods, method));
    let body = json!({
        "client_name": settings.client_name,
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method.unwrap_or("none"),
    });
    // Some servers allow a client only the scopes that it registered. Others reject a resource's
    // scopes in a registration.
    let outcome = if scopes.is_empty() {
        register_client(&endpoint, &body).await
    } else {
        let mut scoped_body = body.clone();
        scoped_body["scope"] = Vec::from_iter(scopes.iter().map(String::as_str)).join(" ").into();
        match register_client(&endpoint, &scoped_body).await {
            Err(Error::Rejected { .. }) => register_client(&endpoint, &body).await,
            outcome => outcome,
        }
    };
    let mut registration = outcome?;
    if registration.token_endpoint_auth_method.is_none() {
        registration.token_endpoint_auth_method = method.map(String::from);
    }
    Ok(registration)
}

async fn register_client(endpoint: &Url, body: &serde_json::Value) -> Result<Registration, Error> {
    let response = fetch_response(build_json_request(endpoint.clone(), body)).await?;
    response.check_success("registration", &[])?;
    // The parser's error is omitted, since it may quote the secret.
    serde_json::from_slice(&response.body).map_err(|_| {
        Error::InvalidResponse("the registration response has no valid `client_id`".into())
    })
}
