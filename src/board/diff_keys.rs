//! Handles the keys of the Diff tab, which move through the diff and write comments on it. This file
//! does no I/O.

use crossterm::event::KeyCode;
use fleet_model::TaskId;

use super::actions::BoardAction;
use super::diff::comments::{Change, Comment};
use super::diff::review::Review;
use super::keys::Effect;
use super::state::{Board, CommentDraft, Mode, Toast};

impl Board {
    /// Handles a key that only moves through the diff. Returns whether it was such a key.
    pub(super) fn move_in_diff(&mut self, key: KeyCode) -> bool {
        // With the whole screen, the keys that would select a task select a line.
        let is_zoomed = self.is_zoomed;
        let Some(review) = self.review_mut() else { return false };
        match key {
            KeyCode::Char('J') => review.move_cursor(1),
            KeyCode::Char('K') => review.move_cursor(-1),
            KeyCode::Down | KeyCode::Char('j') if is_zoomed => review.move_cursor(1),
            KeyCode::Up | KeyCode::Char('k') if is_zoomed => review.move_cursor(-1),
            KeyCode::Char('g') if is_zoomed => review.select(0),
            KeyCode::Char('G') if is_zoomed => review.select(usize::MAX),
            KeyCode::Char('}') => review.select_next_change(),
            KeyCode::Char('{') => review.select_previous_change(),
            KeyCode::Char(']') => review.step_file(1),
            KeyCode::Char('[') => review.step_file(-1),
            KeyCode::Char('C') => review.select_next_comment(),
            _ => return false,
        }
        true
    }

    /// Changes the diff on the screen, if there is one.
    pub(super) fn in_review(&mut self, change: impl FnOnce(&mut Review)) {
        if let Some(review) = self.review_mut() {
            change(review);
        }
    }

    /// Opens the field for a comment on the cursor's line, with the comment that the line has.
    pub(super) fn begin_comment(&mut self) {
        let Some((review, anchor)) = self.review().and_then(|it| Some((it, it.anchor()?))) else {
            self.toast = Some(Toast::hint("Select a line of code to comment on."));
            return;
        };
        let task = review.task;
        let replaces = review.comments_in(review.cursor).first().copied().cloned();
        let is_begun = self.comment_draft.as_ref().is_some_and(|draft| {
            (draft.task, &draft.anchor, &draft.replaces) == (task, &anchor, &replaces)
        });
        if !is_begun {
            let input = replaces.as_ref().map_or("", |comment| &comment.text).into();
            self.comment_draft = Some(CommentDraft { task, anchor, replaces, input });
        }
        self.mode = Mode::Commenting;
    }

    /// Returns the effect that saves the comment being typed. An emptied comment is removed.
    pub(super) fn finish_comment(&self) -> Option<Effect> {
        let CommentDraft { task, anchor, replaces, input } = self.comment_draft.as_ref()?;
        let text = input.value().trim();
        let add = (!text.is_empty()).then(|| Comment { anchor: anchor.clone(), text: text.into() });
        Some(Effect::SaveComments(*task, Change { remove: Vec::from_iter(replaces.clone()), add }))
    }

    pub(super) fn remove_comment(&self) -> Option<Effect> {
        let review = self.review()?;
        let comment = review.comments_in(review.cursor).first().copied()?.clone();
        Some(Effect::SaveComments(review.task, Change { remove: vec![comment], add: None }))
    }

    pub(super) fn send_comments(&mut self, id: TaskId) -> Option<Effect> {
        let comments = self.comments_of(id).to_vec();
        if comments.is_empty() {
            self.toast =
                Some(Toast::hint("No comments to send; d opens the diff, and c adds one."));
            return None;
        }
        // Comments that are on their way are still listed, and must not go twice.
        if self.running_jobs.iter().any(|job| job.comments().is_some_and(|(task, _)| task == id)) {
            return None;
        }
        self.start_job(id, BoardAction::SendComments(comments))
    }
}
