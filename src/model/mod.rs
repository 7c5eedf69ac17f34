//! Plain data and pure rules: events fold into tasks, and tasks say where they stand.

mod account;
mod attention;
mod course;
pub mod envelope;
mod errand;
mod event;
mod evidence;
mod fold;
mod fold_course;
pub mod goal;
pub mod graph;
mod ids;
mod landing;
pub mod limits;
mod merges;
mod name;
mod next;
mod profile;
mod pull;
pub mod routing;
pub mod schedule;
mod spec;
mod standing;
mod task;
mod terms;
mod ticket;
pub mod ticket_text;
pub mod waiting;

#[cfg(test)]
pub mod examples;
#[cfg(test)]
mod promises;

pub use account::*;
pub use attention::Call;
pub use course::*;
pub use errand::*;
pub use event::*;
pub use evidence::*;
pub use ids::*;
pub use landing::*;
pub use merges::*;
pub use name::TaskName;
pub use next::Action;
pub use profile::*;
pub use pull::*;
pub use spec::*;
pub use standing::State;
pub use task::*;
pub use terms::*;
pub use ticket::*;
