//! Identifiers, size limits and text handling, which every other module uses.

pub mod envelope;
pub mod graph;
mod ids;
mod key;
pub(crate) mod labels;
pub mod limits;
mod list;
mod machine;
mod name;
mod pane;
pub mod text;

pub use ids::*;
pub use key::*;
pub use list::*;
pub use machine::*;
pub use name::*;
pub use pane::*;
