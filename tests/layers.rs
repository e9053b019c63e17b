//! No top-level modules of a crate import each other, directly or through other modules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// The modules that each top-level module imports.
type ImportGraph = BTreeMap<String, BTreeSet<String>>;

fn list_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| list_files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The first segment of each path that starts at the crate root, in a module `depth` levels deep.
fn collect_root_names(tokens: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let mut super_count = 0;
    let mut is_at_root = false;
    let mut follows_separator = false;
    for token in tokens {
        let continues_path = is_at_root && follows_separator;
        follows_separator = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':');
        match token {
            TokenTree::Punct(_) if follows_separator => continue,
            TokenTree::Ident(ident) if ident == "crate" || ident == "super" => {
                super_count += 1;
                is_at_root = ident == "crate" || super_count == depth;
                continue;
            }
            TokenTree::Ident(ident) if continues_path => drop(names.insert(ident.to_string())),
            TokenTree::Group(group) if continues_path => {
                let items: Vec<_> = group.stream().into_iter().collect();
                let paths = items.split(|item| item.to_string() == ",");
                names.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
            }
            // An inline module, such as one of unit tests, is the only deeper use of `super`.
            TokenTree::Group(group) => collect_root_names(group.stream(), usize::MAX, names),
            _ => {}
        }
        super_count = 0;
        is_at_root = false;
    }
}

/// The module that each name which `lib.rs` re-exports comes from.
fn read_reexports(source_directory: &Path) -> BTreeMap<String, String> {
    let source = fs::read_to_string(source_directory.join("lib.rs")).unwrap();
    let mut origins = BTreeMap::new();
    for statement in source.split(';').filter_map(|statement| statement.split_once("use ")) {
        let mut words = statement.1.split(|c: char| !c.is_alphanumeric() && c != '_');
        let module = words.find(|&word| word != "crate").unwrap_or_default();
        origins.extend(words.map(|name| (name.to_owned(), module.to_owned())));
    }
    origins
}

fn read_import_graph(source_directory: &Path) -> ImportGraph {
    let mut graph = ImportGraph::new();
    for file in list_files(source_directory) {
        let path = file.strip_prefix(source_directory).unwrap().with_extension("");
        let segments: Vec<_> = path.iter().map(|segment| segment.to_str().unwrap()).collect();
        if file.extension().is_some_and(|extension| extension == "rs") && segments != ["lib"] {
            let depth = segments.iter().filter(|&&segment| segment != "mod").count();
            let tokens = fs::read_to_string(&file).unwrap().parse().unwrap();
            collect_root_names(tokens, depth, graph.entry(segments[0].into()).or_default());
        }
    }
    let modules: BTreeSet<_> = graph.keys().cloned().collect();
    let reexports = read_reexports(source_directory);
    for (module, imports) in &mut graph {
        let get_module =
            |name: &String| modules.get(name).or_else(|| modules.get(reexports.get(name)?));
        *imports = imports.iter().filter_map(get_module).cloned().collect();
        imports.remove(module);
    }
    graph
}

/// What remains after removing, layer by layer, the modules that no cycle passes through.
fn find_cycles(mut graph: ImportGraph) -> ImportGraph {
    loop {
        let previous = graph.clone();
        graph.retain(|module, imports| {
            imports.retain(|import| previous.contains_key(import));
            !imports.is_empty() && previous.values().any(|imports| imports.contains(module))
        });
        if graph == previous {
            return graph;
        }
    }
}

#[test]
fn no_crate_has_an_import_cycle_between_top_level_modules() {
    let crates = fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap();
    let source_directories = crates.map(|entry| entry.unwrap().path().join("src"));
    let mut cycles = BTreeMap::new();
    let mut import_count = 0;
    for directory in source_directories.filter(|directory| directory.join("lib.rs").exists()) {
        let graph = read_import_graph(&directory);
        import_count += graph.values().flatten().count();
        cycles.insert(directory, find_cycles(graph));
    }
    assert!(import_count > 100, "only {import_count} imports were found");
    cycles.retain(|_, graph| !graph.is_empty());
    assert!(cycles.is_empty(), "these modules import each other: {cycles:#?}");
}

#[test]
fn the_check_finds_a_cycle_through_a_reexport_and_through_super() {
    let directory = tempfile::tempdir().unwrap();
    for (name, source) in [
        ("lib.rs", "pub use first::{Item, Other};"),
        ("first.rs", "use crate::{leaf, second::Thing};"),
        ("second.rs", "use super::third;"),
        ("third.rs", "fn create() { crate::Item::new(); }"),
        ("leaf.rs", ""),
    ] {
        fs::write(directory.path().join(name), source).unwrap();
    }
    let cycles = find_cycles(read_import_graph(directory.path()));
    assert_eq!(cycles.keys().collect::<Vec<_>>(), ["first", "second", "third"]);
}
