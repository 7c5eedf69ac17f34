//! Updates what is known of an account from its workers' events.

use jiff::Timestamp;

use super::Event;
use crate::accounts::{Account, Meter, Usage};
use crate::worker::{TurnEnding, WorkerEvent};

impl Account {
    /// Learns from an event of a worker that runs `model` on this account.
    pub fn learn(&mut self, event: &Event, model: Option<&str>, at: Timestamp) {
        match event {
            Event::Worker(_, WorkerEvent::Measured(Meter { usage, .. }))
                if *usage != Usage::default() =>
            {
                self.usage = usage.clone().or(self.usage.clone());
                self.measured_at = Some(at);
            }
            Event::Worker(_, WorkerEvent::TurnEnded { ending, .. }) => match ending {
                TurnEnding::Limited { resets_at, model, .. } => self.refused(*resets_at, model, at),
                TurnEnding::Replied(_) => drop(self.limit.take_if(|limit| limit.holds_for(model))),
                TurnEnding::Interrupted | TurnEnding::Error(_) => {}
            },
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
        account.learn(&limit(Some(100), None), None, second(0));
        assert_eq!(account.limited_until(None, second(99)), Some(second(100)));
        assert_eq!(account.limited_until(None, second(100)), None);
        account.learn(&ended(TurnEnding::Replied("I hit my limit".into())), None, second(1));
        assert_eq!(account.limited_until(None, second(2)), None);
    }

    #[test]
    fn one_models_limit_leaves_the_others_free() {
        let mut account = Account::default();
        account.learn(&limit(Some(100), Some("opus")), None, second(0));
        account.learn(&ended(TurnEnding::Replied("ok".into())), Some("sonnet"), second(1));
        let limited = |model| account.limited_until(model, second(2)).is_some();
        assert_eq!([Some("claude-Opus-5"), Some("sonnet"), None].map(limited), [true, false, true]);
    }

    #[test]
    fn a_reset_that_stays_in_the_past_is_retried_ever_more_slowly() {
        let (mut account, mut now) = (Account::default(), second(1000));
        let pauses = [(); 11].map(|()| {
            account.learn(&limit(Some(0), None), None, now);
            let until = account.limited_until(None, now).unwrap();
            until.as_second() - std::mem::replace(&mut now, until).as_second()
        });
        assert_eq!(pauses, [2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]);
    }
}
