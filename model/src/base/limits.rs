//! The size limits that docs/limits.md states, in bytes unless the name says otherwise.

const MIB: usize = 1 << 20;

/// The longest brief or follow-up. A longer message is refused.
pub const MESSAGE: usize = 4 * MIB;

/// The longest stored reply. A longer reply has its middle cut out.
pub const REPLY: usize = MIB;

/// The longest stored output of a check. Longer output has its middle cut out.
pub const OUTPUT: usize = 4 * MIB;

/// The longest line of an agent's transcript that is read. A longer line is skipped.
pub const RECORD_LINE: usize = 32 * MIB;

/// The longest one-line summary of a task, a turn or a pause.
pub const SUMMARY_CHARACTERS: usize = 1000;

/// The longest diff in a reviewer's brief. A longer diff has its middle cut out.
pub const DIFF: usize = MIB / 4;

/// The number of lessons that a task keeps. Later lessons are dropped.
pub const LESSONS: usize = 20;

/// The number of earlier tasks' lessons that a brief has.
pub const LESSONS_IN_BRIEF: usize = 10;

/// How many of those may come from one task.
pub const LESSONS_FROM_ONE_TASK: usize = 5;

/// The longest stored lesson. A longer lesson is cut short.
pub const LESSON_CHARACTERS: usize = 400;

/// The number of tasks or tickets that a plan may have.
pub const PLAN_TASKS: usize = 5000;

/// The longest note. A longer note is refused.
pub const NOTE_CHARACTERS: usize = 4000;

/// The largest file that a task may commit without raising a doubt. A larger file is also not
/// searched for tests or secrets.
pub const COMMITTED_FILE: usize = 5 * MIB;

/// The number of files that a doubt lists. Further files are dropped.
pub const DOUBTED_FILES: usize = 100;

/// The number of attempts that one brief may have.
pub const ATTEMPTS: u32 = 16;

/// The largest file that `spawn --attach` takes.
pub const ATTACHMENT: usize = 50 * MIB;

/// The number of worktrees in a repository's pool.
pub const POOL: usize = 64;

/// The size in bytes above which a file's changed lines are left out of a reviewer's or a judge's brief.
pub const DIFFED_FILE: usize = 2 << 20;

/// The size of one message between two machines, without its attachments.
pub const FRAME: usize = 128 * MIB;

/// The size of one git pack or archive that goes from one machine to another.
pub const TRANSFER: u64 = 8 << 30;
