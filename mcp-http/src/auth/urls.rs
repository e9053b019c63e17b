//! Validation and construction of the URLs that authorization trusts.

use url::{Host, Url};

use super::AuthError;

/// Parses a URL that uses HTTPS or a loopback host. `name` identifies it in errors.
pub(super) fn parse_secure_url(name: &'static str, text: &str) -> Result<Url, AuthError> {
    let create_error = |requirement| AuthError::Url { name, requirement };
    let url = Url::parse(text)
        .map_err(|_| create_error("be an absolute URL, such as https://example.com"))?;
    if !(url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url)) {
        return Err(create_error("use https, unless its host is loopback"));
    }
    if !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
        return Err(create_error("have no user name, password or fragment"));
    }
    Ok(url)
}

/// [`parse_secure_url`], for an issuer or resource identifier, which must also have no query.
pub(super) fn parse_identifier_url(name: &'static str, text: &str) -> Result<Url, AuthError> {
    let url = parse_secure_url(name, text)?;
    url.query()
        .is_none()
        .then_some(url)
        .ok_or(AuthError::Url { name, requirement: "have no query" })
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

/// The URL of the well-known document `name` for `subject`. It precedes the subject's own path.
pub(super) fn build_well_known_url(subject: &Url, name: &str) -> Url {
    replace_path(subject, &format!("/.well-known/{name}{}", subject.path().trim_end_matches('/')))
}

pub(super) fn replace_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url
}
