//! A mock authorization server on loopback, whose documents and keys a test controls.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use crate::server::PUBLIC_URL;

pub const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";

pub fn encode_base64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn get_unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// Returns `base` with the members of `overrides`. A null member removes its key.
pub fn merge_json(mut base: Value, overrides: Value) -> Value {
    let members = base.as_object_mut().unwrap();
    members.extend(overrides.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    base
}

/// A signing key, derived from its key id.
#[derive(Clone, Copy)]
pub struct Key(pub u8);

impl Key {
    fn derive_key_pair(self) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[self.0; 32]).unwrap()
    }

    pub fn to_jwk(self) -> Value {
        let public_key = encode_base64(self.derive_key_pair().public_key());
        json!({ "kty": "OKP", "crv": "Ed25519", "kid": self.0.to_string(), "x": public_key })
    }

    pub fn sign(self, header_overrides: Value, claims: &Value) -> String {
        let header = json!({ "alg": "EdDSA", "kid": self.0.to_string() });
        let header = merge_json(header, header_overrides);
        let signing_input =
            format!("{}.{}", encode_base64(header.to_string()), encode_base64(claims.to_string()));
        let signature = self.derive_key_pair().sign(signing_input.as_bytes());
        format!("{signing_input}.{}", encode_base64(signature))
    }
}

#[derive(Default)]
struct IssuerState {
    /// The HTTP response for each path.
    responses: HashMap<String, String>,
    requested_paths: Vec<String>,
    is_down: bool,
}

pub struct Issuer {
    pub url: String,
    state: Arc<Mutex<IssuerState>>,
}

impl Issuer {
    /// Starts an issuer that publishes `Key(1)`.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Self { url, state: Arc::default() };
        issuer.publish(METADATA_PATH, issuer.build_metadata());
        issuer.publish_keys([Key(1).to_jwk()]);
        let state = Arc::clone(&issuer.state);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                handle_connection(socket, &state);
            }
        });
        issuer
    }

    pub fn build_metadata(&self) -> Value {
        json!({ "issuer": self.url, "jwks_uri": format!("{}/keys", self.url) })
    }

    /// Sets the response for `path`. `status` may be followed by header lines.
    pub fn set_response(&self, path: &str, status: &str, body: String) {
        self.state.lock().unwrap().responses.insert(path.into(), format_response(status, &body));
    }

    pub fn publish(&self, path: &str, document: Value) {
        self.set_response(path, "200 OK", document.to_string());
    }

    pub fn publish_keys(&self, keys: impl Into<Vec<Value>>) {
        self.publish("/keys", json!({ "keys": keys.into() }));
    }

    /// While `is_down`, the issuer closes each connection without a response.
    pub fn set_down(&self, is_down: bool) {
        self.state.lock().unwrap().is_down = is_down;
    }

    pub fn count_requests(&self, path: &str) -> usize {
        let state = self.state.lock().unwrap();
        state.requested_paths.iter().filter(|requested_path| *requested_path == path).count()
    }

    /// Returns the claims of a valid token for the subject `ann`, merged with `overrides`.
    pub fn build_claims(&self, overrides: Value) -> Value {
        let expiry = get_unix_time() + 3600;
        let claims = json!({ "iss": self.url, "aud": PUBLIC_URL, "sub": "ann", "exp": expiry });
        merge_json(claims, overrides)
    }

    pub fn issue_token(&self, claim_overrides: Value) -> String {
        Key(1).sign(json!({}), &self.build_claims(claim_overrides))
    }

    pub fn issue_token_with(&self, key: Key) -> String {
        key.sign(json!({}), &self.build_claims(json!({})))
    }
}

fn format_response(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}")
}

fn handle_connection(mut socket: TcpStream, state: &Mutex<IssuerState>) {
    let lines = BufReader::new(&socket).lines().map_while(Result::ok);
    let header_lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = header_lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let mut state = state.lock().unwrap();
    state.requested_paths.push(path.into());
    if !state.is_down {
        let not_found = format_response("404 Not Found", "");
        // The server under test closes the connection if the body exceeds its limit.
        let _ = socket.write_all(state.responses.get(path).unwrap_or(&not_found).as_bytes());
    }
}
