//! Credentials reach the API, and nothing else.

use mcp_fn::client::Client;
use mcp_fn::{Context, Identity, ToolError};

use super::support::assert_contains;
use super::*;

const SECRET: &str = "s3cr3t/t0ken+";

fn describe_secured(operation: Value) -> Value {
    let mut document = describe_operation("get", "/a", operation);
    document["components"]["securitySchemes"] = json!({
        "bearer": { "type": "http", "scheme": "Bearer" },
        "oauth": { "type": "oauth2", "flows": {} },
        "basic": { "type": "http", "scheme": "basic" },
        "header": { "type": "apiKey", "in": "header", "name": "X-Key" },
        "query": { "type": "apiKey", "in": "query", "name": "api_key" },
        "cookie": { "type": "apiKey", "in": "cookie", "name": "session" },
    });
    document
}

fn set_all_keys(api: OpenApi) -> OpenApi {
    ["bearer", "header", "query", "cookie"]
        .into_iter()
        .fold(api, |api, scheme| api.credential(scheme, SECRET))
}

#[test]
fn each_scheme_is_sent_in_its_location() {
    let send = |scheme: &str, secret| {
        let document = describe_secured(json!({ "security": [{ scheme: [] }] }));
        Fixture::configure(&document, |api| api.credential(scheme, secret)).send("{}")
    };
    assert_eq!(send("bearer", "abc\n").get_header("authorization"), Some("Bearer abc"));
    assert_eq!(send("oauth", "Bearer abc").get_header("authorization"), Some("Bearer abc"));
    assert_eq!(send("basic", "user:pass").get_header("authorization"), Some("Basic dXNlcjpwYXNz"));
    assert_eq!(send("header", "abc").get_header("x-key"), Some("abc"));
    assert_eq!(send("query", "a&c").target, "/a?api_key=a%26c");
    assert_eq!(send("cookie", "abc").get_header("cookie"), Some("session=abc"));
}

#[test]
fn swagger_security_definitions_are_supported() {
    let mut document = convert_to_swagger(describe_operation("get", "/a", json!({})));
    document["securityDefinitions"] = json!({ "login": { "type": "basic" } });
    document["security"] = json!([{ "login": [] }]);
    let request =
        Fixture::configure(&document, |api| api.credential("login", "user:pass")).send("{}");
    assert_eq!(request.get_header("authorization"), Some("Basic dXNlcjpwYXNz"));
}

#[test]
fn only_the_first_satisfied_requirement_is_sent() {
    let send = |security| {
        Fixture::configure(&describe_secured(json!({ "security": security })), set_all_keys)
            .send("{}")
    };
    let request = send(
        json!([{}, { "basic": [], "query": [] }, { "header": [], "cookie": [] }, { "bearer": [] }]),
    );
    assert_eq!((&*request.target, request.get_header("authorization")), ("/a", None));
    assert!(request.get_header("x-key").is_some() && request.get_header("cookie").is_some());
    assert!(!format!("{:?}", send(json!([]))).contains("s3cr3t"));
}

#[test]
fn credentials_and_operator_headers_are_not_arguments() {
    let parameter =
        |name, location| json!({ "name": name, "in": location, "required": true, "schema": {} });
    let document = describe_secured(json!({ "security": [], "parameters": [
        parameter("x-key", "header"), parameter("api_key", "query"), parameter("Authorization", "header"),
        parameter("Host", "header"), parameter("X-Tenant", "header"), parameter("filter", "query"),
    ] }));
    let fixture = Fixture::configure(&document, |api| {
        api.credential("header", SECRET).header("x-tenant", "acme")
    });
    assert_eq!(fixture.list_keys(), ["filter"]);
    let request = fixture.send(json!({ "filter": { "a": 1 } }));
    assert_eq!(
        (request.get_header("x-key"), request.get_header("x-tenant")),
        (Some(SECRET), Some("acme"))
    );
    assert_contains(
        &fixture.reject(json!({ "filter": { "api_key": "other" } })),
        &["`api_key` is set by the server"],
    );
}

#[test]
fn secrets_never_reach_an_error_a_header_listing_or_a_definition() {
    let configure = |api| {
        set_all_keys(api)
            .header("X-Other", "Token h3ader-value")
            .credential("basic", "user:passw0rd")
    };
    let document = describe_secured(json!({}));
    let fixture = Fixture::configure(&document, configure);
    let echo = r"s3cr3t/t0ken+ s3cr3t%2Ft0ken%2B s3cr3t\/t0ken+ h3ader-value passw0rd dXNlcjpwYXNzdzByZA==";
    fixture.upstream.respond(401, &[], echo);
    fixture.upstream.respond(
        200,
        &[("Link", "</a?page=2&api_key=s3cr3t%2Ft0ken%2B>; rel=\"next\"")],
        "[]",
    );
    fixture.upstream.respond(200, &[("Content-Type", "application/pdf")], "%PDF");
    fixture.upstream.disconnect();
    let mut outputs: Vec<_> = (0..4).map(|_| format!("{:?}", fixture.call("{}"))).collect();
    assert_eq!(outputs[0].matches("[redacted]").count(), 6, "{}", outputs[0]);
    assert_contains(&outputs[1], &["page=2&api_key=[redacted]"]);
    outputs.push(json!(fixture.client.server().tools()).to_string());
    let import = || configure(OpenApi::from_value(&document).unwrap());
    outputs.push(format!("{:?}", import()));
    outputs.push(get_build_error(import().credential("bearer", "s3cr3t\nx")));
    outputs.push(get_build_error(import().credential("s3cr3t", "bearer")));
    for output in outputs {
        assert!(
            ["s3cr3t", "h3ader", "passw0rd"].iter().all(|secret| !output.contains(secret)),
            "{output}"
        );
    }
}

#[test]
fn the_user_of_a_base_url_becomes_basic_authorization() {
    let upstream = Recorder::start();
    let url = upstream.get_url().replace("://", "://user:pass@");
    let api = OpenApi::from_value(describe_secured(json!({}))).unwrap().base_url(url);
    let request = Fixture { client: TestClient::new(create_builder(api)), upstream }.send("{}");
    assert_eq!(request.get_header("authorization"), Some("Basic dXNlcjpwYXNz"));
}

#[test]
fn secrets_never_reach_another_origin() {
    let other = Recorder::start();
    let fixture = Fixture::configure(&describe_secured(json!({})), set_all_keys);
    fixture.upstream.respond(302, &[("Location", &format!("{}/file", other.get_url()))], "");
    assert_eq!(
        fixture.call("{}").text(),
        format!("HTTP 302 Found\nLocation: {}/file", other.get_url())
    );
    assert_eq!(other.get_request_count(), 0);

    let mut document = describe_secured(json!({ "servers": [{ "url": other.get_url() }] }));
    document["servers"] = json!([{ "url": fixture.upstream.get_url() }]);
    let api = set_all_keys(OpenApi::from_value(document).unwrap()).header("X-Other", SECRET);
    let request =
        Fixture { client: TestClient::new(create_builder(api)), upstream: other }.send("{}");
    assert!(!format!("{request:?}").contains("s3cr3t"), "{request:?}");
}

#[test]
fn a_hook_supplies_the_secret_of_each_caller() {
    let upstream = Recorder::start();
    let api =
        OpenApi::from_value(describe_secured(json!({}))).unwrap().base_url(upstream.get_url());
    let server = build_server(api.credential_with("bearer", async |ctx: Context| {
        let identity = ctx.identity().ok_or_else(|| ToolError::new("Sign in first."))?;
        Ok(format!("token-of-{}", identity.subject))
    }));
    for subject in ["first", "second"] {
        let client = TestClient::with(
            server.clone(),
            Client::builder().identity(Identity::new("issuer", subject)),
        );
        client.call_tool("run", ()).unwrap();
        assert_eq!(
            upstream.take_request().get_header("authorization").unwrap(),
            format!("Bearer token-of-{subject}")
        );
    }
    assert_eq!(
        Fixture { client: TestClient::new(server), upstream }.reject("{}"),
        "Sign in first."
    );
}

#[cfg(feature = "http")]
#[tokio::test(flavor = "multi_thread")]
async fn the_headers_of_the_mcp_client_are_not_forwarded() {
    let upstream = Recorder::start();
    let api =
        OpenApi::from_value(describe_secured(json!({}))).unwrap().base_url(upstream.get_url());
    let service = mcp_fn::http::Http::new().service(&build_server(api));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback_service(service)).into_future(),
    );
    let client = Client::builder()
        .bearer("client-token")
        .header("X-Key", "client-key")
        .header("Cookie", "a=b");
    client.http(&url).await.unwrap().call_tool("run", ()).await.unwrap();
    let mut names: Vec<_> =
        upstream.take_request().headers.into_iter().map(|(name, _)| name).collect();
    names.sort();
    assert_eq!(names, ["accept", "host", "user-agent"]);
}
