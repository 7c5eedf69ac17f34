//! GitHub wakes nobody, so a driver has its pull requests looked at now and then, on a thread.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fleet_model::Task;

use crate::ops::context::Context;
use crate::ops::landing;

pub(super) struct PrPoller {
    every: Duration,
    began: Instant,
    look: Option<JoinHandle<()>>,
}

impl PrPoller {
    pub fn every(every: Duration) -> Self {
        Self { every, began: Instant::now(), look: None }
    }

    pub fn poll_if_due(&mut self, tasks: &[Task], cx: &Context) {
        if self.began.elapsed() < self.every
            || self.look.as_ref().is_some_and(|look| !look.is_finished())
        {
            return;
        }
        let shipped: Vec<_> =
            tasks.iter().filter(|task| task.open_pr().is_some()).cloned().collect();
        self.began = Instant::now();
        self.look = (!shipped.is_empty()).then(|| {
            let (open, caller) = (cx.opener(), cx.caller.clone());
            std::thread::spawn(move || {
                if let Err(error) = open().and_then(|cx| landing::refresh_prs(&cx, shipped, true)) {
                    caller.warn(error.message);
                }
            })
        });
    }
}
