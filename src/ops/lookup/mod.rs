//! Finds tasks, and the records that belong to them.

mod lessons;
mod related;
mod tasks;

pub use lessons::lessons;
pub use related::{
    current_advisor, find_advisor, goal_of, helper_reply, is_in_live_goal, latest_review,
    request_of, stored_request, task_of_ticket, user_messages, visible_task, with_helper_tokens,
};
pub use tasks::{
    find_task, find_tasks, task_to_change, tasks_everywhere, tasks_to_change, up_to_date,
};
