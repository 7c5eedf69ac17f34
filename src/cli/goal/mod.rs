mod start;
mod status;

use super::exit::Exit;
use super::message;
use super::render::progress::RunDisplay;
use super::render::{Out, line};
use crate::error::{Code, Error, Result};
use crate::ops::context::{self, Context, RunLock};
use crate::ops::lookup::goal_of;
use crate::ops::{goal, run};
use fleet_model::goal::GoalOutcome;
use fleet_model::{Cursor, Task, limits};

/// Have an advisor direct implementers, for work that has no plan yet
#[derive(clap::Subcommand)]
pub enum Args {
    /// Start a goal, and drive it until it ends
    Start(Box<start::Args>),
    /// Drive a goal whose driver has died
    Resume,
    /// Show how the goal stands; exits 4 only if it is abandoned
    Status,
    /// Tell the seats something
    Say {
        /// What to say
        #[arg(allow_hyphen_values = true, required_unless_present_any = ["again", "file"])]
        text: Option<String>,
        /// A file that holds it
        #[arg(long, conflicts_with_all = ["text", "again"])]
        file: Option<std::path::PathBuf>,
        /// Only this seat; it is withheld from the others (repeatable)
        #[arg(long, value_name = "SEAT")]
        to: Vec<String>,
        /// Say your earlier message again, as to pass it on to the advisor
        #[arg(long, value_name = "ID", conflicts_with = "text")]
        again: Option<Cursor>,
    },
    /// Go on from the pause that is shown
    Continue {
        /// An answer, for every seat
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
        /// Give the answer only to this seat (repeatable)
        #[arg(long, value_name = "SEAT", requires = "text")]
        to: Vec<String>,
    },
    /// Arm a checkpoint, in place of any other
    Checkpoint {
        /// What is to be so when the run pauses
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// End the goal and its workers; all work stays
    Abort,
    /// List every message, with who was told and who was not
    Audit,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let (cx, advisor, news) = match self {
            Self::Start(args) => return args.run(out),
            Self::Resume => {
                let cx = drivers_context()?;
                return direct(&cx, &context::lock_goal(&cx)?, out);
            }
            Self::Status => return status::print(&out.context()?, out),
            Self::Audit => return status::audit(&out.context()?, out),
            Self::Say { text, file, to, again } => act(
                out,
                "Recorded; it is delivered between turns, and `fleet goal audit` shows to whom.",
                |cx| {
                    goal::tell_seats(
                        &cx,
                        &to,
                        &again.map_or_else(
                            || message::read("message", text, file.as_deref()),
                            |id| goal::operators_message(&cx, id),
                        )?,
                    )
                },
            )?,
            Self::Continue { text, to } => act(out, "Continued.", |cx| {
                goal::continue_goal(
                    &cx,
                    &to,
                    text.map(|it| message::read("message", Some(it), None)).transpose()?.as_deref(),
                )
            })?,
            Self::Checkpoint { text } => {
                act(out, "Armed.", |cx| goal::arm_checkpoint(&cx, &milestone(text)?))?
            }
            Self::Abort => act(out, "Aborted.", goal::abort_goal)?,
        };
        if out.json {
            out.document(&status::json(&cx, &advisor)?);
        } else {
            line(
                &[news.into()]
                    .into_iter()
                    .chain(status::what_needs_you(goal_of(&advisor)))
                    .collect::<Vec<String>>()
                    .join("\n"),
            );
        }
        Ok(Exit::Success)
    }
}

fn act(
    out: Out,
    news: &str,
    action: impl FnOnce(&Context) -> Result<Task>,
) -> Result<(Context, Task, &str)> {
    let cx = out.context()?;
    action(&cx).map(|advisor| (cx, advisor, news))
}

fn milestone(text: String) -> Result<String> {
    match text.trim().chars().count() {
        1..=limits::SUMMARY_CHARACTERS => Ok(text.trim().into()),
        count => Err(Error::new(
            Code::BadInput,
            format!(
                "the checkpoint has {count} characters, and one has 1 to {}",
                limits::SUMMARY_CHARACTERS
            ),
        )
        .hint("say in a sentence what is to be so")),
    }
}

fn direct(cx: &Context, seat: &RunLock, out: Out) -> Result<Exit> {
    let advisor = run::drive_goal(&cx, &mut RunDisplay::of_goal(), seat)?;
    let ending = goal_of(&advisor).ending.as_ref();
    if out.json {
        out.document(&status::json(cx, &advisor)?);
    } else {
        ending.iter().for_each(|ending| {
            line(&format!(
                "{}: {}\n  next: {}",
                ending.reason,
                ending.detail,
                super::next::next_step(&advisor)
            ))
        });
    }
    Ok(match ending.map(|ending| ending.reason) {
        Some(GoalOutcome::Done) => Exit::Success,
        Some(GoalOutcome::IntegrationFailed) => Exit::Refused,
        _ => Exit::Attention,
    })
}

fn drivers_context() -> Result<Context> {
    super::caller::open_context(super::caller::this_process()?, crate::home::StateDir::drivers_log)
}
