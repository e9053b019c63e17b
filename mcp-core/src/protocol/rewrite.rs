//! Copies of a request with other parameters.

use super::{Incoming, Request, RpcError};
use crate::json::{self, Members};

impl Request {
    /// A copy in which each key of `replacements` has that raw JSON value in `params`.
    pub(crate) fn replace_params(
        &self,
        replacements: &[(&str, &str)],
        max_depth: usize,
    ) -> Result<Self, RpcError> {
        let keys: Vec<_> = replacements.iter().map(|(key, _)| json::quote(key)).collect();
        let mut params: Members = self.params()?;
        for (key, (_, value)) in keys.iter().zip(replacements) {
            params.set(key, value);
        }
        let params = params.to_json();
        let mut message: Members = json::parse(self.text()).unwrap_or_default();
        message.set("\"params\"", &params);
        match Incoming::parse(message.to_json().into(), max_depth) {
            Incoming::Request(_, request) | Incoming::Notification(request) => Ok(request),
            _ => Err(RpcError::invalid_params(format!(
                "The new parameters are nested more than {max_depth} levels deep."
            ))),
        }
    }
}
