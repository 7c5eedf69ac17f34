//! Brings a ledger of format 1 to the present format.
//!
//! Format 2 only adds to format 1, so this fleet can work on either. A host of format 1 stops
//! recording once the number has changed, so the change waits until the last of them has ended.

use rusqlite::{Transaction, TransactionBehavior};

use super::Ledger;
use super::schema::{self, ADDED_IN_FORMAT_2, FORMAT};
use crate::error::Result;
use crate::system::{files, lock};
use fleet_model::TaskId;

impl Ledger {
    pub(super) fn upgrade(&self) -> Result<()> {
        if schema::format_of(&self.connection)? == FORMAT || self.has_older_host()? {
            return Ok(());
        }
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        // Another command may have been quicker.
        if schema::format_of(&transaction)? < FORMAT {
            transaction.execute_batch(ADDED_IN_FORMAT_2)?;
            self.store_replayed()?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        Ok(transaction.commit()?)
    }

    fn has_older_host(&self) -> Result<bool> {
        let mut current = self.connection.prepare("SELECT id FROM tasks WHERE NOT retired")?;
        for id in current.query_map([], |row| row.get(0))? {
            for dir in files::children(&self.dir.task(TaskId(id?)).workers()) {
                let worker = crate::home::WorkerDir(dir);
                if !worker.format().exists() && lock::is_held(&worker.life_lock())? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
