//! The state, socket and timer of each TCP connection of the stand-alone server.

pub(crate) mod admission;
pub(crate) mod monitor;
pub(crate) mod socket;
pub(crate) mod state;
