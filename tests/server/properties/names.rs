use std::collections::{BTreeMap, BTreeSet};

use mcp_fn::{Item, Json, Revision, ServerBuilder};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{generate_edge_case_text, run_with_seeds};
use crate::support::Peer;

#[test]
fn a_template_gives_back_the_values_that_it_was_expanded_with() {
    let reflect = |variables: BTreeMap<String, String>, _| async { Ok(Json(variables)) };
    let item = Item::resource("t://{a}/x/{b}.{c}/{+d}{?e,f}", reflect);
    let server = ServerBuilder::new("t", "1").item(item).build().unwrap();
    let mut peer = Peer::new(&server, Revision::LATEST);
    run_with_seeds(2000, |rng| {
        // The letter keeps a value from being empty or an absolute path.
        let values =
            [(); 6].map(|()| format!("é{}", generate_edge_case_text(rng).replace("..", "")));
        let [a, b, c, d, e, f] =
            values.each_ref().map(|value| utf8_percent_encode(value, NON_ALPHANUMERIC).to_string());
        let uri = format!("t://{a}/x/{b}.{c}/{}?f={f}&e={e}", d.replace("%2F", "/"));
        let read = peer.request_result("resources/read", json!({ "uri": uri }));
        let got: BTreeMap<String, String> =
            serde_json::from_str(read["contents"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(got.into_values().collect::<Vec<_>>(), values);
    });
}

#[test]
fn following_cursors_gives_every_item_once_and_in_order() {
    run_with_seeds(200, |rng| {
        let names: BTreeSet<_> =
            (0..rng.usize(1..30)).map(|_| generate_edge_case_text(rng) + "p").collect();
        let builder =
            ServerBuilder::new("t", "1").limits(|limits| limits.page_size = rng.usize(1..8));
        let prompts = names.iter().map(|name| Item::prompt(name, |(), _| async { Ok("") }));
        let server = prompts.fold(builder, ServerBuilder::item).build().unwrap();
        let mut peer = Peer::new(&server, Revision::LATEST);
        let (mut seen, mut params) = (Vec::<Value>::new(), Some(json!({})));
        while let Some(page) = params.map(|params| peer.request_result("prompts/list", params)) {
            seen.extend(page["prompts"].as_array().unwrap().iter().map(|p| p["name"].clone()));
            assert!(seen.len() <= names.len());
            params = page.get("nextCursor").map(|cursor| json!({ "cursor": cursor }));
        }
        assert_eq!(json!(seen), json!(names));
    });
}
