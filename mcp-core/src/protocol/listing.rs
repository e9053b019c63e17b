//! The lists of items, and their cursors.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::RpcError;

/// The item lists of a server. The protocol has a list method for each except `Methods`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Listing {
    Tools,
    Resources,
    Templates,
    Prompts,
    Methods,
}

impl Listing {
    /// The field of the list's result.
    pub(crate) fn get_result_field(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Prompts => "prompts",
            Self::Methods => "methods",
        }
    }

    /// A cursor encodes the last key that was sent, so it remains valid when the list changes.
    pub(crate) fn encode_cursor(self, last_key: &str) -> String {
        URL_SAFE_NO_PAD.encode(format!("{}\0{last_key}", self.get_result_field()))
    }

    pub(crate) fn decode_cursor(self, cursor: &str) -> Result<String, RpcError> {
        let text =
            URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let key = text
            .as_ref()
            .and_then(|text| text.strip_prefix(self.get_result_field())?.strip_prefix('\0'));
        key.map(String::from).ok_or_else(|| {
            RpcError::invalid_params("The cursor is not from this list. Start again without one.")
        })
    }
}
