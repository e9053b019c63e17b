//! The parent of the request span. `tests/interop/checks/telemetry` covers metrics and export.

mod enclosing_span;
#[cfg(feature = "otel")]
mod propagation;

use std::sync::Once;

use mcp_fn::Revision;
use mcp_fn::client::Client;
use mcp_fn::http::Http;
use tower_http::trace::{MakeSpan, TraceLayer};
use tracing_subscriber::prelude::*;

/// A session-based and a stateless revision.
const REVISIONS: [Revision; 2] = [Revision::V2025_11_25, Revision::LATEST];

fn install_subscriber() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let subscriber = tracing_subscriber::registry();
        #[cfg(feature = "otel")]
        let subscriber = subscriber.with(propagation::create_layer());
        subscriber.init();
    });
}

/// Serves `server` in an axum app with tower-http's `TraceLayer`, and returns its URL.
async fn serve_in_axum(
    http: Http,
    server: &mcp_fn::Server,
    make_span: impl MakeSpan<axum::body::Body> + Clone + Send + Sync + 'static,
) -> String {
    install_subscriber();
    let app = axum::Router::new()
        .nest_service("/mcp", http.service(server))
        .layer(TraceLayer::new_for_http().make_span_with(make_span));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

async fn connect_client(url: &str, revision: Revision) -> Client {
    Client::builder().revision(revision).http(url).await.unwrap()
}
