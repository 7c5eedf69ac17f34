//! How work is judged: a task's terms, the evidence from its checks, and its reviewer.

mod evidence;
mod helper;
mod terms;

pub use evidence::*;
pub use helper::*;
pub use terms::*;
