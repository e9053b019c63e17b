//! No spelling of a URI reaches a protected resource through another item.

use std::collections::BTreeMap;

use mcp_fn::serde_json::Value;
use mcp_fn::{Context, Identity, Item, Kind, Next, Revision, RpcError, Server, ServerBuilder};
use mcp_fn_core::transport::Access;

use mcp_fn::prelude::json;

use crate::support::Peer;

/// A resource whose text is its URI template and the values of its variables.
fn echo_resource(uri: &'static str) -> Item {
    Item::resource(uri, move |variables: BTreeMap<String, String>, _| {
        let values: Vec<_> = variables.into_values().collect();
        std::future::ready(Ok(format!("{uri} {}", values.join("|"))))
    })
}

fn scoped_resource(uri: &'static str) -> Item {
    echo_resource(uri).scope("admin")
}

fn build_server(items: impl IntoIterator<Item = Item>) -> Server {
    items.into_iter().fold(ServerBuilder::new("files", "1"), ServerBuilder::item).build().unwrap()
}

fn connect(server: &Server, access: Access) -> Peer {
    let mut peer = Peer::with_access(server, access);
    peer.open(Revision::LATEST, json!({}));
    peer
}

fn connect_as_admin(server: &Server) -> Peer {
    connect(server, server.resolve_access(Identity::new("issuer", "admin").with_scopes(["admin"])))
}

/// The resource's text, or the error code.
fn read_resource(peer: &mut Peer, uri: &str) -> Result<String, i64> {
    let reply = peer.request("resources/read", json!({ "uri": uri }));
    match &reply["result"]["contents"][0]["text"] {
        Value::String(text) => Ok(text.clone()),
        _ => Err(reply["error"]["code"].as_i64().unwrap()),
    }
}

const FORBIDDEN: Result<String, i64> = Err(RpcError::INSUFFICIENT_SCOPE as i64);
const NOT_FOUND: Result<String, i64> = Err(RpcError::INVALID_PARAMS as i64);

/// Spellings of `files://private/key`.
const SPELLINGS: [&str; 19] = [
    "files://private/key",
    "files://%70rivate/key",
    "files://private%2Fkey",
    "files://private%2fkey",
    "files://%2570rivate/key",
    "files://private%25252Fkey",
    "files://%%37%30rivate/key",
    "files://./private/key",
    "files://%2E/private/./key",
    "files://.//private//key/",
    "files://public/../private/key",
    "files://private\\key",
    "files://.%5Cprivate%5Ckey",
    "FILES://private/key",
    "files://PRIVATE/key",
    "files://private/key?version=1",
    "files://private/key#top",
    "files://./private/key%3Fversion=1",
    "files:///private/key",
];

const PROTECTED_URIS: [&str; 6] = [
    "files://private/{+p}",
    "files://private/{name}",
    "files://{directory}/key",
    "files://private/key",
    "Files://Private/{+p}",
    "files://%70rivate/key",
];

#[test]
fn no_spelling_bypasses_a_scope() {
    for protected in PROTECTED_URIS {
        let server = build_server([echo_resource("files://{+path}"), scoped_resource(protected)]);
        let mut peer = connect(&server, Access::Anonymous);
        for uri in SPELLINGS {
            assert_eq!(read_resource(&mut peer, uri), FORBIDDEN, "{uri} with {protected}");
        }
        assert_eq!(
            read_resource(&mut peer, "files://./a//b?c").unwrap(),
            "files://{+path} ./a//b?c"
        );
    }
}

#[test]
fn no_spelling_reaches_a_hidden_or_filtered_resource() {
    for protected in PROTECTED_URIS {
        let hiding = build_server([echo_resource("files://{+path}"), echo_resource(protected)]);
        assert!(hiding.set_hidden(Kind::Resource, protected, true));
        let filtering = ServerBuilder::new("files", "1")
            .item(echo_resource("files://{+path}"))
            .item(echo_resource(protected))
            .filter(move |_, item| item.key != protected);
        for server in [hiding, filtering.build().unwrap()] {
            let mut peer = connect_as_admin(&server);
            for uri in SPELLINGS {
                assert_eq!(read_resource(&mut peer, uri), NOT_FOUND, "{uri} with {protected}");
            }
        }
    }
}

#[test]
fn no_spelling_bypasses_the_middleware_of_a_mounted_server() {
    let private = ServerBuilder::new("private", "1")
        .item(echo_resource("files://private/{+p}"))
        .middleware(async |_: Context, _: Next| Err(RpcError::new(403, "Forbidden.")));
    let builder = ServerBuilder::new("files", "1").item(echo_resource("files://{+path}"));
    let mut peer = connect_as_admin(&builder.mount(private).build().unwrap());
    for uri in SPELLINGS {
        assert!(read_resource(&mut peer, uri).is_err(), "{uri}");
    }
}

#[test]
fn an_authorized_caller_is_served_by_the_protected_item() {
    let forward = async |_: Context, next: Next| next.run().await;
    let private = || scoped_resource("files://private/{+p}");
    for private in [private(), private().middleware(forward)] {
        let mut peer = connect_as_admin(&build_server([echo_resource("files://{+path}"), private]));
        for directory in ["%70rivate/", "private%2F", "./private/", "private%5C"] {
            let text = read_resource(&mut peer, &format!("files://{directory}%2541"));
            assert_eq!(text.unwrap(), "files://private/{+p} %41", "{directory}");
        }
    }
}

#[test]
fn a_fixed_uri_matches_percent_encoded_and_with_its_scheme_in_another_case() {
    let uris = ["config://app/é", "Mail://a%40b/c?d=1"];
    let mut peer = connect(&build_server(uris.map(echo_resource)), Access::Anonymous);
    for uri in ["config://%61pp/%c3%a9", "CONFIG://app/é", "config%3A%2F%2Fapp%2Fé"] {
        assert_eq!(read_resource(&mut peer, uri).unwrap(), "config://app/é ", "{uri}");
    }
    for uri in ["mail://a%40b/c?d=1", "mail://a@b%2Fc?d%3D1"] {
        assert_eq!(read_resource(&mut peer, uri).unwrap(), "Mail://a%40b/c?d=1 ", "{uri}");
    }
    assert_eq!(read_resource(&mut peer, "config://app/%25C3%25A9"), NOT_FOUND);
}

#[test]
fn a_simple_variable_receives_an_encoded_slash_unless_it_shadows_a_protected_resource() {
    let server = build_server([
        echo_resource("repo://{name}"),
        echo_resource("repo://{name}/{path}"),
        scoped_resource("repo://private/{path}"),
    ]);
    let mut peer = connect(&server, Access::Anonymous);
    assert_eq!(read_resource(&mut peer, "repo://A%2Fb").unwrap(), "repo://{name} A/b");
    assert_eq!(read_resource(&mut peer, "repo://%%34%31").unwrap(), "repo://{name} %41");
    assert_eq!(read_resource(&mut peer, "repo://private%2Fb"), FORBIDDEN);
}

#[test]
fn a_public_item_that_is_more_specific_than_a_scoped_one_stays_public() {
    let server = build_server([
        scoped_resource("doc://{+path}"),
        echo_resource("doc://Public/{+path}"),
        echo_resource("doc://{id}#summary"),
        echo_resource("doc://{id}/"),
    ]);
    let mut peer = connect(&server, Access::Anonymous);
    for uri in ["doc://Public/A//b?c", "doc://1#summary", "doc://1/"] {
        assert!(read_resource(&mut peer, uri).is_ok(), "{uri}");
    }
    assert_eq!(read_resource(&mut peer, "doc://Public/%252E%252E/key"), FORBIDDEN);
}

#[test]
fn a_removed_resource_protects_nothing() {
    for protected in PROTECTED_URIS {
        let server = build_server([echo_resource("files://{+path}"), scoped_resource(protected)]);
        assert!(server.remove(Kind::Resource, protected));
        let text = read_resource(&mut connect(&server, Access::Anonymous), "files://./private/key");
        assert_eq!(text.unwrap(), "files://{+path} ./private/key");
    }
}

/// Percent-encodes a random subset of the characters of `uri`, with hex digits in either case.
fn encode_randomly(uri: &str, random: &mut fastrand::Rng) -> String {
    let probability = random.f32();
    let mut encoded = String::new();
    for character in uri.chars() {
        if random.f32() >= probability {
            encoded.push(character);
            continue;
        }
        for byte in character.to_string().bytes() {
            encoded += &if random.bool() { format!("%{byte:02x}") } else { format!("%{byte:02X}") };
        }
    }
    encoded
}

#[test]
fn every_percent_encoded_spelling_is_authorized_like_the_plain_uri() {
    let server = build_server([
        echo_resource("files://{+path}"),
        scoped_resource("files://private/{+path}"),
        echo_resource("files://private/shared/{+path}"),
        echo_resource("files://private/a@b"),
        scoped_resource("files://{directory}/é key"),
        echo_resource("files://hidden/{+path}"),
        echo_resource("users://{name}"),
        scoped_resource("users://{name}/private"),
        scoped_resource("users://a@b"),
    ]);
    server.set_hidden(Kind::Resource, "files://hidden/{+path}", true);
    let segments = ["private", "shared", "hidden", "é key", "a@b", "x"];
    let mut random = fastrand::Rng::with_seed(1);
    for mut peer in [connect(&server, Access::Anonymous), connect_as_admin(&server)] {
        for _ in 0..1500 {
            let mut path = Vec::new();
            for _ in 0..random.usize(1..4) {
                path.push(random.choice(segments).unwrap());
            }
            let is_user = matches!(path[..], [_] | [_, "private"]) && random.bool();
            let plain = format!("{}://{}", if is_user { "users" } else { "files" }, path.join("/"));
            let encoded = encode_randomly(&plain, &mut random);
            let expected = read_resource(&mut peer, &plain).err();
            assert_eq!(read_resource(&mut peer, &encoded).err(), expected, "{encoded} for {plain}");
        }
    }
}
