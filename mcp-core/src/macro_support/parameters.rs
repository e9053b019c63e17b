//! Selects the source of a parameter's value.
//!
//! A `where` clause on a method does not affect method resolution, so a level uses one to report an
//! error.

use serde::de::DeserializeOwned;

use super::Probe;
use super::foreign::{Adapted, create_adapted_param};
use crate::server::handler::{Argument, ArgumentView, FromContext, Param, State};

/// The bounds of [`State`], with an error of their own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be shared between calls",
    label = "calls run on several threads, so state must be `Send` and `Sync`",
    note = "use `Arc` in place of `Rc`, and `Mutex` or an atomic in place of `RefCell` or `Cell`",
    note = "for a trait object, declare `trait Name: Send + Sync`"
)]
pub trait SharedState {
    fn resolve_param(name: &'static str) -> Param;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized + Send + Sync + 'static> SharedState for T {
    fn resolve_param(name: &'static str) -> Param {
        Param::injected::<State<T>>(name)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is filled in by the server, so it cannot be an argument",
    label = "an extractor",
    note = "remove its `#[arg]` or `#[ask]`, and do not name it in a URI or a question"
)]
pub trait NotAnExtractor {}

#[diagnostic::on_unimplemented(
    message = "an argument of type `{Self}` needs a name",
    label = "only an extractor can go without one",
    note = "give the parameter a plain name, or `#[arg(rename = \"…\")]`, or `#[arg(flatten)]` if it is a struct of arguments"
)]
pub trait Unnamed {}

#[diagnostic::on_unimplemented(
    message = "nothing fills in this `{Self}`",
    label = "neither a variable of the URI nor an extractor",
    note = "name the parameter in the `uri`, as in \"notes://{{name}}\", or take `State<{Self}>`"
)]
pub trait Unbound {}

// `resolve_param` selects an extractor, or else an argument. `resolve_unnamed` and
// `resolve_unbound` accept only extractors.

impl<T: ?Sized> Probe<State<T>> {
    pub fn resolve_param(&self, name: &'static str) -> Param
    where
        T: SharedState,
    {
        T::resolve_param(name)
    }

    pub fn resolve_unnamed(&self, name: &'static str) -> Param
    where
        T: SharedState,
    {
        T::resolve_param(name)
    }

    pub fn resolve_unbound(&self, name: &'static str) -> Param
    where
        T: SharedState,
    {
        T::resolve_param(name)
    }
}

impl<T: FromContext> Probe<T, 1> {
    pub fn resolve_param(&self, name: &'static str) -> Param {
        Param::injected::<T>(name)
    }

    pub fn resolve_unnamed(&self, name: &'static str) -> Param {
        Param::injected::<T>(name)
    }

    pub fn resolve_unbound(&self, name: &'static str) -> Param {
        Param::injected::<T>(name)
    }
}

impl<T: Adapted + DeserializeOwned + Send + 'static> Probe<T, 2> {
    pub fn resolve_param(&self, name: &'static str) -> Param {
        create_adapted_param::<T>(name)
    }
}

impl<T> Probe<T, 3> {
    pub fn resolve_param(&self, name: &'static str) -> Param
    where
        T: Argument,
    {
        Param::argument::<T>(name)
    }
}

impl<T> Probe<T, 2> {
    pub fn resolve_unnamed(&self, _: &'static str) -> Param
    where
        T: Unnamed,
    {
        unreachable!("no type meets the bound")
    }

    pub fn resolve_unbound(&self, _: &'static str) -> Param
    where
        T: Unbound,
    {
        unreachable!("no type meets the bound")
    }
}

// `resolve_argument` accepts only arguments.

impl<T: Argument> Probe<T> {
    pub fn resolve_argument(&self, name: &'static str) -> Param {
        Param::argument::<T>(name)
    }
}

impl<T: FromContext> Probe<T, 1> {
    pub fn resolve_argument(&self, _: &'static str) -> Param
    where
        T: NotAnExtractor,
    {
        unreachable!("no type meets the bound")
    }
}

impl<T: Adapted + DeserializeOwned + Send + 'static> Probe<T, 2> {
    pub fn resolve_argument(&self, name: &'static str) -> Param {
        create_adapted_param::<T>(name)
    }
}

impl<T> Probe<T, 3> {
    pub fn resolve_argument(&self, name: &'static str) -> Param
    where
        T: Argument,
    {
        Param::argument::<T>(name)
    }
}

impl<T: Argument> Probe<T> {
    /// The argument's value, for an elicitation message.
    pub fn get_argument<'a>(&self, arguments: &'a ArgumentView, name: &str) -> &'a T {
        arguments.get(name)
    }
}

impl<T: Adapted + 'static> Probe<T, 1> {
    pub fn get_argument<'a>(&self, arguments: &'a ArgumentView, name: &str) -> &'a T {
        arguments.get(name)
    }
}

impl<T> Probe<T, 2> {
    /// Avoids a second compile error for a type that `resolve_argument` has rejected.
    pub fn get_argument(&self, _: &ArgumentView, _: &str) -> &'static str {
        ""
    }
}
