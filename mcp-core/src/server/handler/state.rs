//! Values that handlers share, one of each type.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Context, FromContext, ToolError};
use crate::schema::nearest;

/// A value from the builder's `state`, `shared_state` or `state_with`, shared by all calls.
#[derive(Debug)]
pub struct State<T: ?Sized>(pub Arc<T>);

impl<T> State<T> {
    /// Wraps a value, to call a handler from a unit test. For a `State<dyn Trait>`, write
    /// `State(Arc::new(value))`.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T: ?Sized> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized + Send + Sync + 'static> FromContext for State<T> {
    async fn from_context(ctx: &Context) -> Result<Self, ToolError> {
        let states = ctx.get_states();
        states.get().ok_or_else(|| ToolError::masked(states.describe_missing::<T>()))
    }

    const CAN_ASK: bool = false;

    fn check(states: &States) -> Result<(), String> {
        if states.contains::<T>() { Ok(()) } else { Err(states.describe_missing::<T>()) }
    }

    fn get_ready(ctx: &Context) -> Option<Self> {
        ctx.state()
    }
}

/// Holds a state's value. It is empty until the initializer from `state_with` has run.
pub(crate) type StateCell<T> = OnceLock<Arc<T>>;

#[derive(Clone)]
struct StateEntry {
    type_name: &'static str,
    /// A `StateCell` of that type.
    cell: Arc<dyn Any + Send + Sync>,
}

/// Shared values, one of each type.
#[derive(Clone, Default)]
pub struct States(BTreeMap<TypeId, StateEntry>);

impl fmt::Debug for States {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("States").field("len", &self.0.len()).finish_non_exhaustive()
    }
}

impl States {
    /// Adds `value`, and returns whether it is the first of its type.
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) -> bool {
        self.insert_cell(Arc::new(StateCell::from(Arc::new(value))))
    }

    /// Adds `cell`, and returns whether it is the first of its type.
    pub(crate) fn insert_cell<T: ?Sized + Send + Sync + 'static>(
        &mut self,
        cell: Arc<StateCell<T>>,
    ) -> bool {
        self.0.insert(TypeId::of::<T>(), StateEntry { type_name: type_name::<T>(), cell }).is_none()
    }

    /// Adds the values of `outer` whose types are not present.
    pub(crate) fn inherit(&mut self, outer: &Self) {
        for (&type_id, entry) in &outer.0 {
            self.0.entry(type_id).or_insert_with(|| entry.clone());
        }
    }

    /// The value of type `T`. One from `state_with` exists only once the server has started, so
    /// [`FromContext::check`] uses [`contains`](Self::contains).
    pub fn get<T: ?Sized + Send + Sync + 'static>(&self) -> Option<State<T>> {
        let cell = self.0.get(&TypeId::of::<T>())?.cell.downcast_ref::<StateCell<T>>()?;
        cell.get().cloned().map(State)
    }

    /// Whether there is a value of type `T`, or an initializer for one.
    pub fn contains<T: ?Sized + 'static>(&self) -> bool {
        self.0.contains_key(&TypeId::of::<T>())
    }

    /// Explains why there is no value of type `T`, and names the nearest registered type.
    fn describe_missing<T: ?Sized + 'static>(&self) -> String {
        let required = type_name::<T>();
        let requirement = format!("it needs a `State<{required}>`");
        if self.contains::<T>() {
            return format!("{requirement}, whose `state_with` initializer has not run yet");
        }
        let method = if required.starts_with("dyn ") {
            format!("`.shared_state::<{required}>(…)`")
        } else {
            "`.state(…)`".into()
        };
        let advice = format!("{requirement}; give the server one with {method}");
        let mut registered: Vec<_> = self.0.values().map(|entry| entry.type_name).collect();
        registered.sort_unstable();
        if self.contains::<Arc<T>>() {
            let shared = type_name::<Arc<T>>();
            format!(
                "{requirement}, but the server has a `State<{shared}>`. Pass that `Arc` to \
                 `.shared_state(…)` in place of `.state(…)`"
            )
        } else if let Some(nearest) = find_nearest_type(required, &registered) {
            format!("{advice}. The nearest registered type is `{nearest}`")
        } else if registered.is_empty() {
            advice
        } else {
            format!("{advice}. The registered types are `{}`", registered.join("`, `"))
        }
    }
}

/// The element of `candidates` that wraps `required` or is wrapped by it, or else the one with the
/// most similar name.
fn find_nearest_type<'a>(required: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let wraps = |outer: &str, inner: &str| {
        let is_path_character = |character: char| character.is_alphanumeric() || character == '_';
        outer.match_indices(inner).any(|(index, _)| {
            !outer[..index].ends_with(is_path_character)
                && !outer[index + inner.len()..].starts_with(is_path_character)
        })
    };
    let related = candidates
        .iter()
        .filter(|candidate| wraps(candidate, required) || wraps(required, candidate))
        .min_by_key(|candidate| candidate.len().abs_diff(required.len()));
    related.copied().or_else(|| {
        let short_names: Vec<_> = candidates.iter().map(|name| strip_module_paths(name)).collect();
        let nearest_name =
            nearest(&strip_module_paths(required), short_names.iter().map(String::as_str))?;
        Some(candidates[short_names.iter().position(|name| name == nearest_name)?])
    })
}

/// Converts `alloc::sync::Arc<app::Db>` to `Arc<Db>`.
fn strip_module_paths(type_name: &str) -> String {
    let paths = type_name.split_inclusive(['<', '>', '(', '[', '&', ' ']);
    paths.filter_map(|path| path.rsplit("::").next()).collect()
}
