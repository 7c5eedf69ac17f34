//! Says which command was meant, after a word that is no command.

use clap::Command;
use clap::error::{ContextKind, ContextValue, ErrorKind};

/// Words that other tools use, each with what does that job in fleet.
const OTHER_WORDS: [(&[&str], &str); 7] = [
    (
        &["kill"],
        "`fleet settle NAME --force` ends a worker at once; `fleet retire NAME --abandon` gives its task up",
    ),
    (
        &["stop", "close"],
        "`fleet settle NAME` ends a worker, and keeps its worktree; add --force if it is at work",
    ),
    (
        &["logs", "log"],
        "`fleet read NAME --all` prints a task's conversation; `fleet events` prints what has happened",
    ),
    (&["add", "start", "create"], "`fleet spawn` starts a task"),
    (&["list", "ps"], "`fleet status` lists the tasks"),
    (&["remove", "delete"], "`fleet retire NAME` removes a task's worktree"),
    (
        &["cd", "open"],
        "`fleet shell NAME` opens a shell in a task's worktree; `fleet attach NAME` shows its pane",
    ),
];

/// How alike a word and a command must be, from 0 to 1, for that command to be suggested.
const SIMILAR_ENOUGH: f64 = 0.8;

/// Replaces clap's suggestions for an unknown command of `fleet`, which include hidden commands.
pub fn improve(mut error: clap::Error, fleet: &Command) -> clap::Error {
    let word = match (error.kind(), error.get(ContextKind::InvalidSubcommand)) {
        (ErrorKind::InvalidSubcommand, Some(ContextValue::String(word))) => word.clone(),
        _ => return error,
    };
    // The usage of a command that has its own commands starts with that command's name.
    let usage = error.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    if fleet.get_subcommands().any(|command| usage.contains(&format!(" {} ", command.get_name()))) {
        return error;
    }
    let visible = fleet.get_subcommands().filter(|command| !command.is_hide_set());
    let likeness = |name: &&str| strsim::jaro(&word, name);
    let nearest = visible.map(Command::get_name).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let tip = match OTHER_WORDS.iter().find(|(words, _)| words.contains(&word.as_str())) {
        Some((_, tip)) => Some(tip.to_string()),
        None => nearest
            .filter(|it| likeness(it) >= SIMILAR_ENOUGH)
            .map(|it| format!("did you mean `fleet {it}`?")),
    };
    error.remove(ContextKind::SuggestedSubcommand);
    error.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(Vec::from_iter(tip.map(Into::into))),
    );
    error
}

/// The first of the error's tips, for its JSON form.
pub fn tip_of(error: &clap::Error) -> Option<String> {
    let Some(ContextValue::StyledStrs(tips)) = error.get(ContextKind::Suggested) else {
        return None;
    };
    tips.first().map(ToString::to_string)
}
