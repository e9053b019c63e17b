//! Over seeded random values: a delivered value satisfies the bounds of its own variants.

use std::net::SocketAddr;

use chrono::NaiveDate;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::derived;
use crate::echo::create_echo;

derived! {
    struct Page { #[schemars(range(max = 10))] size: u32, #[serde(default)] offset: u32 }
    #[serde(untagged)]
    enum Leaf {
        Date(NaiveDate),
        Lower(#[schemars(pattern("^[a-z]+$"))] String),
        Page(Page),
        Text(String),
        Numbers(Vec<u32>),
    }
    #[serde(untagged)]
    enum Host { Address(SocketAddr), Name(String) }
    #[serde(untagged)]
    enum Tree {
        Paged { first: Page, host: Host },
        Dated { first: NaiveDate, second: Leaf },
        Pair { first: Leaf, second: Leaf, host: Host },
        Single { first: Leaf },
        Branches(Vec<Tree>),
        Leaf(Leaf),
    }
}

impl Leaf {
    fn is_within_bounds(&self) -> bool {
        match self {
            Self::Lower(text) => text.bytes().all(|byte| byte.is_ascii_lowercase()),
            Self::Page(page) => page.size <= 10,
            _ => true,
        }
    }
}

impl Tree {
    fn is_within_bounds(&self) -> bool {
        match self {
            Self::Paged { first, .. } => first.size <= 10,
            Self::Dated { second: leaf, .. } | Self::Single { first: leaf } | Self::Leaf(leaf) => {
                leaf.is_within_bounds()
            }
            Self::Pair { first, second, .. } => {
                first.is_within_bounds() && second.is_within_bounds()
            }
            Self::Branches(trees) => trees.iter().all(Self::is_within_bounds),
        }
    }
}

fn generate_leaf(rng: &mut Rng) -> Value {
    let leaves =
        json!(["abc", "abc", "ABC", "2027-01-31", [500], [500, 1], [500, 1, 2], [], { "size": 1 }]);
    rng.choice(leaves.as_array().unwrap()).unwrap().clone()
}

fn generate_tree(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..4) {
        0 if depth > 0 => (0..rng.u8(1..3)).map(|_| generate_tree(rng, depth - 1)).collect(),
        1 => generate_leaf(rng),
        _ => {
            let mut tree = json!({ "first": generate_leaf(rng) });
            if rng.bool() {
                tree["second"] = generate_leaf(rng);
            }
            if rng.bool() {
                tree["host"] = json!(if rng.bool() { "db" } else { "127.0.0.1:1" });
            }
            tree
        }
    }
}

#[test]
fn a_delivered_value_satisfies_the_bounds_of_its_variants() {
    let mut rng = Rng::with_seed(1);
    let mut echo = create_echo::<Tree>();
    let mut delivered_count = 0;
    for _ in 0..2000 {
        let sent = generate_tree(&mut rng, 2);
        let result = echo.peer.call("echo", json!({ "v": sent }));
        let Ok(expected) = serde_json::from_value::<Tree>(sent.clone()) else { continue };
        if result["isError"] != true {
            assert!(expected.is_within_bounds(), "{sent} was delivered as {expected:?}");
            delivered_count += 1;
        }
    }
    assert!(delivered_count > 200, "only {delivered_count} values were delivered");
}
