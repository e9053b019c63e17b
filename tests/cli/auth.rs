//! The flags and variables that set up authorization.

use crate::harness::tests;
use crate::home::{CommandOutput, Home};

const SECRET: &str = "a-secret-of-the-team";

fn serve(home: &Home, flags: &str) -> std::process::Command {
    home.create_command(&Vec::from_iter(
        "serve --http 0".split(' ').chain(flags.split_whitespace()),
    ))
}

/// The status that each token gets from a server that `command` starts.
#[cfg(feature = "auth")]
fn statuses<const N: usize>(command: &mut std::process::Command, tokens: [&str; N]) -> [u16; N] {
    let server = crate::support::Process::spawn(command);
    server.wait_for_stderr("/mcp");
    let stderr = server.stderr();
    let url = stderr.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.build().new_agent();
    tokens.map(|token| {
        // With no session to end, a caller who gets in is told 405.
        let request = agent.delete(url).header("authorization", format!("Bearer {token}"));
        request.call().unwrap().status().as_u16()
    })
}

tests! {
    #[cfg(feature = "auth")]
    fn the_token_comes_from_a_file_or_else_from_the_variable() {
        let (home, other) = (Home::new(), "the-secret-in-the-variable");
        home.write("project/token", format!("{SECRET}\n"));
        for (flags, expected) in [("--token-file token", [405, 401]), ("", [401, 405])] {
            let mut command = serve(&home, flags);
            assert_eq!(statuses(command.env("MCP_STATIC_TOKEN", other), [SECRET, other]), expected);
        }
    }

    #[cfg(feature = "auth")]
    fn authorization_that_is_set_up_by_halves_stops_the_start() {
        let home = Home::new();
        home.write("project/token", SECRET);
        let oauth = "--oauth-issuer https://issuer.test --public-url https://notes.test/mcp";
        for (flags, code, advice) in [
            ("--oauth-issuer https://issuer.test", 2, "--public-url"),
            ("--public-url https://notes.test/mcp", 2, "--oauth-issuer"),
            ("--require-scope read --token-file token", 2, "--oauth-issuer"),
            ("--token-scope read", 2, "needs a token"),
            ("--token-file absent", 1, "--token-file"),
            (&format!("{oauth} --token-file token"), 2, "not both"),
            (&oauth.replace("https://issuer", "http://issuer"), 2, "must use https"),
        ] {
            CommandOutput::from(&mut serve(&home, flags)).assert_exit(code, &[advice]);
        }
        CommandOutput::from(serve(&home, "").env("MCP_STATIC_TOKEN", "")).assert_exit(2, &["16 or more"]);
    }

    #[cfg(all(feature = "http", not(feature = "auth")))]
    fn a_build_without_authorization_does_not_ignore_its_settings() {
        let (home, advice) = (Home::new(), [r#"features = ["auth"]"#]);
        Ran::from(&mut serve(&home, "--token-file token")).ends(2, &advice);
        Ran::from(serve(&home, "").env("MCP_STATIC_TOKEN", SECRET)).ends(2, &advice);
    }
}
