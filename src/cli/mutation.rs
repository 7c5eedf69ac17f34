//! `fleet mutation`: keeps track of files that are broken on purpose.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::render::{line, note};
use super::{Exit, Out, Result, caller};
use crate::error::{Code, Error};
use crate::ops::worktree::{Mutation, Mutations};

/// Keep a copy of a file while you break it on purpose, to see a test fail.
///
/// This works in any checkout, and for workers too. `fleet verify` rejects a task whose worktree has
/// a mutation open.
#[derive(clap::Subcommand)]
pub enum Args {
    /// Keep a copy of a file, and open its mutation
    Begin {
        /// The file that you are about to break
        path: PathBuf,
    },
    /// Confirm that a file is back as it was, and close its mutation. Exits with 3 if it is not
    End {
        /// The file [default: every file with a mutation open]
        path: Option<PathBuf>,
    },
    /// Put a file back as it was, and close its mutation
    Restore {
        /// The file [default: every file with a mutation open]
        path: Option<PathBuf>,
    },
    /// List the open mutations of this checkout. Exits with 3 if there is any
    List,
}

/// What became of one mutation.
struct Outcome {
    mutation: Mutation,
    is_open: bool,
    text: String,
}

impl Args {
    /// Opens no ledger, so that this works in a worker's sandbox.
    pub fn run(self, out: Out) -> Result<Exit> {
        let caller = caller::this_process()?;
        let mutations = Mutations::around(&caller.folder, &caller.env)?;
        let named = |path: &Option<PathBuf>| match path {
            Some(path) => open_mutation(&mutations, &caller.folder.join(path)).map(|it| vec![it]),
            None => mutations.list(),
        };
        let outcomes: Vec<_> = match &self {
            Self::Begin { path } => return begin(&mutations, &caller.folder.join(path), out),
            Self::End { path } => named(path)?.into_iter().map(|it| end(&mutations, it)).collect(),
            Self::Restore { path } => {
                named(path)?.into_iter().map(|it| restore(&mutations, it)).collect()
            }
            Self::List => mutations.list()?.into_iter().map(|it| Ok(listed(it))).collect(),
        };
        let outcomes = outcomes.into_iter().collect::<Result<Vec<_>>>()?;
        print(&outcomes, out);
        Ok(if outcomes.iter().any(|it| it.is_open) { Exit::Refused } else { Exit::Success })
    }
}

fn begin(mutations: &Mutations, file: &Path, out: Out) -> Result<Exit> {
    let (mutation, text, exit) = match mutations.find(file)? {
        Some(open) => {
            (open, "refused: its mutation is open already, and keeps its first copy", Exit::Refused)
        }
        None => (
            mutations.begin(file)?,
            "copied; to put it back: fleet mutation restore",
            Exit::Success,
        ),
    };
    print(&[Outcome { mutation, is_open: true, text: text.into() }], out);
    Ok(exit)
}

fn end(mutations: &Mutations, mutation: Mutation) -> Result<Outcome> {
    if !mutation.is_intact {
        let text = "refused: it differs from its copy; to put it back: fleet mutation restore";
        return Ok(Outcome { mutation, is_open: true, text: text.into() });
    }
    mutations.close(&mutation)?;
    Ok(Outcome { mutation, is_open: false, text: "it is back as it was".into() })
}

fn restore(mutations: &Mutations, mutation: Mutation) -> Result<Outcome> {
    let text = match mutations.restore(&mutation)? {
        Some(copy) => format!("put back; the broken version is kept as {}", copy.display()),
        None => "it is back as it was".into(),
    };
    Ok(Outcome { mutation: Mutation { is_intact: true, ..mutation }, is_open: false, text })
}

fn listed(mutation: Mutation) -> Outcome {
    let state = if mutation.is_intact { "is as its copy has it" } else { "differs from its copy" };
    Outcome { mutation, is_open: true, text: format!("open, and {state}") }
}

fn open_mutation(mutations: &Mutations, file: &Path) -> Result<Mutation> {
    mutations.find(file)?.ok_or_else(|| {
        Error::new(Code::BadInput, format!("{} has no mutation open", file.display()))
            .hint("`fleet mutation list` shows those that are")
    })
}

fn print(outcomes: &[Outcome], out: Out) {
    if out.json {
        let entry = |Outcome { mutation, is_open, text }: &Outcome| -> Value {
            json!({
                "path": mutation.path.to_string_lossy(),
                "open": is_open,
                "intact": mutation.is_intact,
                "copy": is_open.then(|| mutation.original.to_string_lossy()),
                "summary": text,
            })
        };
        return out
            .document(&json!({ "mutations": outcomes.iter().map(entry).collect::<Vec<_>>() }));
    }
    if outcomes.is_empty() {
        note("No mutation is open.");
    }
    for Outcome { mutation, text, .. } in outcomes {
        line(&format!("{}: {text}", mutation.path.display()));
    }
}
