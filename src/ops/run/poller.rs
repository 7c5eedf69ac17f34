//! GitHub wakes nobody, so a driver has its pull requests looked at now and then, on a thread.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::ops::Fleet;
use fleet_model::Task;

pub struct PrPoller {
    every: Duration,
    began: Instant,
    look: Option<JoinHandle<()>>,
}

impl PrPoller {
    pub fn every(every: Duration) -> Self {
        Self { every, began: Instant::now(), look: None }
    }

    pub fn poll_if_due(&mut self, tasks: &[Task], fleet: &Fleet) {
        if self.began.elapsed() < self.every
            || self.look.as_ref().is_some_and(|look| !look.is_finished())
        {
            return;
        }
        let shipped: Vec<_> =
            tasks.iter().filter(|task| task.open_pr().is_some()).cloned().collect();
        self.began = Instant::now();
        self.look = (!shipped.is_empty()).then(|| {
            let (open, progress) = (fleet.opener(), fleet.progress);
            std::thread::spawn(move || {
                if let Err(error) = open().and_then(|fleet| fleet.refresh_prs(shipped, true)) {
                    progress(&format!("warning: {error}"));
                }
            })
        });
    }
}
