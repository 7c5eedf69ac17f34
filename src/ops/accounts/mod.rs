//! Chooses the account that a worker runs on.

mod route;
mod router;

pub use route::{ProfileStatus, Route, choose_route, list_profiles, lock_routing, preview_routes};
pub use router::Router;
