//! An axum router with a utoipa document, called with no socket.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::support::assert_contains;
use super::*;

type Notes = Arc<Mutex<Vec<Note>>>;

#[derive(Clone, Deserialize, Serialize, ToSchema)]
struct Note {
    text: String,
    priority: Option<u8>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Format {
    uppercase: Option<bool>,
}

/// Creates a note.
#[utoipa::path(post, path = "/notes", request_body = Note, responses((status = 200, body = usize)))]
async fn create_note(State(notes): State<Notes>, Json(note): Json<Note>) -> Json<usize> {
    let mut notes = notes.lock().unwrap();
    notes.push(note);
    Json(notes.len() - 1)
}

/// Returns the text of a note.
#[utoipa::path(get, path = "/notes/{index}", params(("index" = usize, Path), Format))]
async fn get_note(
    State(notes): State<Notes>,
    Path(index): Path<usize>,
    Query(format): Query<Format>,
) -> Result<String, StatusCode> {
    let text = notes.lock().unwrap().get(index).ok_or(StatusCode::NOT_FOUND)?.text.clone();
    Ok(if format.uppercase == Some(true) { text.to_uppercase() } else { text })
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(create_note, get_note), servers((url = "/api")))]
struct Document;

#[test]
fn an_axum_router_is_called_in_process() {
    let notes = Notes::default();
    let routes =
        Router::new().route("/notes", post(create_note)).route("/notes/{index}", get(get_note));
    let router = Router::new().nest("/api", routes).with_state(Arc::clone(&notes));
    let api = OpenApi::from_value(<Document as utoipa::OpenApi>::openapi()).unwrap();
    let client = TestClient::new(create_builder(api.service(router)));
    let call = |name, arguments| client.call_tool(name, arguments).unwrap().text();

    assert_eq!(call("create_note", json!({ "body": { "text": "milk", "priority": "2" } })), "0");
    assert_eq!(notes.lock().unwrap()[0].priority, Some(2));
    assert_eq!(call("get_note", json!({ "index": 0, "uppercase": true })), "MILK");
    assert_eq!(call("get_note", json!({ "index": 1 })), "HTTP 404 Not Found");
    assert_contains(
        &call("create_note", json!({ "body": { "priority": -1 } })),
        &["body.text: missing", "body.priority"],
    );
    assert_eq!(client.server().warnings().len(), 0);
}
