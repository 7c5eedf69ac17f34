//! Writes the message of a merge commit or a squash.

use std::cell::OnceCell;

use fleet_model::text::{one_line, plain};
use fleet_model::{Branch, Task};

use crate::error::Result;
use crate::git::Repo;
use crate::ops::context::Context;

/// What the user has asked for about a message.
#[derive(Default, Clone)]
pub struct MessageChoice {
    /// The text to use in place of fleet's own.
    pub text: Option<String>,
    /// Whether the user edits the message first.
    pub is_edited: bool,
}

/// The message of one task's merge. The user edits it once, however often the merge is made again.
pub(super) struct Message<'a> {
    pub choice: &'a MessageChoice,
    pub edited: OnceCell<String>,
}

impl Message<'_> {
    /// Returns the whole message, with its trailer. `default` is fleet's own text.
    pub fn complete(&self, cx: &Context, task: &Task, default: String) -> Result<String> {
        let repo = Repo::new(&task.spec.repo, cx.env());
        let mut text = self.edited.get().or(self.choice.text.as_ref()).cloned().unwrap_or(default);
        if self.choice.is_edited && self.edited.get().is_none() {
            let file = cx.ledger.task_dir(task).0.join("MERGE_MSG");
            let edited = repo.edit_message(&plain(&text), &file)?;
            text.clone_from(self.edited.get_or_init(|| edited));
        }
        repo.with_trailer(&text, task.name())
    }
}

/// fleet's text for a merge commit, which quotes the worker's last summary.
pub(super) fn for_merge_commit(task: &Task, into: &Branch) -> String {
    format!("Merge {} into {into}\n\nIts worker said: {}", task.name(), last_summary(task))
}

/// fleet's text for a squash of commits with these `messages`: the first in full, and then a list of
/// the others. The first commit usually says what the work is, and the later ones correct it.
pub(super) fn for_squash(task: &Task, messages: &[String]) -> String {
    let mut messages = messages.iter().filter(|message| !message.is_empty());
    // No one step of a goal says what the whole goal is.
    let Some(first) = task.goal.as_ref().map(|goal| &goal.terms.title).or_else(|| messages.next())
    else {
        return format!("{}: {}", task.name(), last_summary(task));
    };
    messages.fold(first.clone(), |text, message| format!("{text}\n\n* {message}"))
}

fn last_summary(task: &Task) -> String {
    task.last_end().map(|end| one_line(&plain(&end.summary), 200)).unwrap_or_default()
}
