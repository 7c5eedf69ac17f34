//! Updates an account's quota and limit from the events of the tasks that run on it.

use jiff::Timestamp;

use super::Event;
use crate::accounts::{Account, Meter, Usage};
use crate::worker::{TurnEnding, WorkerEvent};

impl Account {
    /// Updates the account from an event of a task that runs `model` on it.
    pub fn apply_event(&mut self, event: &Event, model: Option<&str>, at: Timestamp) {
        let Event::Worker(_, event) = event else { return };
        match event {
            WorkerEvent::Measured(Meter { usage, .. }) if *usage != Usage::default() => {
                self.usage = usage.clone().or(self.usage.clone());
                self.measured_at = Some(at);
            }
            WorkerEvent::TurnEnded {
                ending: TurnEnding::Limited { resets_at, model, .. }, ..
            } => {
                self.record_refusal(*resets_at, model.as_deref(), at);
            }
            // A reply proves that a limit on this model has ended.
            WorkerEvent::TurnEnded { ending: TurnEnding::Replied(_), .. } => {
                self.limit.take_if(|limit| limit.applies_to(model));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TurnId, WorkerId};

    fn second(count: i64) -> Timestamp {
        Timestamp::from_second(count).unwrap()
    }

    fn ended(ending: TurnEnding) -> Event {
        Event::Worker(
            WorkerId(1),
            WorkerEvent::TurnEnded { turn: TurnId(1), ending, background: None },
        )
    }

    fn limit(resets_at: Option<i64>, model: Option<&str>) -> Event {
        let (resets_at, model) = (resets_at.map(second), model.map(String::from));
        ended(TurnEnding::Limited { message: String::new(), resets_at, model })
    }

    #[test]
    fn a_limit_lasts_until_its_reset_or_a_reply() {
        let mut account = Account::default();
        account.apply_event(&limit(Some(100), None), None, second(0));
        assert_eq!(account.limited_until(None, second(99)), Some(second(100)));
        assert_eq!(account.limited_until(None, second(100)), None);
        account.apply_event(&ended(TurnEnding::Replied("I hit my limit".into())), None, second(1));
        assert_eq!(account.limited_until(None, second(2)), None);
    }

    #[test]
    fn one_models_limit_leaves_the_others_free() {
        let mut account = Account::default();
        account.apply_event(&limit(Some(100), Some("opus")), None, second(0));
        account.apply_event(&ended(TurnEnding::Replied("ok".into())), Some("sonnet"), second(1));
        let limited = |model| account.limited_until(model, second(2)).is_some();
        assert_eq!([Some("claude-Opus-5"), Some("sonnet"), None].map(limited), [true, false, true]);
    }

    #[test]
    fn a_reset_that_stays_in_the_past_is_retried_ever_more_slowly() {
        let (mut account, mut now) = (Account::default(), second(1000));
        let pauses = [(); 11].map(|()| {
            account.apply_event(&limit(Some(0), None), None, now);
            let until = account.limited_until(None, now).unwrap();
            until.as_second() - std::mem::replace(&mut now, until).as_second()
        });
        assert_eq!(pauses, [2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]);
    }
}
