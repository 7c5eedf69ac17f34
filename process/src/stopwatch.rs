//! Measures time for time limits, leaving out the time in which this process could not run.

use std::time::{Duration, Instant};

/// A longer gap between two readings means that the process was stopped, or the machine slept.
const LONGEST_GAP: Duration = Duration::from_secs(1);

/// It has to be read more often than once a second.
pub struct Stopwatch {
    last_read: Instant,
    counted: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last_read: Instant::now(), counted: Duration::ZERO }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.read_at(Instant::now())
    }

    fn read_at(&mut self, now: Instant) -> Duration {
        let gap = now - std::mem::replace(&mut self.last_read, now);
        // A long gap still counts for a little, so that a limit is reached even on an overloaded machine.
        self.counted += if gap > LONGEST_GAP { LONGEST_GAP / 10 } else { gap };
        self.counted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_hardly_counts() {
        let mut watch = Stopwatch::start();
        let start = watch.last_read;
        let mut read_at = |millis| watch.read_at(start + Duration::from_millis(millis)).as_millis();
        assert_eq!([read_at(500), read_at(3_600_000), read_at(3_600_200)], [500, 600, 800]);
    }
}
