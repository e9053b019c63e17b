use std::num::{NonZeroI32, NonZeroU8};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{choose_one, generate_edge_case_text, run_with_seeds};
use crate::echo::{EchoValue, create_echo};
use crate::types::*;

const CASES: u64 = 300;

/// `value` as a host sends it, with absent fields left out.
fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(|member| *member = without_nulls(member.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}

/// Any value fits the input schema and arrives unchanged, also when its neighbour needs repair,
/// and comes back as a result that fits the output schema.
fn holds_for<T: EchoValue + 'static>(make: impl Fn(&mut Rng) -> T) {
    let (mut alone, mut beside_a_repair) = (create_echo::<T>(), create_echo::<(T, u8)>());
    let [input, output] = ["inputSchema", "outputSchema"]
        .map(|schema| jsonschema::validator_for(&alone.tool[schema]).unwrap());
    run_with_seeds(CASES, |rng| {
        let value = make(rng);
        let sent = serde_json::to_string(&value).unwrap();
        let arguments = format!(r#"{{"v":{sent}}}"#);
        input.validate(&without_nulls(arguments.parse().unwrap())).unwrap();
        output.validate(&alone.peer.call("echo", arguments)["structuredContent"]).unwrap();
        assert_eq!(alone.send_value(&sent), value);
        assert_eq!(beside_a_repair.send_value(format!(r#"[{sent},"1"]"#)), (value, 1));
    });
}

fn several<T, C: FromIterator<T>>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> C {
    (0..rng.usize(..3)).map(|_| make(rng)).collect()
}

fn any_retry(rng: &mut Rng) -> Retry {
    let label = Some(generate_edge_case_text(rng).chars().take(8).collect())
        .filter(|l: &String| !l.is_empty());
    Retry { times: rng.u8(1..=5), dry_run: rng.bool(), label }
}

fn any_level(rng: &mut Rng) -> Level {
    choose_one(rng, &[Level::Quiet, Level::Normal, Level::Loud])
}

fn any_window(rng: &mut Rng) -> Window {
    Window { from: rng.i32(-10..=10) }
}

fn any_internal(rng: &mut Rng) -> Internal {
    let scale = Internal::Scale { factor: rng.f64() * f64::from(rng.u8(..=2)) };
    let variants = [Internal::Stop, scale, Internal::Again(any_retry(rng))];
    choose_one(rng, &variants)
}

fn any_folder(rng: &mut Rng) -> Folder {
    let file = |rng: &mut Rng| File {
        size: rng.u32(..=100),
        archive: rng.bool().then(|| any_folder(rng)),
    };
    Folder { files: several(rng, file) }
}

#[test]
fn values_of_tagged_enums_survive() {
    holds_for(any_internal);
    holds_for(|rng| match rng.u8(..4) {
        0 => External::Stop,
        1 => External::Wait(rng.u32(..=60)),
        2 => External::Move(rng.i8(..), rng.i8(..)),
        _ => External::Again { retry: any_retry(rng) },
    });
    holds_for(|rng| match rng.u8(..3) {
        0 => Adjacent::Stop,
        1 => Adjacent::Name(rng.lowercase().into()),
        _ => Adjacent::Again(any_retry(rng)),
    });
}

#[test]
fn values_of_an_untagged_enum_survive() {
    let leaf = |rng: &mut Rng| match rng.u8(..3) {
        0 => Untagged::Count(rng.i64(..)),
        1 => Untagged::Word(generate_edge_case_text(rng)),
        _ => Untagged::Again(any_retry(rng)),
    };
    holds_for(|rng| if rng.bool() { leaf(rng) } else { Untagged::Several(several(rng, leaf)) });
}

#[test]
fn values_of_flattened_structs_survive() {
    holds_for(|rng| Flattened {
        id: rng.u64(..),
        action: any_internal(rng),
        window: any_window(rng),
    });
    let entry = |rng: &mut Rng| (generate_edge_case_text(rng), rng.i32(..));
    holds_for(|rng| Open { id: rng.u64(..), rest: several(rng, entry) });
}

#[test]
fn values_of_recursive_and_oddly_named_types_survive() {
    holds_for(any_folder);
    holds_for(|rng| Page {
        first_item: Keywords {
            format: rng.u32(..),
            properties: any_window(rng),
            default: rng.bool(),
            reference: generate_edge_case_text(rng),
            r#type: any_level(rng),
        },
    });
}

#[test]
fn collections_and_extreme_numbers_survive() {
    holds_for(|rng| Collections {
        set: several(rng, |rng| (rng.u128(..), rng.i8(..))),
        by_number: several(rng, |rng| (rng.i16(..), any_retry(rng))),
        by_level: several(rng, |rng| (any_level(rng), rng.char(..))),
        pair: (NonZeroU8::new(rng.u8(1..)).unwrap(), generate_edge_case_text(rng)),
        triple: [rng.i32(..0), rng.i32(1..), i32::MIN].map(|n| NonZeroI32::new(n).unwrap()),
        floats: (
            -f32::from_bits(rng.u32(..=f32::MAX.to_bits())),
            f64::from_bits(rng.u64(..=f64::MAX.to_bits())),
        ),
    });
}

#[test]
fn loose_json_survives() {
    holds_for(|rng| {
        let inner =
            json!({ generate_edge_case_text(rng): [[rng.f64()], generate_edge_case_text(rng)] });
        let values =
            [json!(generate_edge_case_text(rng)), json!([rng.i64(..), rng.bool(), inner]), inner];
        choose_one(rng, &values)
    });
}
