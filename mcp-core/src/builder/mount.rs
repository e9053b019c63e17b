//! Composition: collects the items of modules, crates and other servers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ServerBuilder;
use crate::server::registry::{BuildError, Declaration, Item, Module};
use crate::server::{MountScope, Server, apply_prefix};

/// A source of items: a [`Module`], or another server's builder.
#[derive(Debug)]
pub struct Mount(MountSource);

#[derive(Debug)]
enum MountSource {
    Module(Module),
    Server(Box<ServerBuilder>),
}

impl From<Module> for Mount {
    fn from(module: Module) -> Self {
        Self(MountSource::Module(module))
    }
}

impl<L> From<ServerBuilder<L>> for Mount {
    fn from(builder: ServerBuilder<L>) -> Self {
        Self(MountSource::Server(Box::new(ServerBuilder::from_state(builder.state))))
    }
}

impl Server {
    /// Whether a mounted server has a state of type `T` that satisfies `predicate`.
    #[doc(hidden)]
    pub fn has_mounted_state<T: Send + Sync + 'static>(
        &self,
        predicate: impl Fn(&T) -> bool,
    ) -> bool {
        let mut states = self.config().mounted_states.iter().filter_map(|states| states.get::<T>());
        states.any(|state| predicate(&state))
    }

    /// Whether this server or a mounted one has an initializer for `T` that has not run.
    #[doc(hidden)]
    pub fn has_uninitialized_state<T: Send + Sync + 'static>(&self) -> bool {
        let mut all_states = self.config().mounted_states.iter().chain([&self.config().states]);
        all_states.any(|states| states.contains::<T>() && states.get::<T>().is_none())
    }
}

/// Items, and which declarations they came from.
#[derive(Default)]
pub(super) struct CollectedItems {
    pub items: Vec<Item>,
    /// For each declaration, the specificity of the module that it is served through.
    specificities: BTreeMap<*const Declaration, usize>,
}

impl super::BuilderState {
    /// Removes and returns every item. A function belongs to the most specific module that contains
    /// it, so a submodule that is mounted with a prefix is not also served without it.
    pub(super) fn collect_items(&mut self) -> Result<CollectedItems, BuildError> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        let site = format!("{}:{}", self.location.file(), self.location.line());
        let create_empty_error = |module| BuildError::Empty { module, site: site.clone() };
        let mut collected =
            CollectedItems { items: std::mem::take(&mut self.items), ..CollectedItems::default() };
        let (root_path, root_declarations) =
            self.root_module.take().map(|module| module.find_declarations()).unwrap_or_default();
        let mut modules = vec![(None, 0, root_declarations)];
        for (prefix, Mount(source)) in std::mem::take(&mut self.mounts) {
            match source {
                MountSource::Module(module) => {
                    let (path, declarations) = module.find_declarations();
                    if declarations.is_empty() {
                        return Err(create_empty_error(path));
                    }
                    modules.push((prefix, path.len(), declarations));
                }
                MountSource::Server(server) => {
                    let inner = self.merge_server(server.state, prefix)?;
                    collected.specificities.extend(
                        inner
                            .specificities
                            .into_keys()
                            .map(|declaration| (declaration, usize::MAX)),
                    );
                    collected.items.extend(inner.items);
                }
            }
        }
        modules.sort_by_key(|(_, specificity, _)| std::cmp::Reverse(*specificity));
        for (prefix, specificity, declarations) in modules {
            for declaration in declarations {
                if *collected.specificities.entry(declaration).or_insert(specificity) == specificity
                {
                    collected
                        .items
                        .push(apply_prefix(declaration.create_item(), prefix.as_deref()));
                }
            }
        }
        let is_empty = collected.items.is_empty() && !self.config.lifecycle.has_load_hooks();
        if is_empty { Err(create_empty_error(root_path)) } else { Ok(collected) }
    }

    /// Collects the items of `mounted`, whose settings continue to apply to them, and takes over its
    /// hooks.
    fn merge_server(
        &mut self,
        mut mounted: Self,
        prefix: Option<String>,
    ) -> Result<CollectedItems, BuildError> {
        if mounted.config.tool_list.is_some() {
            let name = &mounted.config.info.name;
            return Err(BuildError::Setting(format!(
                "the mounted server `{name}` selects its tool list. Set that on the outermost server"
            )));
        }
        let mut collected = mounted.collect_items()?;
        self.config.warnings.append(&mut mounted.config.warnings);
        self.config.mounted_states.append(&mut mounted.config.mounted_states);
        self.config.mounted_states.push(mounted.config.states.clone());
        let scope = Arc::new(MountScope {
            prefix,
            states: mounted.config.states,
            middleware: mounted.config.middleware,
            filters: mounted.config.filters,
            error_mappers: mounted.config.error_mappers,
        });
        collected.items = collected.items.into_iter().map(|item| scope.apply(item)).collect();
        self.config.lifecycle.merge(&mounted.config.lifecycle, &scope);
        self.config.implied_scopes.append(&mut mounted.config.implied_scopes);
        for (name, settings) in mounted.config.capabilities {
            let previous = self.config.capabilities.insert(name.clone(), settings.clone());
            if previous.is_some_and(|previous| previous != settings) {
                return Err(BuildError::Setting(format!(
                    "two servers declare the capability `{name}` differently"
                )));
            }
        }
        Ok(collected)
    }
}
