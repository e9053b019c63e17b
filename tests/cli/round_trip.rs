//! Seeded files: installing and then uninstalling gives back every byte.

use fastrand::Rng;

use crate::harness::tests;
use crate::home::Home;
use crate::install::{CODEX, CURSOR};
use crate::support::assert_contains;

fn pick<'a>(rng: &mut Rng, options: &[&'a str]) -> &'a str {
    options[rng.usize(..options.len())]
}

fn json_object(rng: &mut Rng, indent: &str, depth: usize, mut members: Vec<String>) -> String {
    const VALUES: [&str; 7] = [
        "123456789012345678901234567890",
        "1.50",
        "1e400",
        r#""\u00e9 é \/ // \"""#,
        "[ 1,2 ]",
        "{}",
        "null",
    ];
    members
        .extend((0..rng.usize(1..4)).map(|index| format!("\"k{index}\": {}", pick(rng, &VALUES))));
    rng.shuffle(&mut members);
    let (margin, has_trailing_comma) = (indent.repeat(depth), rng.u8(..4) == 0);
    let mut text = String::from("{\n");
    for (index, member) in members.iter().enumerate() {
        let above = pick(rng, &["", "", "\n", "// above\n", "/* a\n b */\n"]);
        let comma = if has_trailing_comma || index + 1 < members.len() { "," } else { "" };
        let beside = pick(rng, &["", "", " // beside", " /* beside */"]);
        text += &format!("{above}{margin}{indent}{member}{comma}{beside}\n");
    }
    format!("{text}{}{margin}}}", pick(rng, &["", "", "// last\n"]))
}

fn json_file(rng: &mut Rng) -> String {
    let indent = pick(rng, &["  ", "    ", "\t"]);
    let servers = format!("\"mcpServers\": {}", json_object(rng, indent, 1, Vec::new()));
    format!("{}{}\n", pick(rng, &["", "// top\n"]), json_object(rng, indent, 0, vec![servers]))
}

fn toml_file(rng: &mut Rng) -> String {
    const VALUES: [&str; 6] = [
        "9_223_372_036_854_775_807",
        "0x1F",
        "'a\\b'",
        "\"\"\"\none\ntwo\"\"\"",
        "[\n  1, # one\n]",
        "{a=1}",
    ];
    let mut headers = [
        "[mcp_servers.a]",
        "[ mcp_servers.\"b c\" ] # b",
        "[profile]",
        "[[list]]",
        "[mcp_servers]",
    ];
    rng.shuffle(&mut headers);
    let mut text = String::from("model = 'm'\n");
    for header in [&[""], &headers[..rng.usize(..=headers.len())]].concat() {
        text += &format!("{}{header}\n", pick(rng, &["", "\n", "\n# above\n"]));
        for key in &["x.one", "y", "x.two"][..rng.usize(..=3)] {
            text += &format!("{key} = {}{}\n", pick(rng, &VALUES), pick(rng, &["", "  # beside"]));
        }
    }
    text + pick(rng, &["", "# last\n", "\n"])
}

fn round_trips(host: &str, file: &str, generate: fn(&mut Rng) -> String) {
    let home = Home::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let line_end = pick(rng, &["\n", "\r\n"]);
        let mut original = generate(rng).replace('\n', line_end);
        if rng.u8(..4) == 0 {
            original.truncate(original.trim_end().len());
        }
        home.write(file, &original);

        let install = ["install", host, "--env", "KEY=\"a\\b'\u{7f}", "--", "serve"];
        assert_contains(&home.run(&install).expect_success(), &["Added"]);
        let installed = home.read(file);
        if original.contains("\r\n") {
            assert!(!installed.replace("\r\n", "").contains('\n'), "seed {seed}: {installed:?}");
        }
        assert_contains(&home.run(&install).expect_success(), &["already"]);
        assert_eq!(home.read(file), installed, "seed {seed}");
        home.run(&["uninstall", host]).expect_success();
        assert_eq!(home.read(file), original, "seed {seed}, from {installed}");
    }
}

tests! {
    fn install_then_uninstall_keeps_the_rest_of_a_json_file() {
        round_trips("cursor", CURSOR, json_file);
    }

    fn install_then_uninstall_keeps_the_rest_of_a_toml_file() {
        round_trips("codex", CODEX, toml_file);
    }
}
