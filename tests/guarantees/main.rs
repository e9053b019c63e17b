//! Default behaviour at the edges: no wrong value is delivered, and nothing is served by accident.

#[cfg(all(feature = "auth", feature = "client", target_os = "linux"))]
mod certificates;
mod child;
#[cfg(feature = "auth")]
#[path = "../http/client.rs"]
#[allow(dead_code, reason = "shared with another test program")]
mod client;
mod decimal_keys;
#[path = "../server/echo.rs"]
#[allow(dead_code, reason = "shared with another test program")]
mod echo;
#[path = "../../src/launcher.rs"]
mod launcher;
mod limit_variables;
mod mounts;
mod own_derives;
mod result_types;
#[cfg(feature = "auth")]
mod session_streams;
mod subscriptions;
#[path = "../support/mod.rs"]
mod support;
mod variant_properties;
mod variants;

use echo::derived;
