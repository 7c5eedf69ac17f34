//! `fleet goal`: its subcommands, and the code for those that drive or steer a goal.

mod audit;
mod seat_args;
mod start;
mod status;

use std::path::PathBuf;

use fleet_model::goal::GoalOutcome;
use fleet_model::{Cursor, Task, limits};

use super::exit::Exit;
use super::render::progress::RunDisplay;
use super::render::{Out, line};
use super::{advice, caller, message};
use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::ops::context::{self, Context, DriverLock};
use crate::ops::lookup::goal_of;
use crate::ops::{goal, run};

/// Have one agent direct others towards a goal that you cannot yet split into tasks.
///
/// One agent, the advisor, decides each next step. Other agents, the implementers, carry out the
/// steps, and fleet checks their work and merges it into the goal's own branch. Each of these
/// participants is called a seat, and has an id: advisor, implementer, implementer-2 and so on.
#[derive(clap::Subcommand)]
pub enum Args {
    /// Start a goal. The command keeps running, and moves the goal along until it ends
    Start(Box<start::Args>),
    /// Take up a goal again after its `fleet goal start` was interrupted or died
    Resume,
    /// Show the goal's state and its participants. Exits with code 4 only if the goal was
    /// interrupted and has to be resumed
    Status,
    /// Send a message to the advisor and the implementers, who get it between turns
    Say {
        /// The message
        #[arg(allow_hyphen_values = true, required_unless_present_any = ["again", "file"])]
        text: Option<String>,
        /// A file that holds the message
        #[arg(long, conflicts_with_all = ["text", "again"])]
        file: Option<PathBuf>,
        /// Send the message only to this participant, such as advisor or implementer-2, and
        /// withhold it from the others; may be repeated
        #[arg(long, value_name = "SEAT")]
        to: Vec<String>,
        /// Send an earlier message of yours again, for example to show a private message to the
        /// advisor. `fleet goal audit` lists the ids
        #[arg(long, value_name = "ID", conflicts_with = "text")]
        again: Option<Cursor>,
    },
    /// Let a paused goal go on; this answers the pause that `fleet goal status` shows first
    Continue {
        /// Your answer, which every participant gets
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
        /// Give the answer only to this participant, such as advisor or implementer-2; may be
        /// repeated
        #[arg(long, value_name = "SEAT", requires = "text")]
        to: Vec<String>,
    },
    /// Set a condition at which the goal pauses for you to look; replaces any earlier checkpoint
    Checkpoint {
        /// The condition, such as "the lexer passes its tests"
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// End the goal and its workers; the branch and the worktrees stay
    Abort,
    /// List the goal's messages, with which participants got each and which did not
    Audit,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        match self {
            Self::Start(args) => args.run(out),
            Self::Resume => {
                let cx = driver_context()?;
                let lock = context::lock_goal(&cx)?;
                drive(&cx, &lock, out)
            }
            Self::Status => status::print(&out.context()?, out),
            Self::Audit => audit::print(&out.context()?, out),
            Self::Say { text, file, to, again } => {
                let cx = out.context()?;
                let text = match again {
                    Some(id) => goal::operators_message(&cx, id)?,
                    None => message::read("message", text, file.as_deref())?,
                };
                let advisor = goal::tell_seats(&cx, &to, &text)?;
                let done = "Recorded; it is delivered between turns, \
                            and `fleet goal audit` shows to whom.";
                confirm(&cx, &advisor, done, out)
            }
            Self::Continue { text, to } => {
                let cx = out.context()?;
                let text =
                    text.map(|text| message::read("message", Some(text), None)).transpose()?;
                let advisor = goal::continue_goal(&cx, &to, text.as_deref())?;
                confirm(&cx, &advisor, "Continued.", out)
            }
            Self::Checkpoint { text } => {
                let cx = out.context()?;
                let advisor = goal::set_checkpoint(&cx, &checkpoint_text(text)?)?;
                confirm(&cx, &advisor, "Armed.", out)
            }
            Self::Abort => {
                let cx = out.context()?;
                let advisor = goal::abort_goal(&cx)?;
                confirm(&cx, &advisor, "Aborted.", out)
            }
        }
    }
}

/// Prints `done` and whatever the goal still needs from the user, or else the whole goal as JSON.
fn confirm(cx: &Context, advisor: &Task, done: &str, out: Out) -> Result<Exit> {
    if out.json {
        out.document(&status::json(cx, advisor)?);
    } else {
        let mut lines = vec![done.to_owned()];
        lines.extend(status::what_needs_you(goal_of(advisor)));
        line(&lines.join("\n"));
    }
    Ok(Exit::Success)
}

/// Trims a checkpoint's condition, and fails if it is empty or too long.
fn checkpoint_text(text: String) -> Result<String> {
    match text.trim().chars().count() {
        1..=limits::SUMMARY_CHARACTERS => Ok(text.trim().into()),
        count => Err(Error::new(
            Code::BadInput,
            format!(
                "the checkpoint has {count} characters, but must have 1 to {}",
                limits::SUMMARY_CHARACTERS
            ),
        )
        .hint("say in one sentence when the goal should pause")),
    }
}

/// Drives the goal until it ends, and prints how it ended.
fn drive(cx: &Context, lock: &DriverLock, out: Out) -> Result<Exit> {
    let advisor = run::drive_goal(cx, &mut RunDisplay::for_goal(), lock)?;
    let ending = goal_of(&advisor).ending.as_ref();
    if out.json {
        out.document(&status::json(cx, &advisor)?);
    } else if let Some(ending) = ending {
        let next = advice::next_step(&advisor);
        line(&format!("{}: {}\n  next: {next}", ending.reason, ending.detail));
    }
    Ok(match ending.map(|ending| ending.reason) {
        Some(GoalOutcome::Done) => Exit::Success,
        Some(GoalOutcome::IntegrationFailed) => Exit::Refused,
        _ => Exit::Attention,
    })
}

/// Opens a context that logs to the drivers' log, not the log of short commands.
fn driver_context() -> Result<Context> {
    caller::open_context(caller::this_process()?, StateDir::drivers_log)
}
