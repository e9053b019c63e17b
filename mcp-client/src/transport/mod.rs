//! The implementations of `Transport`, each with the builder methods that connect through it.

#[cfg(feature = "child")]
mod child;
#[cfg(feature = "http")]
mod http;
mod in_process;
#[cfg(feature = "child")]
mod process_group;
