//! Converts flags and variables to an `Auth`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::AuthSettings;
use crate::auth::{Auth, AuthError, StaticToken};
use crate::error::ServeError;

/// Keeps a wrong path, such as that of a device, from exhausting memory.
const MAX_TOKEN_FILE_BYTES: u64 = 8 * 1024;

pub(super) fn create_auth(settings: &AuthSettings) -> Result<Auth, ServeError> {
    let token = match &settings.token_file {
        Some(path) => Some(read_token_file(path).map_err(ServeError::TokenFile)?),
        None => settings.static_token.clone(),
    };
    let has_oauth_scopes = settings.required_scopes.is_some() || settings.first_scopes.is_some();
    let reject = |message: &str| Err(ServeError::Authorization(message.into()));
    match (&settings.oauth_issuer, &settings.public_url, token) {
        (_, _, None) if settings.token_scopes.is_some() => reject(
            "--token-scope (MCP_TOKEN_SCOPE) needs a token, from --token-file or MCP_STATIC_TOKEN",
        ),
        (Some(_), _, Some(_)) => {
            reject("set either --oauth-issuer (MCP_OAUTH_ISSUER) or a static token, not both")
        }
        (Some(issuer), Some(public_url), None) => Ok(Auth::oauth(issuer, public_url)?
            .require_scopes(split_scopes(settings.required_scopes.as_deref()))
            .first_scopes(split_scopes(settings.first_scopes.as_deref()))),
        (Some(_), None, None) => {
            reject("--oauth-issuer (MCP_OAUTH_ISSUER) needs --public-url (MCP_PUBLIC_URL)")
        }
        (None, None, Some(token)) if !has_oauth_scopes => {
            let scopes = split_scopes(settings.token_scopes.as_deref());
            Ok(Auth::new(StaticToken::new(&token)?.with_scopes(scopes)))
        }
        (None, ..) => reject(
            "--public-url, --require-scope and --first-scope, or their variables, need \
             --oauth-issuer (MCP_OAUTH_ISSUER)",
        ),
    }
}

/// Splits a list at commas and whitespace.
fn split_scopes(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default().split(',').flat_map(str::split_whitespace)
}

fn read_token_file(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    let length = File::open(path)?.take(MAX_TOKEN_FILE_BYTES).read_to_string(&mut text)?;
    if length as u64 == MAX_TOKEN_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(text)
}

impl From<AuthError> for ServeError {
    fn from(error: AuthError) -> Self {
        Self::Authorization(error.to_string())
    }
}
