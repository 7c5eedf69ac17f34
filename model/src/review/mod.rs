//! How work is judged: a task's terms, the evidence from its checks, doubts, and its reviewer.

mod doubt;
mod evidence;
mod helper;
pub mod secrets;
mod terms;

pub use doubt::*;
pub use evidence::*;
pub use helper::*;
pub use terms::*;
