//! How events change what lies around a task's turns: its errands, its repairs and its landing.

use super::goal::{self, Goal, GoalEvent};
use super::limits::LESSONS;
use super::*;

impl Task {
    pub(super) fn delegate(&mut self, errand: &Errand) {
        if self.errand.as_ref().is_some_and(|last| last.aide >= errand.aide) {
            return;
        }
        // A rejection stands until another reviewer gives a verdict.
        self.review.take_if(|review| review.judgement() == Some(Judgement::Approved));
        self.errand = Some(errand.clone());
    }

    pub(super) fn open_errand_of(&mut self, aide: TaskId) -> Option<&mut Errand> {
        self.errand.as_mut().filter(|errand| errand.aide == aide && errand.end.is_none())
    }

    pub(super) fn end_errand(&mut self, aide: TaskId, end: ErrandEnd, reply: Option<&str>) {
        let Some(errand) = self.open_errand_of(aide) else { return };
        (errand.asks, errand.end) = (None, Some(end.clone()));
        match (errand.role, end.judgement) {
            (Role::Review, Judgement::Inconclusive) => self.budget.unclear_reviews += 1,
            (Role::Review, _) => {
                self.review = Some(errand.clone());
                self.budget.unclear_reviews = 0;
            }
            (_, Judgement::Approved) => self.draft = Some(end.event),
            _ => {}
        }
        self.learn_from(reply.unwrap_or_default());
    }

    pub(super) fn learn_from(&mut self, reply: &str) {
        for lesson in envelope::lessons(reply) {
            if self.lessons.len() < LESSONS && !self.lessons.contains(&lesson) {
                self.lessons.push(lesson);
            }
        }
    }

    /// More work is coming, so what was under way or concluded for the last of it is void.
    pub(super) fn reopen(&mut self) {
        (self.errand, self.landing, self.failure) = (None, None, None);
        self.post.is_ready = false;
        self.budget.unclear_reviews = 0;
    }

    pub(super) fn land(&mut self, landing: &Landing) {
        let continues = self.landing_at(Some(&landing.head)).is_some_and(Landing::is_under_way);
        if continues {
            self.record_merge(landing);
        }
        if continues || (landing.stage == Stage::MergeBegun && self.is_at_rest()) {
            self.landing = Some(landing.clone());
        }
        if self.is_reconciled() {
            // What fleet checked is not what landed.
            (self.evidence, self.review, self.errand) = (None, None, None);
        }
        if self.is_merged() {
            (self.budget, self.failure) = (Budget::default(), None);
        }
    }

    pub(super) fn spend(&mut self, repair: Repair, message: MessageId) {
        match repair {
            Repair::Reminder => self.budget.reminder = Some(message),
            Repair::Findings => self.budget.rejections += 1,
            Repair::Conflict => {
                (self.budget.conflict, self.conversation) = (ConflictStage::InRepair, None)
            }
            Repair::Rebuild => {
                (self.budget.conflict, self.conversation) = (ConflictStage::Rebuilt, None)
            }
        }
        self.repairs += u32::from(repair != Repair::Reminder);
    }

    pub(super) fn keep_goal(&mut self, event: &Event, cursor: Cursor) {
        if let (Event::Goal(GoalEvent::Begun(terms)), None) = (event, &self.goal) {
            self.goal = Some(Box::new(Goal::new(terms.clone())));
        }
        // A reply to an earlier message, or one that a limit cut short, is not the one that is awaited.
        let has_replied = self.answer().is_ok_and(|end| end.event == Some(cursor))
            && !self.has_hit_limit()
            && !self.needs_fresh_start();
        let Some(goal) = &mut self.goal else { return };
        self.spec.agent.kind.forbid_edits();
        match event {
            Event::Goal(event) => goal.apply(event, cursor),
            Event::Retired => goal.apply(
                &GoalEvent::Ended(goal::Outcome::Aborted.because("its advisor was retired")),
                cursor,
            ),
            _ if has_replied => goal.note_turn_end(cursor),
            _ => {}
        }
    }

    pub(super) fn retry(&mut self) {
        let conflict = Some(self.budget.conflict).filter(|stage| *stage == ConflictStage::Clearing);
        self.budget = Budget { conflict: conflict.unwrap_or_default(), ..Budget::default() };
        self.failure = None;
        self.errand.take_if(|errand| errand.judgement() == Some(Judgement::Inconclusive));
    }
}
