//! A repository has one driver at a time.

use jiff::Timestamp;

use crate::error::{Code, Context, Error, Result};
use crate::ops::Fleet;
use crate::system::lock::{self, Lock};
use crate::system::time::clock;
use fleet_model::RepoPaths;
use fleet_model::text::{one_line, shell_words};

pub struct RunLock {
    _lock: Lock,
}

impl Fleet {
    pub fn lock_run(&self) -> Result<RunLock> {
        self.lock_driver(self.ledger.dir.driver_lock(&self.repo_paths()?))
    }

    pub(in crate::ops) fn lock_driver(&self, path: std::path::PathBuf) -> Result<RunLock> {
        loop {
            if let Some(lock) = Lock::try_acquire(&path)? {
                let words: Vec<_> = std::env::args_os()
                    .skip(1)
                    .map(|it| it.to_string_lossy().into_owned())
                    .collect();
                let command = one_line(&shell_words(&words), 200);
                let who = format!(
                    "process {}, `fleet {command}`, since {}",
                    std::process::id(),
                    clock(Timestamp::now())
                );
                std::fs::write(&path, who).at("write", &path)?;
                return Ok(RunLock { _lock: lock });
            }
            // Otherwise somebody was only looking.
            if lock::is_held(&path)? {
                let who = std::fs::read_to_string(&path).at("read", &path)?;
                return Err(Error::new(
                    Code::Busy,
                    format!("this repository has a driver already: {who}"),
                )
                .hint(
                    "watch it with `fleet status`, or end it with Ctrl-C; its workers keep running",
                ));
            }
        }
    }

    pub fn is_driven(&self, repo: &RepoPaths) -> Result<bool> {
        lock::is_held(&self.ledger.dir.driver_lock(repo))
    }
}
