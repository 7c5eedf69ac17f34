//! Defines the ledger's tables, opens the database, and refuses a format that this build does not
//! know.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::error::{Code, Error, Result};
use crate::system::lock::Lock;

/// The ledger format that this build writes. SQLite stores it as `user_version`, where 0 means that
/// the tables do not exist yet.
pub const FORMAT: i64 = 2;
/// How long a write waits for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// The hint for a damaged database.
pub const DAMAGED_HINT: &str = "restore the state folder from a backup, or move it aside; \
                                worktrees and branches do not depend on it";

/// The tables of format 1. These columns need a word:
///
/// - `git_dir` identifies the repository, and `root` is its main checkout.
/// - `tasks.port` is the first of the task's block of ports.
/// - `tasks.folded` is the `Task` as JSON, and `events.body` is the `Event`.
/// - `events.state` and `events.summary` describe the task just after the event.
/// - `events.calls` says whether the event made the task need the user.
/// - `notes.carried` marks the text of `fleet rollover --carry`.
/// - `accounts.known` is the `Account` as JSON.
const TABLES: &str = "
    CREATE TABLE tasks (
        id      INTEGER PRIMARY KEY AUTOINCREMENT,
        git_dir TEXT NOT NULL,
        name    TEXT NOT NULL,
        port    INTEGER,
        retired INTEGER NOT NULL DEFAULT 0,
        folded  TEXT NOT NULL
    );
    CREATE UNIQUE INDEX current_tasks ON tasks (git_dir, name) WHERE NOT retired;
    CREATE UNIQUE INDEX current_ports ON tasks (port) WHERE NOT retired;
    CREATE INDEX tasks_by_name ON tasks (git_dir, name);

    CREATE TABLE events (
        cursor  INTEGER PRIMARY KEY AUTOINCREMENT,
        at      TEXT NOT NULL,
        task    INTEGER NOT NULL,
        git_dir TEXT NOT NULL,
        root    TEXT NOT NULL,
        name    TEXT NOT NULL,
        kind    TEXT NOT NULL,
        state   TEXT NOT NULL,
        summary TEXT NOT NULL,
        calls   INTEGER NOT NULL,
        body    TEXT NOT NULL
    );
    CREATE INDEX events_by_task ON events (task);

    CREATE TABLE announcements (
        channel TEXT NOT NULL,
        cursor  INTEGER NOT NULL,
        PRIMARY KEY (channel, cursor)
    ) WITHOUT ROWID;
    CREATE TABLE notes (
        id      INTEGER PRIMARY KEY AUTOINCREMENT,
        git_dir TEXT NOT NULL,
        task    INTEGER,
        at      TEXT NOT NULL,
        carried INTEGER NOT NULL,
        text    TEXT NOT NULL
    );
    CREATE TABLE accounts (
        id    TEXT PRIMARY KEY,
        known TEXT NOT NULL
    );
";

/// The indexes that find a repository's merges, and the tasks of a branch, without reading everything else.
pub const ADDED_IN_FORMAT_2: &str = "
    CREATE INDEX IF NOT EXISTS merges ON events (git_dir) WHERE kind = 'merged';
    CREATE INDEX IF NOT EXISTS tasks_by_branch
        ON tasks (git_dir, iif(json_valid(folded), folded ->> '$.spec.branch', NULL));
";

/// The condition for the tasks of a repository and a branch. SQLite uses `tasks_by_branch` only for the very
/// expression that it was made from.
pub const OF_BRANCH: &str =
    "git_dir = ? AND iif(json_valid(folded), folded ->> '$.spec.branch', NULL) = ?";

/// Opens the database at `path`, and creates its tables if it is new.
pub fn open(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    if format_of(&connection)? == 0 {
        // Changing the journal mode fails at once if the database is busy, so only one process at a
        // time may create it.
        let _only_creator = Lock::acquire(&path.with_extension("lock"))?;
        create(&mut connection)?;
    }
    check_format(&connection)?;
    Ok(connection)
}

/// An empty ledger that is never written to disk.
pub fn in_memory() -> Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    create(&mut connection).map(|()| connection)
}

/// Fails if the ledger's format is newer than this build knows. Every write checks again, since a
/// newer fleet may upgrade the ledger while a host is running.
pub fn check_format(connection: &Connection) -> Result<()> {
    match format_of(connection)? {
        1..=FORMAT => Ok(()),
        format => Err(Error::new(
            Code::NewerFormat,
            format!("the ledger has format {format}, and this fleet knows format {FORMAT}"),
        )
        .hint("upgrade fleet; the ledger was not changed")),
    }
}

/// The format that the database is in.
pub fn format_of(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Creates the tables, unless another process has just done so.
fn create(connection: &mut Connection) -> Result<()> {
    if format_of(connection)? != 0 {
        return Ok(());
    }
    connection.pragma_update(None, "journal_mode", "wal")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(TABLES)?;
    transaction.execute_batch(ADDED_IN_FORMAT_2)?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let sqlite_code = error.sqlite_error_code();
        let code = match sqlite_code {
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
                Code::Denied
            }
            Some(ErrorCode::DiskFull) => Code::DiskFull,
            _ => Code::Ledger,
        };
        let described = Self::new(code, format!("cannot use the ledger: {error}")).caused_by(error);
        match sqlite_code {
            // This is what SQLite says when it has no room for its own bookkeeping.
            Some(ErrorCode::SystemIoFailure) => {
                described.hint("if the disk is full, free some space and run the command again")
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                described.hint(DAMAGED_HINT)
            }
            _ => described,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `status` asks this for every task, so a scan would make its time grow with the square of their number.
    #[test]
    fn the_tasks_of_a_branch_are_found_by_their_index() {
        let query = format!(
            "EXPLAIN QUERY PLAN SELECT id FROM tasks WHERE {OF_BRANCH} AND id < 9 ORDER BY id DESC"
        );
        let plan: String =
            in_memory().unwrap().query_row(&query, ["repo", "main"], |row| row.get(3)).unwrap();
        assert!(plan.contains("tasks_by_branch (git_dir=? AND <expr>=?"), "{plan}");
    }
}
