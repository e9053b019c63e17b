//! Every claim in SECURITY.md names a test, and each such test exists.

use std::fs;
use std::path::Path;

const POLICY: &str = include_str!("../SECURITY.md");

#[test]
fn every_claim_names_tests_that_exist() {
    let tests_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let is_header = |row: &str| row.ends_with("| Tests |") || row.starts_with("|---");
    let claims: Vec<_> =
        POLICY.lines().filter(|line| line.starts_with('|') && !is_header(line)).collect();
    assert!(!claims.is_empty(), "SECURITY.md has no table of claims");
    for claim in claims {
        let tests_cell = claim.trim_end_matches('|').rsplit('|').next().unwrap();
        for reference in tests_cell.split(',') {
            let reference = reference.trim().trim_matches('`');
            let Some((module_path, test_name)) = reference.rsplit_once("::") else {
                panic!("expected `target::module::test` in the last column of: {claim}")
            };
            let file = tests_directory.join(module_path.replace("::", "/")).with_extension("rs");
            let source = fs::read_to_string(&file)
                .unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
            let signature = format!("fn {test_name}(");
            assert!(source.contains(&signature), "{} has no test `{test_name}`", file.display());
        }
    }
}
