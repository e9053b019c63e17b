//! Types of every kind that serde has, with bounds in awkward places.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroI32, NonZeroU8};

use mcp_fn::prelude::*;

pub(crate) use crate::echo::derived;

/// Gives each type what the tests need of it.
macro_rules! data {
    ($($item:item)*) => {$(
        #[mcp_type]
        #[derive(Clone, Debug, PartialEq)]
        $item
    )*};
}
pub(crate) use data;

data! {
    pub struct Retry {
        #[schemars(range(min = 1, max = 5))]
        pub times: u8,
        #[serde(default)]
        pub dry_run: bool,
        #[schemars(length(min = 1, max = 8))]
        pub label: Option<String>,
    }

    #[derive(Eq, PartialOrd, Ord, Copy)]
    #[serde(rename_all = "lowercase")]
    pub enum Level {
        /// Barely audible.
        Quiet,
        Normal,
        /// Wakes the house.
        Loud,
    }

    pub enum External {
        Stop,
        Wait(#[schemars(range(max = 60))] u32),
        Move(i8, i8),
        Again { retry: Retry },
    }

    #[serde(tag = "kind", rename_all = "snake_case")]
    pub enum Internal {
        Stop,
        Scale { #[schemars(range(min = 0, max = 2))] factor: f64 },
        Again(Retry),
    }

    #[serde(tag = "t", content = "c")]
    pub enum Adjacent {
        Stop,
        Name(#[schemars(pattern("^[a-z]+$"))] String),
        Again(Retry),
    }

    #[serde(untagged)]
    pub enum Untagged {
        Count(i64),
        Word(String),
        Again(Retry),
        Several(Vec<Untagged>),
    }

    pub struct Flattened {
        pub id: u64,
        #[serde(flatten)]
        pub action: Internal,
        #[serde(flatten)]
        pub window: Window,
    }

    pub struct Window {
        #[schemars(range(min = -10, max = 10))]
        pub from: i32,
    }

    pub struct Open {
        pub id: u64,
        #[serde(flatten)]
        pub rest: BTreeMap<String, i32>,
    }

    pub struct Folder {
        pub files: Vec<File>,
    }

    pub struct File {
        #[schemars(range(max = 100))]
        pub size: u32,
        pub archive: Option<Folder>,
    }

    #[serde(rename = "a/page <of> ~things%20", rename_all = "camelCase")]
    pub struct Page<T> {
        pub first_item: T,
    }

    /// Its fields are named as keywords are.
    pub struct Keywords {
        pub format: u32,
        pub properties: Window,
        pub default: bool,
        #[serde(rename = "$ref")]
        pub reference: String,
        pub r#type: Level,
    }

    pub struct Collections {
        pub set: BTreeSet<(u128, i8)>,
        pub by_number: BTreeMap<i16, Retry>,
        pub by_level: BTreeMap<Level, char>,
        pub pair: (NonZeroU8, String),
        pub triple: [NonZeroI32; 3],
        pub floats: (f32, f64),
    }
}

pub fn retry(times: u8) -> Retry {
    Retry { times, dry_run: false, label: None }
}
