//! The annotated functions that were linked into the program.

use std::collections::HashSet;

use super::Item;

/// One annotated function. Link order has no effect, since lists are sorted when they are built.
#[derive(Debug)]
pub struct Declaration {
    /// The function's Cargo package.
    pub package: &'static str,
    /// The path of its module.
    pub module: &'static str,
    /// Its name, file and line, for errors.
    pub site: &'static str,
    /// Creates its item.
    pub define: fn() -> Item,
}

inventory::collect!(Declaration);

/// A module that an enclosing module does not serve implicitly: it has its own `server!()`, or a
/// `module!` names it. Either may be mounted conditionally, from any function.
#[derive(Debug)]
pub struct Boundary(pub Module);

inventory::collect!(Boundary);

/// The annotated functions in a module or crate, and below it. `module!` makes one.
///
/// It omits the submodules that have their own `server!()`, or that another `module!` names.
#[derive(Clone, Debug)]
pub struct Module {
    /// The module that invoked the macro.
    caller_module: &'static str,
    /// The package of `caller_module`.
    package: &'static str,
    /// The path as it was written.
    path: &'static str,
}

impl Module {
    #[doc(hidden)]
    pub const fn new(
        caller_module: &'static str,
        package: &'static str,
        path: &'static str,
    ) -> Self {
        Self { caller_module, package, path }
    }

    /// Returns the module's full path, and its declarations.
    pub(crate) fn find_declarations(&self) -> (String, Vec<&'static Declaration>) {
        let (path, mut declarations) = self.find_all_declarations();
        for Boundary(module) in inventory::iter::<Boundary> {
            let is_submodule = |other: &str| other != path && is_within(other, &path);
            // Most boundaries are elsewhere, and need no search for their declarations.
            if !is_submodule(&module.resolve_local_path())
                && !is_submodule(&module.get_external_path())
            {
                continue;
            }
            let (submodule, excluded) = module.find_all_declarations();
            if is_submodule(&submodule) {
                let excluded: HashSet<_> = excluded.into_iter().map(std::ptr::from_ref).collect();
                declarations
                    .retain(|&declaration| !excluded.contains(&std::ptr::from_ref(declaration)));
            }
        }
        (path, declarations)
    }

    fn split_path(&self) -> impl Iterator<Item = &'static str> {
        self.path.split("::").map(str::trim)
    }

    /// The full path, assuming that the module is in the caller's crate.
    fn resolve_local_path(&self) -> String {
        let mut segments: Vec<_> = self.caller_module.split("::").collect();
        for segment in self.split_path() {
            match segment {
                "crate" => segments.truncate(1),
                "super" => drop(segments.pop()),
                "self" => {}
                name => segments.push(name),
            }
        }
        segments.join("::")
    }

    /// The full path, assuming that it starts with the name of another crate.
    fn get_external_path(&self) -> String {
        self.split_path().collect::<Vec<_>>().join("::").trim_start_matches("::").to_owned()
    }

    /// The module's full path, and all functions below it regardless of boundaries.
    fn find_all_declarations(&self) -> (String, Vec<&'static Declaration>) {
        let local_path = self.resolve_local_path();
        // The package must match too: a dependency may have the same crate name as the caller.
        let mut matches = find_declarations_within(&local_path);
        matches.retain(|declaration| declaration.package == self.package);
        if !matches.is_empty()
            || matches!(self.split_path().next(), Some("crate" | "super" | "self"))
        {
            return (local_path, matches);
        }
        let external_path = self.get_external_path();
        let matches = find_declarations_within(&external_path);
        (external_path, matches)
    }
}

/// Whether `module` is `ancestor` or one of its descendants.
fn is_within(module: &str, ancestor: &str) -> bool {
    module
        .strip_prefix(ancestor)
        .is_some_and(|suffix| suffix.is_empty() || suffix.starts_with("::"))
}

fn find_declarations_within(module: &str) -> Vec<&'static Declaration> {
    let declarations = inventory::iter::<Declaration>();
    let mut matches: Vec<_> =
        declarations.filter(|declaration| is_within(declaration.module, module)).collect();
    matches.sort_unstable_by_key(|declaration| declaration.site);
    matches
}

impl Declaration {
    pub(crate) fn create_item(&self) -> Item {
        Item { site: Some(self.site), ..(self.define)() }
    }
}
