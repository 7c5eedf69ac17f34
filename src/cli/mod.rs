//! The command line. Each command has a file with its arguments, a call into `ops`, and the code
//! that prints the result.
//!
//! The doc comments on each command's `Args` and their fields are its `--help`, and docs/cli.md is
//! generated from them. Each `Args::run` carries out its command and returns the exit code.

mod acp;
mod advice;
mod attach;
mod board;
mod caller;
mod choices;
mod completions;
mod demo;
mod diff;
mod doctor;
mod edit;
mod events;
mod exec;
mod exit;
mod fanout;
mod goal;
mod handover;
mod init;
mod inside;
mod keys;
mod machines;
mod manual;
mod merge;
mod message;
mod mutation;
mod next;
mod note;
mod notify;
mod pick;
mod plugin;
mod prime;
mod profiles;
mod read;
mod reconcile;
mod render;
mod repair;
mod report;
mod resume;
mod retire;
mod review;
mod rollover;
mod run;
mod send;
mod serve;
mod settle;
mod shell;
mod ship;
mod skill;
mod spawn;
mod status;
mod suggestions;
mod sync;
mod terminal;
mod undriven;
mod verify;
mod wait;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};
use fleet_model::text::one_line;
use fleet_process::Environment;

use self::exit::Exit;
use self::render::Out;
use crate::error::{Code, Error, IoContext, Result};
use crate::log;
use crate::system::program;

/// Runs coding agents as workers, each in its own git worktree and terminal pane.
///
/// A task is one piece of work, and a worker is the agent that does it. With no command, fleet
/// prints the table of tasks. To see it at work without an account, run `fleet demo`.
#[derive(Parser)]
#[command(name = "fleet", version, max_term_width = 100)]
struct Cli {
    /// Print the result as JSON on standard output
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    /// Run as if fleet had been started in this folder
    // A command's own argument with the same id would be taken for this one.
    #[arg(
        id = "start_folder",
        short = 'C',
        global = true,
        value_name = "DIR",
        display_order = 901
    )]
    folder: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

// `manual::contents` decides how `--help` orders and groups these.
#[derive(Subcommand)]
enum Command {
    #[command(visible_alias = "new")]
    Spawn(Box<spawn::Args>),
    #[command(visible_alias = "ls")]
    Status(status::Args),
    Wait(wait::Args),
    Read(read::Args),
    Send(send::Args),
    Keys(keys::Args),
    Attach(attach::Args),
    Verify(verify::Args),
    Edit(edit::Args),
    Init(init::Args),
    Diff(diff::Args),
    Shell(shell::Args),
    Path(shell::PathArgs),
    Settle(settle::Args),
    #[command(visible_alias = "rm")]
    Retire(retire::Args),
    Resume(resume::Args),
    Review(Box<review::Args>),
    Pick(pick::Args),
    #[command(subcommand)]
    Mutation(mutation::Args),
    Merge(merge::Args),
    Sync(sync::Args),
    Repair(repair::Args),
    Ship(ship::Args),
    Reconcile(reconcile::Args),
    #[command(subcommand)]
    Goal(goal::Args),
    Next(next::Args),
    Run(Box<run::Args>),
    Profiles(profiles::Args),
    Machines(machines::Args),
    Handover(handover::Args),
    Exec(Box<exec::Args>),
    Fanout(fanout::Args),
    Report(report::Args),
    Events(events::Args),
    Reply(inside::Reply),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Board(board::Args),
    Prime(prime::Args),
    #[command(subcommand)]
    Note(note::Args),
    #[command(subcommand)]
    Notify(notify::Args),
    Rollover(rollover::Args),
    Completions(completions::Args),
    Manual(manual::Args),
    #[command(subcommand)]
    Skill(skill::Args),
    #[command(hide = true)]
    Host(inside::Host),
    #[command(hide = true)]
    Advance(inside::Advance),
    #[command(hide = true)]
    FillPool(inside::FillPool),
    #[command(hide = true)]
    Acp(acp::Args),
    #[command(hide = true)]
    Link(serve::Link),
    #[command(hide = true)]
    Serve(serve::Serve),
    #[command(hide = true)]
    Hook(inside::Hook),
    #[command(hide = true)]
    Sign(inside::Sign),
    #[command(hide = true)]
    Signer(inside::Signer),
    // `ops::context::identity` recognises a notifier process by this name.
    #[command(hide = true, name = "herald")]
    Notifier(inside::Notifier),
    #[command(hide = true)]
    Successor(inside::Successor),
    #[command(hide = true, subcommand)]
    Plugin(plugin::Args),
}

impl Command {
    fn run(self, out: Out) -> Result<Exit> {
        match self {
            Self::Spawn(args) => args.run(out),
            Self::Status(args) => args.run(out),
            Self::Wait(args) => args.run(out),
            Self::Read(args) => args.run(out),
            Self::Send(args) => args.run(out),
            Self::Keys(args) => args.run(out),
            Self::Attach(args) => args.run(out),
            Self::Verify(args) => args.run(out),
            Self::Edit(args) => args.run(out),
            Self::Init(args) => args.run(out),
            Self::Diff(args) => args.run(out),
            Self::Shell(args) => args.run(out),
            Self::Path(args) => args.run(out),
            Self::Settle(args) => args.run(out),
            Self::Retire(args) => args.run(out),
            Self::Resume(args) => args.run(out),
            Self::Review(args) => args.run(out),
            Self::Pick(args) => args.run(out),
            Self::Mutation(args) => args.run(out),
            Self::Merge(args) => args.run(out),
            Self::Sync(args) => args.run(out),
            Self::Repair(args) => args.run(out),
            Self::Next(args) => args.run(out),
            Self::Ship(args) => args.run(out),
            Self::Goal(args) => args.run(out),
            Self::Reconcile(args) => args.run(out),
            Self::Run(args) => args.run(out),
            Self::Profiles(args) => args.run(out),
            Self::Machines(args) => args.run(out),
            Self::Acp(args) => args.run(),
            Self::Link(args) => args.run(),
            Self::Serve(args) => args.run(out),
            Self::Handover(args) => args.run(out),
            Self::Exec(args) => args.run(out),
            Self::Fanout(args) => args.run(out),
            Self::Doctor(args) => args.run(out),
            Self::Report(args) => args.run(out),
            Self::Events(args) => args.run(out),
            Self::Reply(args) => args.run(out),
            Self::Demo(args) => args.run(out),
            Self::Skill(args) => args.run(out),
            Self::Board(args) => args.run(out),
            Self::Prime(args) => args.run(out),
            Self::Note(args) => args.run(out),
            Self::Notify(args) => args.run(out),
            Self::Rollover(args) => args.run(out),
            Self::Completions(args) => args.run(out),
            Self::Manual(args) => args.run(out),
            Self::Plugin(args) => Ok(args.run(out)),
            Self::Notifier(args) => args.run(),
            Self::Successor(args) => args.run(),
            Self::Host(args) => args.run(),
            Self::Advance(args) => Ok(args.run()),
            Self::FillPool(args) => args.run(out),
            Self::Hook(args) => Ok(args.run()),
            Self::Sign(args) => args.run(),
            Self::Signer(args) => args.run(),
        }
    }
}

/// Parses the command line, runs the command, and prints its error if it fails.
pub fn main() -> ExitCode {
    program::remember_path();
    completions::serve();
    let matches = manual::command().try_get_matches();
    let matches = matches.map_err(|error| suggestions::improve(error, &manual::command()));
    let name = matches.as_ref().ok().and_then(|it| it.subcommand_name()).map(String::from);
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    let (out, result) = match parsed {
        Ok(Cli { json, folder, command }) => {
            let out = Out { json };
            let command = command.unwrap_or(Command::Status(status::Args::default()));
            start_log(&command);
            (out, folder.as_deref().map_or(Ok(()), change_folder).and_then(|()| command.run(out)))
        }
        Err(error) if error.use_stderr() && asks_for_json() => {
            (Out { json: true }, Err(usage_error(&error)))
        }
        // clap prints the help, the version or the usage error itself.
        Err(error) => error.exit(),
    };
    let exit = result.unwrap_or_else(|mut error| {
        if let Ok(caller) = caller::this_process() {
            error.hint = caller.remedy(&error);
        }
        let command = name.map_or("fleet".into(), |name| format!("fleet {name}"));
        tracing::error!("`{command}` failed: {}", error.for_log());
        out.error(&error);
        Exit::by_code(error.code)
    });
    ExitCode::from(exit as u8)
}

#[expect(clippy::disallowed_methods, reason = "this is where -C takes effect")]
fn change_folder(folder: &Path) -> Result<()> {
    std::env::set_current_dir(Environment::of_this_process().expand_home(folder))
        .at("change to", folder)
        .map_err(|error| {
            Error::new(Code::BadInput, error.message).hint("give -C a folder that exists")
        })
}

fn start_log(command: &Command) {
    log::start();
    // A host shares its terminal with the agent, so log lines would corrupt the agent's screen.
    if !matches!(command, Command::Host(_))
        && let Err(problem) = log::show_on_stderr(&Environment::of_this_process())
    {
        render::warn(problem);
    }
}

/// Whether `--json` was given, for use when clap could not parse the command line.
fn asks_for_json() -> bool {
    std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json")
}

/// Turns clap's error into fleet's, for JSON output. clap offers the message only as rendered text,
/// so this keeps the first paragraph and drops the usage and tips after it.
fn usage_error(error: &clap::Error) -> Error {
    let text = error.to_string();
    let problem = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Error::new(Code::Usage, one_line(problem, 1000))
        .hint(suggestions::tip_of(error).unwrap_or("see `fleet --help`".into()))
}
