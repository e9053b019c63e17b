//! `list`, `manifest` and `check`.

use mcp_fn::Revision;
use serde_json::json;

use crate::harness::tests;
use crate::home::{Home, run_command};
use crate::support::{Process, assert_contains};

tests! {
    fn list_shows_each_item_with_its_parameters() {
        let tool = ["show (read-only)", "zip= (string)", "A postal code.", "at least 1, default 10"];
        let others = ["list of string, optional", "greeting://{name}", "days= (optional)"];
        assert_contains(&run_command(&["list"]).expect_success(), &[&tool[..], &others].concat());
    }

    fn the_manifest_is_stable_and_has_what_a_client_gets() {
        let home = Home::new();
        assert_eq!(home.run(&["manifest"]).expect_success(), home.run(&["manifest"]).expect_success());
        let (manifest, list) = (home.run(&["manifest"]).parse_json(), home.run(&["list", "--json"]).parse_json());
        assert_eq!(manifest["instructions"], "Be brief.");
        let mut process = Process::spawn(&mut home.create_command(&[]));
        process.open(Revision::LATEST, json!({}));
        for (method, key) in [
            ("tools/list", "tools"),
            ("resources/list", "resources"),
            ("resources/templates/list", "resourceTemplates"),
            ("prompts/list", "prompts"),
        ] {
            assert_eq!(manifest[key], process.request_result(method, json!({}))[key]);
            assert_eq!(manifest[key], list[key]);
        }
    }

    fn check_passes_generated_schemas_and_tells_their_cost() {
        let bytes = run_command(&["manifest"]).parse_json()["tools"].to_string().len();
        let parts = ["0 faults", "warning: tool show: `count`", &format!("costs {bytes} bytes")];
        assert_contains(&run_command(&["check"]).expect_success(), &parts);
        run_command(&["check", "--strict"]).assert_exit(1, &["0 faults"]);
    }

    #[cfg(feature = "json-schema")]
    fn check_reports_enums_property_names_patterns_and_sizes_that_hosts_reject() {
        let report = Home::with_role("incompatible").run(&["check"]).assert_exit(1, &[]).stdout;
        assert_contains(&report, &[
            "inputSchema.level has an `enum`",
            "property name \"filter[id]\"",
            "property name \"größe\"",
            "inputSchema.rows[].größe has the pattern",
            "inputSchema.rows[].flags has the pattern",
            "limit of 16384 bytes",
        ]);
        assert!(!report.contains("fault: tool accepted"), "{report}");
    }

    fn check_counts_the_hosts_prefix_with_the_installed_name() {
        let output = Home::with_role("incompatible").run(&["check", "--name", "demo2"]).assert_exit(1, &[]);
        assert_contains(&output.stdout, &["mcp__demo2__yyy"]);
    }

    fn check_fails_on_what_a_host_would_refuse() {
        let report = Home::with_role("incompatible").run(&["check"]).assert_exit(1, &[]).stdout;
        assert_contains(&report, &["fault: tool bare: no description", "fault: tool a.b", "fault: tool xxx"]);
        assert!(!report.contains("fault: tool yyy"), "{report}");
        #[cfg(feature = "json-schema")]
        {
            assert_contains(&report, &["inputSchema.any is `true`", "inputSchema.mode has `const`"]);
            assert!(!report.contains("inputSchema has `const`"), "{report}");
        }
    }
}
