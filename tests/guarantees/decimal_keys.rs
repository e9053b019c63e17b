//! The keys of a map are not rounded or merged.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use mcp_fn::prelude::*;
use rust_decimal::Decimal;

use crate::derived;
use crate::echo::create_echo;

const LONG_KEY: &str = "0.12345678901234567890123456789";

#[test]
fn a_decimal_key_that_would_be_rounded_is_rejected() {
    derived! {
        struct Book { name: String, #[serde(flatten)] levels: BTreeMap<Decimal, u8> }
    }
    let mut prices = create_echo::<BTreeMap<Decimal, u8>>();
    for key in
        [LONG_KEY, "+.123_456_789_012_345_678_901_234_567_89", "9.9999999999999999999999999999"]
    {
        prices.assert_rejects(json!({ "1": 1, key: 2 }), &["at most 28 digits"]);
    }
    create_echo::<Vec<Book>>()
        .assert_rejects(json!([{ "name": "a", LONG_KEY: 1 }]), &["v[0]", "at most 28 digits"]);
    let expected = [(Decimal::new(15, 1), 1), (Decimal::MAX, 2)];
    assert_eq!(
        prices.send_value(json!({ "1.5": 1, Decimal::MAX.to_string(): 2 })),
        expected.into()
    );
}

#[test]
fn two_spellings_of_a_decimal_key_are_rejected() {
    for sent in
        [r#"{"1.5":1,"1.50":2}"#, r#"{"10":1,"1e1":2}"#, r#"{"01":1,"1":2}"#, r#"{"0":1,"-0":2}"#]
    {
        create_echo::<BTreeMap<Decimal, u8>>().assert_rejects(sent, &["given twice"]);
        create_echo::<BTreeMap<BigDecimal, u8>>().assert_rejects(sent, &["given twice"]);
        assert_eq!(create_echo::<BTreeMap<String, u8>>().send_value(sent).len(), 2);
    }
}

#[test]
fn a_key_type_that_holds_every_digit_is_accepted() {
    let sent = json!({ LONG_KEY: 1 });
    assert_eq!(create_echo::<BTreeMap<String, u8>>().send_value(&sent)[LONG_KEY], 1);
    let expected = [(LONG_KEY.parse().unwrap(), 1)];
    assert_eq!(create_echo::<BTreeMap<BigDecimal, u8>>().send_value(&sent), expected.into());
    let sent = json!({ u128::MAX.to_string(): 1 });
    assert_eq!(create_echo::<BTreeMap<u128, u8>>().send_value(sent)[&u128::MAX], 1);
}

#[test]
fn an_exponent_does_not_round_a_decimal() {
    for text in ["1e-29", "1.234567890123456789e-20"] {
        create_echo::<Decimal>().assert_rejects(json!(text), &[]);
        create_echo::<BTreeMap<Decimal, u8>>().assert_rejects(json!({ text: 1 }), &[]);
    }
}
