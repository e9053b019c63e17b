//! The variant of an untagged enum that is delivered satisfies its own bounds.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use chrono::NaiveDate;
use mcp_fn::prelude::*;
use serde_json::Value;

use crate::derived;
use crate::echo::create_echo;

const READ_AS_STRUCT: &str = "earlier struct variant";
const PATTERN: &str = "^[a-z]+$";

derived! {
    struct Page { #[schemars(range(max = 10))] size: u32, #[serde(default)] offset: u32 }
    #[serde(untagged)]
    enum Selection { Page(Page), Ids(Vec<u32>) }

    #[serde(untagged)]
    enum Name { Lower(#[schemars(pattern("^[a-z]+$"))] String), Other(String) }
    #[serde(untagged)]
    enum Host { Address(SocketAddr), Name(String) }
    #[serde(untagged)]
    enum Key { Date(NaiveDate), Name(String) }
}

#[test]
fn a_short_array_is_not_delivered_as_a_struct_with_defaults() {
    derived! {
        #[derive(Default)]
        #[serde(default)]
        struct Options { #[schemars(range(min = 1))] retries: u8 }
        #[serde(untagged)]
        enum Empty { Options(Options), Ids(Vec<u8>) }
        #[serde(untagged)]
        enum Tuple { Page(Page), Single((u32,)) }
        #[serde(untagged)]
        enum Fallback { Page(Page), Other(Value) }
    }
    create_echo::<Selection>().assert_rejects("[500]", &[READ_AS_STRUCT]);
    create_echo::<Vec<Selection>>().assert_rejects("[[1,2,3],[500]]", &["v[1]", READ_AS_STRUCT]);
    create_echo::<Empty>().assert_rejects("[]", &[READ_AS_STRUCT]);
    create_echo::<Tuple>().assert_rejects("[500]", &[READ_AS_STRUCT]);
    create_echo::<Fallback>().assert_rejects("[500]", &[READ_AS_STRUCT]);
}

#[test]
fn a_nested_array_is_not_delivered_as_a_struct_of_an_earlier_variant() {
    derived! {
        #[serde(untagged)]
        enum Request { Paged { from: Page }, Listed { from: Vec<u32> } }
        #[serde(untagged)]
        enum Rows { Pages(Vec<Page>), Cells(Vec<Vec<u32>>) }
        #[serde(untagged)]
        enum Fallback { Paged { from: Page }, Other(Value) }
    }
    create_echo::<Request>().assert_rejects(r#"{"from":[500]}"#, &["v.from", READ_AS_STRUCT]);
    create_echo::<Fallback>().assert_rejects(r#"{"from":[500]}"#, &["v.from", READ_AS_STRUCT]);
    create_echo::<Rows>().assert_rejects("[[500,1],[2]]", &["v[0]", READ_AS_STRUCT]);
    let cells = vec![vec![500], vec![1, 2, 3]];
    assert_eq!(create_echo::<Rows>().send_value(json!(cells)), Rows::Cells(cells));
}

#[test]
fn an_array_that_no_struct_reads_is_delivered() {
    derived! {
        struct Filter { limit: Option<u8>, name: Option<String> }
        #[serde(untagged)]
        enum Query { Filter(Filter), Keys(Vec<Key>) }
        struct Point { x: f64, y: f64, z: Option<f64> }
        #[serde(untagged)]
        enum Position { Named(Point), Inline { x: f64, y: f64 }, Pair(f64, f64) }
    }
    for keys in [vec![], vec![Key::Name("a".into())], vec![Key::Name("a".into()); 2]] {
        assert_eq!(create_echo::<Query>().send_value(json!(keys)), Query::Keys(keys));
    }
    let positions = vec![Position::Pair(1.0, 2.0); 3000];
    assert_eq!(create_echo::<Vec<Position>>().send_value(json!(positions)), positions);
    let selections = vec![Selection::Ids(vec![]), Selection::Ids(vec![500, 1, 2])];
    assert_eq!(create_echo::<Vec<Selection>>().send_value(json!(selections)), selections);
}

#[test]
fn an_error_in_another_value_does_not_hide_a_pattern_violation() {
    derived! {
        struct Before { host: Host, name: Name }
        struct After { name: Name, host: Host }
        struct Flattened { #[serde(flatten)] inner: After }
    }
    for sent in [r#"{"host":"db","name":"ABC"}"#, r#"{"name":"ABC","host":"db"}"#] {
        create_echo::<Before>().assert_rejects(sent, &["v.name", PATTERN]);
        create_echo::<Flattened>().assert_rejects(sent, &["v.name", PATTERN]);
    }
    create_echo::<(Name, Host)>().assert_rejects(r#"["ABC","db"]"#, &["v[0]", PATTERN]);
    create_echo::<(Host, BTreeMap<String, Name>)>()
        .assert_rejects(r#"["db",{"a":"abc","b":"ABC"}]"#, &["v[1].b", PATTERN]);
}

#[test]
fn an_error_in_the_same_value_does_not_hide_a_pattern_violation() {
    derived! {
        #[serde(untagged)]
        enum Target {
            Socket(SocketAddr),
            Ip(Address),
            Lower(#[schemars(pattern("^[a-z]+$"))] String),
            Other(String),
        }
        struct Address(SocketAddr);
        #[serde(untagged)]
        enum Entry {
            Coded { #[schemars(pattern("^[a-z]+$"))] code: String, key: Key },
            Plain { code: String, key: String },
        }
        #[serde(untagged)]
        enum Event { Dated { name: NaiveDate, id: u8 }, Named { name: Name } }
    }
    create_echo::<Target>().assert_rejects(r#""ABC""#, &[PATTERN]);
    create_echo::<Entry>().assert_rejects(r#"{"code":"ABC","key":"bob"}"#, &[PATTERN]);
    create_echo::<Event>().assert_rejects(r#"{"name":"ABC"}"#, &[PATTERN]);
}

#[test]
fn a_variant_whose_type_rejects_the_value_is_skipped_in_any_container() {
    derived! {
        enum External { Key(Key) }
        #[serde(tag = "kind", content = "content")]
        enum Adjacent { Key(Key) }
        #[serde(untagged)]
        enum Slot { Dated { when: NaiveDate }, Named { when: String } }
        #[serde(untagged)]
        enum Lookup { Owned { key: Key, owner: String }, Any { key: Key } }
        #[serde(tag = "kind")]
        enum Internal { First { key: NaiveDate }, Second { key: Key, external: External } }
        struct All { host: Host, adjacent: Adjacent, internal: Internal, slot: Slot, lookup: Lookup, keys: Vec<Key> }
    }
    let key = || Key::Name("bob".into());
    let all = All {
        host: Host::Name("db".into()),
        adjacent: Adjacent::Key(key()),
        internal: Internal::Second { key: key(), external: External::Key(key()) },
        slot: Slot::Named { when: "soon".into() },
        lookup: Lookup::Any { key: key() },
        keys: vec![key(); 3000],
    };
    assert_eq!(create_echo::<All>().send_value(json!(all)), all);
    assert_eq!(create_echo::<All>().send_value(serde_json::to_string(&all).unwrap()), all);
}
