//! GitHub wakes nobody, so a driver has its pull requests looked at now and then, on a thread.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::model::Task;
use crate::ops::Fleet;

pub struct Lookout {
    every: Duration,
    began: Instant,
    look: Option<JoinHandle<()>>,
}

impl Lookout {
    pub fn every(every: Duration) -> Self {
        Self { every, began: Instant::now(), look: None }
    }

    pub fn keep(&mut self, tasks: &[Task], fleet: &Fleet) {
        if self.began.elapsed() < self.every
            || self.look.as_ref().is_some_and(|look| !look.is_finished())
        {
            return;
        }
        let shipped: Vec<_> =
            tasks.iter().filter(|task| task.open_pull().is_some()).cloned().collect();
        self.began = Instant::now();
        self.look = (!shipped.is_empty()).then(|| {
            let (open, progress) = (fleet.opener(), fleet.progress);
            std::thread::spawn(move || {
                if let Err(error) = open().and_then(|fleet| fleet.look_at_pulls(shipped, true)) {
                    progress(&format!("warning: {error}"));
                }
            })
        });
    }
}
