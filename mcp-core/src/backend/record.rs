//! The versioned JSON of stored records.

use serde::de::DeserializeOwned;

use crate::json;

/// A record whose JSON has its format version in the member `format`.
#[doc(hidden)]
pub trait VersionedRecord: DeserializeOwned {
    /// The version that this release reads and writes.
    const FORMAT: u32;

    /// The record's `format` member.
    fn get_format(&self) -> u32;

    /// `None` for a record of another version, which is rejected and never misread.
    fn parse_stored(text: &str) -> Option<Self> {
        json::parse::<Self>(text).ok().filter(|record| record.get_format() == Self::FORMAT)
    }
}
