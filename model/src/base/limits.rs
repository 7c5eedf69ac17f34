//! The sizes that docs/limits.md states, in bytes unless named otherwise.

const MIB: usize = 1 << 20;

/// A longer brief or follow-up is refused.
pub const MESSAGE: usize = 4 * MIB;

/// A longer reply loses its middle.
pub const REPLY: usize = MIB;

/// Longer output of a check loses its middle.
pub const OUTPUT: usize = 4 * MIB;

/// A longer line of an agent's record is passed over.
pub const RECORD_LINE: usize = 32 * MIB;

pub const SUMMARY_CHARACTERS: usize = 1000;

/// A reviewer is given a longer diff without its middle.
pub const DIFF: usize = MIB / 4;

pub const LESSONS: usize = 20;

pub const LESSON_CHARACTERS: usize = 400;

pub const PLAN_TASKS: usize = 5000;

pub const NOTE_CHARACTERS: usize = 4000;
