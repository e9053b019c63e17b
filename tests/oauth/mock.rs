//! An MCP server and its authorization server, which record their requests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_fn::client::oauth::{self, FileStore, OAuth};
use mcp_fn::client::{Client, Error};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::watch;
use url::Url;

use crate::support::TEST_TIMEOUT;

pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";
pub const ISSUER_METADATA_PATH: &str = "/.well-known/oauth-authorization-server";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub authorization: Option<String>,
    /// The query, the form or the JSON body.
    pub params: Value,
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    pub fn from_json(status: u16, body: Value) -> Self {
        let headers = vec![("content-type", "application/json".into())];
        Self { status, headers, body: body.to_string() }
    }

    pub fn from_header(status: u16, name: &'static str, value: impl Into<String>) -> Self {
        Self { status, headers: vec![(name, value.into())], body: String::new() }
    }
}

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    /// The metadata documents, by path.
    pub documents: HashMap<String, Value>,
    /// Replies that replace the normal ones, by path.
    pub replies: HashMap<&'static str, Reply>,
    /// The `WWW-Authenticate` header of a 401.
    pub challenge: Option<String>,
    /// Parameters that replace those of the authorization response. Null removes one.
    pub callback_overrides: Value,
    /// Fields that replace those of the token response. Null removes one.
    pub token_overrides: Value,
    /// The scope of each valid access token.
    pub access_tokens: HashMap<String, String>,
    /// The scope of each valid refresh token.
    pub refresh_tokens: HashMap<String, String>,
    pub disables_rotation: bool,
    pub rejects_all_tokens: bool,
    issuer: String,
}

pub struct Mock {
    pub url: String,
    pub origin: String,
    pub issuer: String,
    pub directory: TempDir,
    /// While it is true, the token endpoint processes requests and withholds its responses.
    pub is_token_response_held: watch::Sender<bool>,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub async fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let is_token_response_held = watch::Sender::new(false);
        let origin = start_server(&state, is_token_response_held.subscribe()).await;
        let issuer = start_server(&state, is_token_response_held.subscribe()).await;
        let url = format!("{origin}/mcp");
        let resource_metadata = json!({ "resource": url, "authorization_servers": [issuer] });
        *state.lock().unwrap() = State {
            documents: HashMap::from([
                (RESOURCE_METADATA_PATH.into(), resource_metadata),
                (ISSUER_METADATA_PATH.into(), build_issuer_metadata(&issuer)),
            ]),
            challenge: Some(format!(
                r#"Bearer resource_metadata="{origin}{RESOURCE_METADATA_PATH}", scope="read""#
            )),
            issuer: issuer.clone(),
            ..State::default()
        };
        let directory = TempDir::new().unwrap();
        Self { url, origin, issuer, directory, is_token_response_held, state }
    }

    /// Starts the servers, and logs in.
    pub async fn start_logged_in() -> Self {
        let mock = Self::start().await;
        mock.log_in().await.unwrap();
        mock
    }

    pub fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set_metadata(&self, path: &str, field: &str, value: Value) {
        self.lock_state().documents.get_mut(path).unwrap()[field] = value;
    }

    pub fn set_reply(&self, path: &'static str, reply: Reply) {
        self.lock_state().replies.insert(path, reply);
    }

    pub fn revoke_access_tokens(&self) {
        self.lock_state().access_tokens.clear();
    }

    pub fn list_requests(&self, path: &str) -> Vec<Request> {
        self.lock_state().requests.iter().filter(|request| request.path == path).cloned().collect()
    }

    /// Lists the parameter `name` of the requests to `path` that have it.
    pub fn list_params(&self, path: &str, name: &str) -> Vec<String> {
        let requests = self.list_requests(path);
        requests.iter().filter_map(|request| Some(request.params[name].as_str()?.into())).collect()
    }

    pub fn count_logins(&self) -> usize {
        self.list_requests("/authorize").len()
    }

    /// Lists the refresh tokens that the token endpoint received.
    pub fn list_refreshes(&self) -> Vec<String> {
        self.list_params("/token", "refresh_token")
    }

    pub fn get_store_directory(&self) -> PathBuf {
        self.directory.path().join("oauth")
    }

    /// Settings that never start a login.
    pub fn create_settings(&self) -> OAuth {
        OAuth::new().store(FileStore::new(self.get_store_directory()))
    }

    pub fn create_interactive_settings(&self) -> OAuth {
        self.create_settings().on_login(async |url| {
            open_url(url).await;
            Ok(())
        })
    }

    pub async fn log_in(&self) -> Result<(), oauth::Error> {
        self.create_interactive_settings().login(&self.url).await
    }

    pub async fn connect(&self, settings: OAuth) -> Result<Client, Error> {
        Client::builder().oauth(settings).http(&self.url).await
    }

    pub fn find_record_path(&self) -> PathBuf {
        let entries = std::fs::read_dir(self.get_store_directory()).unwrap();
        let mut paths = entries.map(|entry| entry.unwrap().path());
        paths.find(|path| path.extension().unwrap() == "json").expect("a record is stored")
    }

    pub fn read_record(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.find_record_path()).unwrap()).unwrap()
    }

    pub fn edit_record(&self, edit: impl FnOnce(&mut Value)) {
        let mut record = self.read_record();
        edit(&mut record);
        std::fs::write(self.find_record_path(), record.to_string()).unwrap();
    }

    /// Makes the access token expired, in the store and on the server.
    pub fn expire_access_token(&self) {
        self.edit_record(|record| record["grant"]["expires_at_ms"] = json!(1));
        self.revoke_access_tokens();
    }
}

pub fn build_issuer_metadata(issuer: &str) -> Value {
    let origin = Url::parse(issuer).unwrap().origin().ascii_serialization();
    json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
    })
}

/// Fetches `url` and follows its redirects, as a browser does. Returns the last status.
pub async fn open_url(url: String) -> Option<u16> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
    let fetch = move || Some(config.new_agent().get(url).call().ok()?.status().as_u16());
    tokio::task::spawn_blocking(fetch).await.unwrap()
}

/// Calls the tool that requires `scope`, and returns the access token that the server received.
pub async fn call_tool(client: &Client, scope: &str) -> Result<String, Error> {
    Ok(client.call_tool(scope, json!({})).await?.text().to_string())
}

#[track_caller]
pub fn expect_oauth_error<T: std::fmt::Debug>(outcome: Result<T, Error>) -> oauth::Error {
    match outcome {
        Err(Error::OAuth(error)) => error,
        outcome => panic!("expected an OAuth error, got {outcome:?}"),
    }
}

/// Polls until `condition` returns true, without blocking the runtime.
pub async fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    };
    let outcome = tokio::time::timeout(TEST_TIMEOUT, poll).await;
    outcome.unwrap_or_else(|_| panic!("timed out waiting until {description}"));
}

/// Runs `futures` concurrently, and returns their outputs.
pub async fn join_all<T: Send + 'static>(
    futures: impl IntoIterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Vec<T> {
    tokio::task::JoinSet::from_iter(futures).join_all().await
}

async fn start_server(state: &Arc<Mutex<State>>, is_held: watch::Receiver<bool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let state = Arc::clone(state);
    let handler = move |method, uri: Uri, headers: HeaderMap, body: String| {
        let form = url::form_urlencoded::parse(uri.query().unwrap_or(&body).as_bytes());
        let params = serde_json::from_str(&body).unwrap_or_else(|_| form.into_owned().collect());
        let authorization =
            headers.get("authorization").map(|value| value.to_str().unwrap().into());
        let request = Request { method, path: uri.path().into(), authorization, params };
        let reply = state.lock().unwrap().handle_request(request);
        let mut is_held = is_held.clone();
        async move {
            if uri.path() == "/token" {
                let _ = is_held.wait_for(|&is_held| !is_held).await;
            }
            let mut response = Response::builder().status(reply.status);
            for (name, value) in reply.headers {
                response = response.header(name, value);
            }
            response.body(reply.body).unwrap()
        }
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    origin
}

fn apply_overrides(mut target: Value, overrides: &Value) -> Value {
    let fields = target.as_object_mut().unwrap();
    fields.extend(overrides.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| !value.is_null());
    target
}

impl State {
    fn handle_request(&mut self, request: Request) -> Reply {
        self.requests.push(request.clone());
        if let Some(reply) = self.replies.get(&*request.path) {
            return reply.clone();
        }
        let serial = self.requests.len();
        match &*request.path {
            "/mcp" | "/mcp/" => self.handle_mcp_request(&request),
            "/register" => {
                Reply::from_json(201, json!({ "client_id": format!("client-{serial}") }))
            }
            "/authorize" => {
                let params = json!({ "code": format!("secret-code-{serial}"), "state": request.params["state"], "iss": self.issuer });
                let mut url = Url::parse(request.params["redirect_uri"].as_str().unwrap()).unwrap();
                for (name, value) in
                    apply_overrides(params, &self.callback_overrides).as_object().unwrap()
                {
                    url.query_pairs_mut().append_pair(name, value.as_str().unwrap());
                }
                Reply::from_header(302, "location", url)
            }
            "/token" => self.handle_token_request(&request.params),
            path => match self.documents.get(path) {
                Some(document) => Reply::from_json(200, document.clone()),
                None => Reply::from_json(404, json!({ "error": "not found" })),
            },
        }
    }

    /// Returns the scope of the authorization code in `params`, if its PKCE verifier matches.
    fn verify_code(&self, params: &Value) -> Option<String> {
        let serial: usize = params["code"].as_str()?.strip_prefix("secret-code-")?.parse().ok()?;
        let authorization = &self.requests[serial - 1].params;
        let verifier = params["code_verifier"].as_str()?.as_bytes();
        let challenge =
            URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, verifier));
        let is_valid = authorization["code_challenge"] == challenge
            && authorization["code_challenge_method"] == "S256"
            && authorization["redirect_uri"] == params["redirect_uri"];
        is_valid.then(|| authorization["scope"].as_str().unwrap_or_default().into())
    }

    fn handle_token_request(&mut self, params: &Value) -> Reply {
        let refresh_token = params["refresh_token"].as_str();
        let scope = match refresh_token {
            Some(token) if self.disables_rotation => self.refresh_tokens.get(token).cloned(),
            Some(token) => self.refresh_tokens.remove(token),
            None if params["grant_type"] == "authorization_code" => self.verify_code(params),
            None => Some(params["scope"].as_str().unwrap_or_default().into()),
        };
        let Some(scope) = scope else {
            return Reply::from_json(400, json!({ "error": "invalid_grant" }));
        };
        let serial = self.list_token_requests().count();
        let access_token = format!("secret-access-{serial}");
        let mut body =
            json!({ "access_token": access_token, "token_type": "Bearer", "expires_in": 3600 });
        if !(self.disables_rotation && refresh_token.is_some()) {
            body["refresh_token"] = format!("secret-refresh-{serial}").into();
            self.refresh_tokens.insert(format!("secret-refresh-{serial}"), scope.clone());
        }
        self.access_tokens.insert(access_token, scope);
        Reply::from_json(200, apply_overrides(body, &self.token_overrides))
    }

    fn list_token_requests(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.path == "/token")
    }

    fn handle_mcp_request(&self, request: &Request) -> Reply {
        let token = request.authorization.as_ref().and_then(|value| value.strip_prefix("Bearer "));
        let scope = token.and_then(|token| self.access_tokens.get(token));
        let Some(scope) = scope.filter(|_| !self.rejects_all_tokens) else {
            let headers = self.challenge.iter().map(|value| ("www-authenticate", value.clone()));
            // A careless server echoes the token.
            return Reply {
                status: 401,
                headers: headers.collect(),
                body: format!("rejected {token:?}"),
            };
        };
        if let Some(required_scope) = request.params["params"]["name"].as_str()
            && (required_scope == "forbidden"
                || !scope.split(' ').any(|scope| scope == required_scope))
        {
            let challenge =
                format!(r#"Bearer error="insufficient_scope", scope="{required_scope}""#);
            return Reply::from_header(403, "www-authenticate", challenge);
        }
        let result = match request.params["method"].as_str() {
            Some("server/discover") => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} })
            }
            Some("initialize") => json!({ "protocolVersion": "2025-11-25", "capabilities": {} }),
            Some("tools/list") => json!({ "tools": [] }),
            Some("tools/call") => json!({ "content": [{ "type": "text", "text": token }] }),
            _ if request.method == Method::GET => return Reply::from_header(405, "allow", "POST"),
            _ => return Reply::from_header(202, "content-length", "0"),
        };
        let mut reply = Reply::from_json(
            200,
            json!({ "jsonrpc": "2.0", "id": request.params["id"], "result": result }),
        );
        reply.headers.push(("mcp-session-id", "session".into()));
        reply
    }
}
