//! The operations that watch tasks: `fleet wait`, `events`, `attach` and `status --overlaps`.

mod attach;
mod events;
mod overlaps;
mod wait;

pub use attach::{focus, next_to_visit, tasks_needing_attention};
pub use events::follow_events;
pub use overlaps::{Overlap, overlaps};
pub use wait::{WaitOptions, wait_for_tasks};
