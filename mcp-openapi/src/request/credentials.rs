//! Adds credentials to a request, and removes them from text that the upstream echoes.

use http::header::COOKIE;

use super::append_pair;
use super::style::encode_component;
use crate::security::Placement;
use crate::upstream::{Request, format_basic_authorization, parse_header};

/// A shorter secret would also match ordinary text.
const MIN_REDACTED_BYTES: usize = 4;

/// The secrets of one request.
#[derive(Default)]
pub(crate) struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub(crate) fn add_secret(&mut self, secret: &str) {
        self.secrets.push(secret.into());
    }

    /// Replaces each secret in `text`, also in the encodings and parts that an upstream may echo.
    pub(crate) fn redact(&self, text: &str) -> String {
        let mut spellings = Vec::new();
        for secret in &self.secrets {
            let basic = format_basic_authorization(secret);
            // The token after a scheme, the password after a user, and the value of each cookie.
            let suffixes =
                [' ', ':'].map(|separator| secret.split_once(separator).map(|(_, suffix)| suffix));
            let cookies = secret.split(';').filter_map(|cookie| Some(cookie.split_once('=')?.1));
            let parts = [secret, &basic["Basic ".len()..]]
                .into_iter()
                .chain(suffixes.into_iter().flatten());
            for part in parts.chain(cookies).filter(|part| part.len() >= MIN_REDACTED_BYTES) {
                let json = serde_json::Value::from(part).to_string();
                let json = &json[1..json.len() - 1];
                spellings.extend([
                    part.into(),
                    encode_component(part).into(),
                    json.into(),
                    json.replace('/', "\\/"),
                ]);
            }
        }
        spellings.sort_by_key(|spelling: &String| std::cmp::Reverse(spelling.len()));
        spellings
            .iter()
            .fold(text.into(), |text: String, spelling| text.replace(spelling, "[redacted]"))
    }
}

/// Adds `secret` to `request`. The error does not contain it.
pub(crate) fn add_credential(
    request: &mut Request,
    placement: &Placement,
    secret: &str,
) -> Result<(), String> {
    let (name, value) = match placement {
        Placement::Basic if !secret.contains(':') => {
            return Err("a basic credential has the form `user:password`".into());
        }
        Placement::Basic => parse_header("authorization", &format_basic_authorization(secret))?,
        Placement::Authorization(scheme) => {
            let prefix =
                secret.split_once(' ').filter(|(prefix, _)| prefix.eq_ignore_ascii_case(scheme));
            let token = prefix.map_or(secret, |(_, token)| token);
            parse_header("authorization", &format!("{scheme} {token}"))?
        }
        Placement::Header(name) => parse_header(name, secret)?,
        Placement::Cookie(_) if secret.contains(';') => {
            return Err("a cookie's value cannot contain `;`".into());
        }
        Placement::Cookie(name) => {
            let cookies =
                request.headers.get(COOKIE).map(|value| String::from_utf8_lossy(value.as_bytes()));
            let mut cookies = cookies.unwrap_or_default().into_owned();
            append_pair(&mut cookies, "; ", name, secret);
            parse_header("cookie", &cookies)?
        }
        Placement::Query(name) => {
            let mut query = request.url.query().unwrap_or_default().to_owned();
            append_pair(&mut query, "&", &encode_component(name), &encode_component(secret));
            request.url.set_query(Some(&query));
            return Ok(());
        }
    };
    request.headers.insert(name, value);
    Ok(())
}
