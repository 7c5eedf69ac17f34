//! Turns an observer's observations into events for the ledger. This has no I/O.

use fleet_model::{MessageId, Task, WorkerEvent};

use crate::agents::Observation;
use crate::briefs;

/// Returns the events that `observation` amounts to, given the current state of `task`. An
/// observation that changes nothing gives no events.
pub fn events_for(task: &Task, observation: Observation) -> Vec<WorkerEvent> {
    let start_turn = |answers| WorkerEvent::TurnStarted {
        turn: task.next_turn(),
        answers,
        is_unprompted: false,
    };
    let background =
        task.live_worker().and_then(|worker| worker.background.as_deref()).or(task.left_running());
    match observation {
        Observation::Conversation(found) => vec![WorkerEvent::ConversationFound(found)],
        Observation::Prompted { text, mid_turn } => match message_named_in(task, &text) {
            // A person has added to the running turn. If the agent began that turn by itself, their
            // words start a new turn, so that the earlier result no longer stands.
            None if mid_turn
                && task.open_turn().is_none_or(|turn| turn.earlier_result.is_none()) =>
            {
                Vec::new()
            }
            message => vec![start_turn(message)],
        },
        // The new turn goes on answering the same message as the last turn.
        Observation::Continued => {
            let answers = task.session.turn.as_ref().and_then(|turn| turn.answers);
            vec![WorkerEvent::TurnStarted { turn: task.next_turn(), answers, is_unprompted: true }]
        }
        Observation::Ended { ending, background } => {
            let ending = ending.within_limit();
            match task.open_turn() {
                Some(open) => vec![WorkerEvent::TurnEnded { turn: open.id, ending, background }],
                // A command agent has answered a line that a person typed.
                None => vec![
                    start_turn(None),
                    WorkerEvent::TurnEnded { turn: task.next_turn(), ending, background },
                ],
            }
        }
        Observation::Notice(text) => vec![WorkerEvent::Noticed(text)],
        Observation::BackgroundEnded if background.is_some() => vec![WorkerEvent::BackgroundEnded],
        Observation::Dialog(dialog) if dialog.as_ref() != task.dialog() => {
            vec![dialog.map_or(WorkerEvent::DialogClosed, WorkerEvent::DialogOpened)]
        }
        Observation::BackgroundEnded | Observation::Dialog(_) | Observation::Press(_) => Vec::new(),
    }
}

/// The message whose line is in `prompt`. `None` for a prompt that is entirely a person's own.
///
/// A person may add to fleet's line, so the match need not be exact. They may also submit the last
/// line again after an interrupt, so the last turn's message is a candidate too.
fn message_named_in(task: &Task, prompt: &str) -> Option<MessageId> {
    let last_message = task.session.turn.as_ref().and_then(|turn| turn.answers);
    task.messages
        .queue
        .iter()
        .copied()
        .chain(last_message)
        .find(|message| prompt.contains(&briefs::line(*message)))
}
