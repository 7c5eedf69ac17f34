//! Opens the database, and refuses a format that this build does not know.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::error::{Code, Error, Result};
use crate::system::lock::Lock;

/// The state format that this fleet writes.
pub const FORMAT: i64 = 2;
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub const DAMAGED: &str = "restore the state folder from a backup, or move it aside; worktrees and branches do not depend on it";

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

/// Finds a repository's merges without reading its other events.
pub const ADDED_IN_FORMAT_2: &str =
    "CREATE INDEX IF NOT EXISTS merges ON events (git_dir) WHERE kind = 'merged';";

pub fn open(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    if format_of(&connection)? == 0 {
        // Changing the journal mode does not wait for other connections.
        let _only_creator = Lock::acquire(&path.with_extension("lock"))?;
        create(&mut connection)?;
    }
    check_format(&connection)?;
    Ok(connection)
}

pub fn in_memory() -> Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    create(&mut connection).map(|()| connection)
}

/// Writers ask again, since a newer fleet may migrate the ledger under a running host.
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

pub fn format_of(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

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
        let code = match error.sqlite_error_code() {
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
                Code::Denied
            }
            Some(ErrorCode::DiskFull) => Code::DiskFull,
            _ => Code::Ledger,
        };
        let sqlite_code = error.sqlite_error_code();
        let described = Self::new(code, format!("cannot use the ledger: {error}")).caused_by(error);
        match sqlite_code {
            // This is what SQLite says when it has no room for its own bookkeeping.
            Some(ErrorCode::SystemIoFailure) => {
                described.hint("if the disk is full, free some space and run the command again")
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => described.hint(DAMAGED),
            _ => described,
        }
    }
}
