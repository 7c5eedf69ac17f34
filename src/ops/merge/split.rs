//! Chooses the size of each batch, so that a task that makes a batch fail is found by halving. This file
//! does no I/O.

/// What is known of the tasks at the front of the queue.
#[derive(Default)]
pub(super) struct Split {
    /// How many of them include a task that makes the checks fail. Zero if none is known to.
    suspects: usize,
    /// How many of them have to be merged alone.
    alone: usize,
}

impl Split {
    /// How many of the `waiting` tasks are tried next.
    pub fn next_size(&self, waiting: usize) -> usize {
        match self.suspects {
            _ if self.alone > 0 => 1,
            0 => waiting,
            suspects => (suspects / 2).max(1),
        }
    }

    pub fn note_landed(&mut self, count: usize) {
        self.suspects = self.suspects.saturating_sub(count);
    }

    pub fn note_failed(&mut self, count: usize) {
        self.suspects = count;
    }

    /// Notes the outcome of the first task, which was merged alone. If it did not land, it may have been the
    /// only cause.
    pub fn note_alone(&mut self, has_landed: bool) {
        self.alone = self.alone.saturating_sub(1);
        self.suspects = if has_landed { self.suspects.saturating_sub(1) } else { 0 };
    }

    pub fn go_alone(&mut self, count: usize) {
        *self = Self { suspects: 0, alone: count };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes 16 tasks through the queue, of which those in the bits of `bad` fail. Returns the number of
    /// runs, and the bits of the tasks that failed alone.
    fn simulate(bad: u16) -> (usize, u16) {
        let (mut split, mut next, mut runs, mut blamed) = (Split::default(), 0, 0, 0);
        while next < 16 {
            let size = split.next_size(16 - next);
            let passes = (next..next + size).all(|task| bad & 1 << task == 0);
            runs += 1;
            match (size, passes) {
                (1, _) => {
                    blamed |= u16::from(!passes) << next;
                    split.note_alone(passes);
                    next += 1;
                }
                (_, true) => {
                    split.note_landed(size);
                    next += size;
                }
                (_, false) => split.note_failed(size),
            }
        }
        (runs, blamed)
    }

    #[test]
    fn exactly_the_failing_tasks_are_blamed_and_one_is_found_in_few_runs() {
        assert_eq!(simulate(0), (1, 0));
        for bad in 1..=u16::MAX {
            let (runs, blamed) = simulate(bad);
            assert_eq!(blamed, bad);
            assert!(runs <= 1 + 6 * bad.count_ones() as usize, "{bad:b} took {runs} runs");
        }
    }
}
