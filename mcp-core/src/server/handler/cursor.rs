//! Pagination of a tool's results.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac_sha256::Hash;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

const CHECKSUM_BYTES: usize = 4;

/// A position in a tool's results, which the model sees as an opaque string.
///
/// Take an `Option<Cursor<T>>`, and return a [`Page`]. A cursor with an invalid checksum is a tool
/// error. A cursor is neither encrypted nor signed, so it must contain nothing that grants access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor<T>(pub T);

/// One page of a tool's results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(bound(
    serialize = "T: Serialize, C: Serialize",
    deserialize = "T: Deserialize<'de>, C: DeserializeOwned"
))]
#[schemars(bound = "T: JsonSchema", rename = "Page_of_{T}")]
pub struct Page<T, C> {
    /// The results.
    pub items: Vec<T>,
    /// Pass this as the cursor to get the next page. The last page has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<Cursor<C>>,
}

impl<T, C> Page<T, C> {
    /// Creates a page. `next_position` is the start of the next page, or `None` for the last page.
    pub fn new(items: Vec<T>, next_position: Option<C>) -> Self {
        Self { items, next_cursor: next_position.map(Cursor) }
    }
}

impl<T: Serialize> Serialize for Cursor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = serde_json::to_vec(&self.0).map_err(ser::Error::custom)?;
        serializer.serialize_str(
            &URL_SAFE_NO_PAD.encode([&Hash::hash(&json)[..CHECKSUM_BYTES], &json].concat()),
        )
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Cursor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = URL_SAFE_NO_PAD.decode(String::deserialize(deserializer)?).unwrap_or_default();
        let verified = bytes
            .split_at_checked(CHECKSUM_BYTES)
            .filter(|(checksum, json)| Hash::hash(json).starts_with(checksum));
        let position = verified.and_then(|(_, json)| serde_json::from_slice(json).ok());
        position.map(Self).ok_or_else(|| {
            de::Error::custom("expected a cursor from an earlier page, or none to start over")
        })
    }
}

impl<T> JsonSchema for Cursor<T> {
    fn schema_name() -> Cow<'static, str> {
        "Cursor".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "description": "The `next_cursor` of the previous page." })
    }
}
