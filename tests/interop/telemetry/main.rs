//! The servers and the client of the check `telemetry`. `TELEMETRY_ROLE` selects one, and without
//! it this is a plain `run()`.

use std::error::Error;
use std::process::ExitCode;

use mcp_fn::client::Client;
use mcp_fn::http::Http;
use mcp_fn::otel::{Exporter, create_http_span};
use mcp_fn::prelude::*;
use tower_http::trace::TraceLayer;
use tracing::Instrument;
use tracing_subscriber::prelude::*;

/// Returns its argument in upper case, from a span of its own.
#[mcp_tool]
fn shout(text: &str) -> String {
    tracing::info_span!("query").in_scope(|| {
        tracing::info!("running a query");
        text.to_uppercase()
    })
}

/// Fails with an error that is masked, and that quotes its argument.
#[mcp_tool]
fn fail(text: &str) -> std::io::Result<()> {
    Err(std::io::Error::other(text))
}

/// Never returns.
#[mcp_tool]
async fn hang(ctx: Context) {
    ctx.progress(0, 1);
    std::future::pending().await
}

/// A note.
#[mcp_resource(uri = "note://{title}")]
fn note(title: &str) -> String {
    title.into()
}

/// Greets someone.
#[mcp_prompt]
fn greet(name: &str) -> String {
    format!("Hello, {name}")
}

fn install_exporter(service_name: &str) -> Result<Exporter, Box<dyn Error>> {
    let exporter = Exporter::from_env(service_name)?;
    tracing_subscriber::registry().with(exporter.create_layer()).init();
    Ok(exporter)
}

/// Serves on `port` until stdin is closed.
async fn serve_in_axum(port: u16) -> Result<(), Box<dyn Error>> {
    let _exporter = install_exporter("axum-app")?;
    let app = axum::Router::new()
        .nest_service("/mcp", Http::new().service(&mcp_fn::server!().build()?))
        .layer(TraceLayer::new_for_http().make_span_with(create_http_span));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let stdin_closed = async {
        let _ = tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(stdin_closed).await?)
}

async fn run_client(url: &str, revision: &str) -> Result<(), Box<dyn Error>> {
    let _exporter = install_exporter("agent")?;
    let client = Client::builder().revision(revision.parse()?).http(url).await?;
    client.tools().await?;
    let arguments = json!({ "text": "swordfish" });
    let call = client.call::<String>("shout", &arguments);
    assert_eq!(call.instrument(tracing::info_span!("turn")).await?, "SWORDFISH");
    assert!(client.call_tool("fail", &arguments).await?.is_error);
    assert!(client.call_tool("invented_tool", ()).await.is_err());
    assert!(client.request::<mcp_fn::JsonObject>("invented/method", ()).await.is_err());
    client.read_resource("note://swordfish").await?;
    client.close().await;
    Ok(())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let create_runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    match (std::env::var("TELEMETRY_ROLE").unwrap_or_default().as_str(), &arguments[..]) {
        ("axum", [port]) => create_runtime()?.block_on(serve_in_axum(port.parse()?))?,
        ("client", [url, revision]) => create_runtime()?.block_on(run_client(url, revision))?,
        ("own-providers", _) => return run_with_own_providers(),
        ("own-log", _) => {
            tracing_subscriber::fmt().with_writer(std::io::stderr).init();
            return Ok(mcp_fn::server!().run());
        }
        _ => return Ok(mcp_fn::server!().run()),
    }
    Ok(ExitCode::SUCCESS)
}

/// Sets up OpenTelemetry as an application does that calls no function of `mcp_fn::otel`.
fn run_with_own_providers() -> Result<ExitCode, Box<dyn Error>> {
    use mcp_fn::otel::opentelemetry::global;
    use mcp_fn::otel::opentelemetry::trace::TracerProvider;
    use opentelemetry_otlp::{MetricExporter, SpanExporter};

    let tracer_provider = opentelemetry_sdk::trace::SdkTracerProvider::builder()
        .with_batch_exporter(SpanExporter::builder().with_http().build()?)
        .build();
    let meter_provider = opentelemetry_sdk::metrics::SdkMeterProvider::builder()
        .with_periodic_exporter(MetricExporter::builder().with_http().build()?)
        .build();
    global::set_meter_provider(meter_provider.clone());
    let tracer = tracer_provider.tracer("application");
    let layer = mcp_fn::otel::tracing_opentelemetry::layer().with_tracer(tracer);
    tracing_subscriber::registry().with(layer).init();
    let exit_code = mcp_fn::server!().run();
    tracer_provider.shutdown()?;
    meter_provider.shutdown()?;
    Ok(exit_code)
}
