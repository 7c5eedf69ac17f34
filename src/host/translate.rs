//! Turns what an agent was seen to do into events. No I/O.

use crate::agents::Observation;
use crate::briefs;
use fleet_model::{MessageId, Task, WorkerEvent};

/// The events for one observation, given the task as it stands.
pub fn events_for(task: &Task, observation: Observation) -> Vec<WorkerEvent> {
    let start = |answers| WorkerEvent::TurnStarted { turn: task.next_turn(), answers };
    let background = task.live_worker().and_then(|worker| worker.background.as_ref());
    match observation {
        Observation::Conversation(found) => vec![WorkerEvent::ConversationFound(found)],
        Observation::Prompted { text, mid_turn } => match message_in(task, &text) {
            None if mid_turn => Vec::new(),
            message => vec![start(message)],
        },
        Observation::Continued => {
            vec![start(task.session.turn.as_ref().and_then(|turn| turn.answers))]
        }
        Observation::Ended { ending, background } => {
            let ending = ending.within_limit();
            match task.open_turn() {
                Some(open) => vec![WorkerEvent::TurnEnded { turn: open.id, ending, background }],
                // A command agent has answered a line that a person typed.
                None => vec![
                    start(None),
                    WorkerEvent::TurnEnded { turn: task.next_turn(), ending, background },
                ],
            }
        }
        Observation::BackgroundEnded if background.is_some() => vec![WorkerEvent::BackgroundEnded],
        Observation::Dialog(dialog) if dialog.as_ref() != task.dialog() => {
            vec![dialog.map_or(WorkerEvent::DialogClosed, WorkerEvent::DialogOpened)]
        }
        Observation::BackgroundEnded | Observation::Dialog(_) | Observation::Press(_) => Vec::new(),
    }
}

/// A person may add to fleet's line, or send the last one again after an interrupt.
fn message_in(task: &Task, prompt: &str) -> Option<MessageId> {
    let last = task.session.turn.as_ref().and_then(|turn| turn.answers);
    task.messages
        .queue
        .iter()
        .copied()
        .chain(last)
        .find(|message| prompt.contains(&briefs::line(*message)))
}
