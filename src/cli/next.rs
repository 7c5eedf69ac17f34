use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ops::run::{self, Next};
use crate::ops::{landing, lookup, tickets};
use fleet_model::text::shell_words;
use fleet_model::{Action, RunSettings, State, Task, TaskSource};

/// Print, for each task, the one command to run or question to ask; changes nothing
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let named = lookup::find_tasks(&cx, &self.names, false)?;
        let mut all = run::next_actions(
            &cx,
            landing::refresh_prs(&cx, lookup::find_tasks(&cx, &[], false)?, false)?,
        )?;
        all.retain(|next| named.iter().any(|task| task.id == next.view.task.id));
        if out.json {
            out.rows(all.iter().map(row));
        } else if all.is_empty() {
            note("No tasks.");
        } else {
            all.iter().for_each(|next| line(&describe(next)));
        }
        Ok(Exit::Success)
    }
}

pub fn row(next: &Next) -> Row {
    let row = Row::of(&next.view).with("action", <&str>::from(&next.action));
    let (command, question, why) = match advice(next) {
        Advice::Command(command) => (Some(command), None, None),
        Advice::Question(question) => (None, Some(question), None),
        Advice::Nothing(why) => (None, None, Some(why)),
    };
    row.with("command", command).with("question", question).with("why", why)
}

pub fn describe(next: &Next) -> String {
    let name = next.view.task.name();
    match advice(next) {
        Advice::Command(command) => format!("{name}: {command}"),
        Advice::Question(question) => format!("{name}: ask the user: {question}"),
        Advice::Nothing(why) => format!("{name}: nothing: {why}"),
    }
}

/// It is running, and there is nothing else to do about it.
pub fn is_waited_for(next: &Next) -> bool {
    match next.view.task.goal {
        Some(_) => !next.view.task.is_at_rest(),
        None => next.action == Action::Wait,
    }
}

enum Advice {
    Command(String),
    Question(String),
    Nothing(String),
}

fn advice(Next { view, action, .. }: &Next) -> Advice {
    let (task, name) = (&view.task, view.task.name());
    let command = |verb: &str| Advice::Command(format!("fleet {verb} {name}"));
    match action {
        _ if let Some(goal) = task.live_goal() => match goal.pauses.first() {
            _ if goal.is_abandoned => Advice::Command("fleet goal resume".into()),
            None if task.state() != State::Waiting => Advice::Command(format!("fleet wait {name}")),
            _ => Advice::Question(format!("{} (then: {})", task.summary(), next_step(task))),
        },
        _ if task.goal.is_some() && !task.is_merged() => Advice::Question(format!(
            "its goal has ended: {} (then: {})",
            task.summary(),
            next_step(task)
        )),
        _ if task.is_left_to_advisor() => Advice::Nothing(
            "it is a seat of a goal, and can be retired after it; see `fleet goal status`".into(),
        ),
        Action::Direct(_) => command("wait"),
        Action::AwaitCi => Advice::Command(format!("fleet ship {name} --wait")),
        Action::MergePull => Advice::Command(format!("fleet ship {name} --merge")),
        Action::Draft | Action::Start | Action::Post | Action::Unpark => {
            Advice::Command(run_command(task))
        }
        Action::Repair(_) | Action::GiveUp(_) => command("repair"),
        Action::Verify
        | Action::Review
        | Action::Merge
        | Action::Ship
        | Action::Resume
        | Action::Settle
        | Action::Retire
        | Action::Wait => command(action.into()),
        Action::Queue(why) | Action::Stranded(why) => Advice::Nothing(why.clone()),
        Action::Ask(why) => Advice::Question(format!("{why} (then: {})", next_step(task))),
        Action::Nothing if task.state() == State::Failed && task.spec.has_branch() => {
            Advice::Question(format!(
                "it failed: {}. Try again? (then: {})",
                task.summary(),
                next_step(task)
            ))
        }
        Action::Nothing => Advice::Question(format!(
            "it is {}. Retire it? (then: fleet retire {name})",
            task.state()
        )),
    }
}

/// What moves on a task that needs the person.
pub fn next_step(task: &Task) -> String {
    let name = task.name();
    match task.state() {
        _ if task.is_obstructed() => format!("fleet merge {name}"),
        _ if task.needs_ticket_update() => run_command(task),
        _ if let Some(ticket) =
            task.ticket().filter(|_| task.is_parked() && !task.ticket_sync.is_ready) =>
        {
            format!(
                "answer on #{}, label it {} again, and run {}",
                ticket.number,
                ticket.label,
                run_command(task)
            )
        }
        _ if task.is_parked() => run_command(task),
        State::Done if task.open_pr().is_some_and(|pull| pull.is_green()) => {
            format!("fleet ship {name} --merge")
        }
        State::Done
            if let Some(pull) = task.remote.pr.as_ref().filter(|pull| pull.needs_person()) =>
        {
            format!("see {}, and run fleet ship {name}", pull.url)
        }
        State::Lost if task.live_goal().is_some() => "fleet goal resume".into(),
        State::Blocked
            if let Some(pause) = task.goal.as_ref().and_then(|goal| goal.pauses.first()) =>
        {
            crate::display::next_step_after_pause(pause)
        }
        State::Failed if let Some(goal) = &task.goal => {
            format!("to carry on, fleet goal start TEXT --base {}", goal.terms.branch)
        }
        State::Done if task.goal.as_ref().is_some_and(|goal| goal.tip == goal.terms.base) => {
            format!("fleet retire {name}")
        }
        State::Done if task.goal.is_some() => {
            format!("to land it, fleet merge {name}, or fleet ship {name}")
        }
        State::Waiting | State::Running => format!("fleet attach {name}"),
        State::Limited => format!("fleet handover {name}"),
        State::Lost if task.run.settings.is_none() => format!("fleet resume {name}"),
        State::Blocked | State::Stopped if task.spec.has_branch() => {
            format!("fleet send {name} TEXT")
        }
        State::Failed if task.run.failure.is_none() => format!("fleet resume {name}"),
        State::Failed if task.run.settings.is_none() => format!("fleet repair {name} --retry"),
        State::Done if task.why_helper_was_inconclusive().is_some() => {
            format!("fleet review {name}")
        }
        _ => format!("{} --retry {name}", run_command(task)),
    }
}

fn run_command(task: &Task) -> String {
    match &task.run.settings {
        Some(RunSettings { source: TaskSource::Plan { file, .. }, .. }) if file.exists() => {
            shell_words(&["fleet", "run", &file.to_string_lossy()])
        }
        Some(RunSettings { source: TaskSource::Ticket(ticket), land, .. }) => {
            let label =
                ["--label", &ticket.label].into_iter().filter(|_| ticket.label != tickets::READY);
            let land = ["--land", "pr"].into_iter().filter(|_| *land == fleet_model::LandBy::Pr);
            shell_words(
                &["fleet", "run", "--issues"]
                    .into_iter()
                    .chain(label)
                    .chain(land)
                    .collect::<Vec<_>>(),
            )
        }
        _ => "fleet run".into(),
    }
}
