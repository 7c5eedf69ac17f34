//! Chooses the account that a worker runs on, and checks that its agent's release can start.

pub mod releases;
mod route;
mod router;
mod status;

pub use route::{
    Route, choose_route, lock_routing, preview_routes, sandbox_warnings, unattended_agent,
};
pub use router::Router;
pub use status::{ProfileStatus, list_profiles};
