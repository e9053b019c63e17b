//! Documents, URLs and secrets.

use crate::harness::{Api, Home, run_failing, run_successfully};

#[test]
fn a_document_at_a_url_is_called_on_its_own_origin() {
    let api = Api::start();
    let document = format!("{}/open.json", api.url);
    let arguments = ["--openapi", &document, "call", "noteList", "q=a b"];
    assert_eq!(
        run_successfully(&mut Home::new(0).create_command(&arguments)),
        "/v1/notes?q=a%20b\n"
    );
}

#[test]
fn a_secret_comes_from_a_flag_a_variable_or_a_file() {
    let api = Api::start();
    let home = Home::new(0);
    std::fs::write(home.path().join("secret"), "\u{feff}three\r\n").unwrap();
    for flags in [
        ["--header", "X-Key: one", "--credential", "token=one"],
        ["--header-env", "X-Key=SECRET", "--credential-env", "token=SECRET"],
        ["--header-file", "X-Key=secret", "--credential-file", "token=secret"],
    ] {
        let mut command = home.create_command(&["--openapi", "api.json", "--base-url", &api.url]);
        run_successfully(command.args(flags).args(["call", "noteList"]).env("SECRET", "two"));
    }
    assert_eq!(api.list_header_values("x-key"), ["one", "two", "three"]);
    assert_eq!(
        api.list_header_values("authorization"),
        ["Bearer one", "Bearer two", "Bearer three"]
    );
}

#[test]
fn headers_reach_the_documents_host_only_if_it_is_the_api_and_asks_for_them() {
    let home = Home::new(0);
    let create_command = |host: &Api, file: &str, flags: &[&str]| {
        let document = format!("{}/{file}", host.url);
        let mut command = home.create_command(&["--openapi", &document, "--header", "X-Key: k"]);
        command.args(flags).arg("list");
        command
    };
    let host = Api::start();
    run_successfully(&mut create_command(&host, "open.json", &[]));
    assert_eq!(host.list_header_values("x-key"), [""]);

    let host = Api::start();
    run_successfully(&mut create_command(&host, "private.json", &[]));
    assert_eq!(host.list_header_values("x-key"), ["", "k"]);

    let host = Api::start();
    let error = run_failing(
        &mut create_command(&host, "private.json", &["--base-url", &Api::start().url]),
        1,
    );
    assert!(error.contains("401"), "{error}");
    assert_eq!(host.list_header_values("x-key"), [""]);
}

#[test]
fn invalid_flags_are_usage_errors_that_quote_no_secret() {
    let home = Home::new(0);
    for (flags, expected) in [
        (["--header", "hunter2"], "--header takes a name and a value"),
        (["--header-env", "X-Key=hunter2"], "a variable that is not set"),
        (["--credential-file", "token=missing"], "cannot read"),
        (["--base-url", "http://user:hunter2@"], "--base-url is not a URL"),
        (["--timeout", "soon"], "--timeout is not a duration"),
        (["--include", "annotation:safe"], "annotation:read-only"),
    ] {
        let mut command = home.create_command(&["--openapi", "api.json"]);
        let error = run_failing(command.args(flags).arg("list"), 2);
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
    assert!(run_failing(&mut home.create_command(&["list"]), 2).contains("--openapi FILE_OR_URL"));
}

#[test]
fn an_unreadable_document_is_named() {
    let error =
        run_failing(&mut Home::new(0).create_command(&["--openapi", "typo.yaml", "list"]), 1);
    assert!(error.contains("typo.yaml"), "{error}");
}
