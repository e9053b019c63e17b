//! The lifecycle of a server that the application serves over HTTP.

use std::io;

use mcp_fn::client::Client;
use mcp_fn::http::Http;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::harness::tests;
use crate::support::assert_contains;
use crate::{EventLog, block_on, create_builder, create_empty_builder, create_tool};

async fn call_ping(url: &str) -> String {
    Client::builder().http(url).await.unwrap().call_tool("ping", ()).await.unwrap().text()
}

tests! {
    fn a_service_in_axum_starts_the_server_and_the_app_shuts_it_down() {
        let log = EventLog::default();
        let builder = create_empty_builder().on_load(async |mount| mount.add(create_tool("ping", "pong")));
        let builder = builder.on_start(log.create_hook("start")).on_shutdown(log.create_hook("shutdown"));
        let server = builder.build().unwrap();
        block_on(async {
            let app = axum::Router::new().nest_service("/mcp", Http::new().service(&server));
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}/mcp", listener.local_addr().unwrap());
            let stopped = async move { assert_eq!(call_ping(&url).await, "pong") };
            axum::serve(listener, app).with_graceful_shutdown(stopped).await.unwrap();
            assert_eq!(log.list_events(), ["start"]);
            server.shutdown().await.unwrap();
        });
        assert_eq!(log.list_events(), ["start", "shutdown"]);
    }

    fn the_last_transport_to_end_shuts_the_server_down() {
        let log = EventLog::default();
        let server = create_builder().on_shutdown(log.create_hook("shutdown")).build().unwrap();
        block_on(async {
            let mut transports = Vec::new();
            for _ in 0..2 {
                let listener = Http::new().bind(&server, "0").await.unwrap();
                let url = listener.url();
                let (stop_sender, stopped) = oneshot::channel::<()>();
                let serving = tokio::spawn(listener.serve_until(stopped));
                assert_eq!(call_ping(&url).await, "pong");
                transports.push((url, stop_sender, serving));
            }
            for (url, stop_sender, serving) in transports {
                assert_eq!(call_ping(&url).await, "pong");
                assert!(log.list_events().is_empty());
                drop(stop_sender);
                serving.await.unwrap().unwrap();
            }
        });
        assert_eq!(log.list_events(), ["shutdown"]);
    }

    fn http_settings_from_an_initializer_are_never_ignored() {
        let create_configured = || create_builder().state_with(async || io::Result::Ok(Http::new()));
        for builder in [create_configured(), create_empty_builder().mount(create_configured())] {
            let server = builder.build().unwrap();
            let error = Http::new().try_service(&server).unwrap_err();
            assert_contains(&error.to_string(), &["Pass the `Http` to the builder's `state`"]);
        }
    }
}
