use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn::{Server, ToolResult};

use crate::disk::DiskUsage;
use crate::web::{self, UrlCheck};

const TEST_TIMEOUT: Duration = Duration::from_secs(60);

fn build_server(timeout: Duration) -> Server {
    let agent = web::create_agent_config(timeout).proxy(None).build().new_agent();
    mcp_fn::server!(crate).state(agent).build().unwrap()
}

fn bind_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/health", listener.local_addr().unwrap());
    (listener, url)
}

/// Serves one request with `response` after `delay`, and returns the server's URL.
fn spawn_http_server(response: String, delay: Duration) -> String {
    let (listener, url) = bind_listener();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        std::thread::sleep(delay);
        stream.write_all(response.as_bytes()).unwrap();
    });
    url
}

fn format_response(status: u16) -> String {
    format!("HTTP/1.1 {status} X\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n")
}

async fn call_check_url(url: &str, timeout: Duration) -> ToolResult {
    build_server(timeout).call_tool("check_url", json!({ "url": url })).await.unwrap()
}

async fn call_disk_usage(arguments: Value) -> ToolResult {
    build_server(TEST_TIMEOUT).call_tool("disk_usage", arguments).await.unwrap()
}

#[tokio::test]
async fn a_site_is_up_when_its_own_status_is_below_400() {
    for (status, up) in [(200, true), (302, true), (404, false), (503, false)] {
        let url = spawn_http_server(format_response(status), Duration::ZERO);
        let url_check: UrlCheck = call_check_url(&url, TEST_TIMEOUT).await.value().unwrap();
        assert_eq!(
            (url_check.url, url_check.up, url_check.status, url_check.error),
            (url, up, Some(status), None)
        );
    }
}

#[tokio::test]
async fn the_time_includes_the_response_delay() {
    let url = spawn_http_server(format_response(200), Duration::from_millis(80));
    assert!(call_check_url(&url, TEST_TIMEOUT).await.value::<UrlCheck>().unwrap().time_ms >= 80);
}

#[tokio::test]
async fn a_site_that_closes_the_connection_is_down_with_a_reason() {
    let url = spawn_http_server(String::new(), Duration::ZERO);
    let url_check: UrlCheck = call_check_url(&url, TEST_TIMEOUT).await.value().unwrap();
    assert_eq!((url_check.up, url_check.status, url_check.error.is_some()), (false, None, true));
}

#[tokio::test]
async fn an_unresponsive_site_is_down_after_the_timeout() {
    let (_listener, url) = bind_listener();
    let url_check: UrlCheck =
        call_check_url(&url, Duration::from_millis(100)).await.value().unwrap();
    assert_eq!((url_check.up, url_check.status), (false, None));
    assert!(url_check.error.unwrap().contains("timeout"));
}

#[tokio::test]
async fn only_http_and_https_urls_are_accepted() {
    let (_listener, url) = bind_listener();
    for url in [&url.replace("http", "ftp"), &url.replace("http://", ""), "file:///x", "http://"] {
        let result = call_check_url(url, TEST_TIMEOUT).await;
        assert!(result.is_error && result.text().contains("https://"), "{url}: {result:?}");
    }
}

#[tokio::test]
async fn disk_usage_measures_the_root_by_default() {
    let usage: DiskUsage = call_disk_usage(json!({})).await.value().unwrap();
    assert_eq!(usage.path, "/");
    assert!(usage.total_gb > 0.0 && usage.free_gb <= usage.total_gb);
    assert!((0.0..=100.0).contains(&usage.used_percent));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_system_with_no_space_is_not_used() {
    let usage: DiskUsage = call_disk_usage(json!({ "path": "/proc" })).await.value().unwrap();
    assert_eq!((usage.total_gb, usage.used_percent), (0.0, 0.0));
}

#[cfg(unix)]
#[tokio::test]
async fn a_missing_path_is_named_in_the_error() {
    let result = call_disk_usage(json!({ "path": "/no/such/folder" })).await;
    assert!(result.is_error && result.text().contains("/no/such/folder"), "{result:?}");
}

#[tokio::test]
async fn the_info_resource_is_json_with_the_host_and_system() {
    let read_result = build_server(TEST_TIMEOUT).read_resource("server://info").await.unwrap();
    assert_eq!(read_result.contents[0].mime_type.as_deref(), Some("application/json"));
    let info: Value = read_result.text().parse().unwrap();
    assert_eq!(info["os"], std::env::consts::OS);
    assert!(!info["hostname"].as_str().unwrap().is_empty());
}

#[tokio::test]
async fn the_incident_prompt_holds_the_service_and_the_symptom() {
    let arguments = json!({ "service": "checkout", "symptom": "502s" });
    let prompt = build_server(TEST_TIMEOUT).get_prompt("incident_report", arguments).await.unwrap();
    assert!(prompt.text().contains("Service: checkout\nSymptom: 502s"));
}
