//! Builds the command that opens the user's editor in a task's worktree.

use std::path::Path;

use fleet_process::{Environment, Process};

/// The editors that are known to take a line number as `+N`.
const TAKE_A_LINE: [&str; 9] =
    ["vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx"];

/// Returns `$VISUAL`, `$EDITOR` or `vi`. As in git, the value is a shell command.
pub fn name(env: &Environment) -> &str {
    let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env.text(name));
    named.map(str::trim).find(|editor| !editor.is_empty()).unwrap_or("vi")
}

/// Opens a file of the worktree at a line. With no file, or one that is gone, it opens the folder.
pub fn command(env: &Environment, worktree: &Path, place: Option<(String, usize)>) -> Process {
    let editor = name(env);
    let script = format!("{editor} \"$@\"");
    let command = Process::new("sh", env).args(["-c", &script, editor]).current_dir(worktree);
    let Some((path, line)) = place.filter(|(path, _)| worktree.join(path).exists()) else {
        return command.arg(".");
    };
    let program = editor.split(' ').next().and_then(|program| program.rsplit('/').next());
    let takes_line = program.is_some_and(|program| TAKE_A_LINE.contains(&program));
    // The leading `./` keeps a file's name from being read as an option.
    command.args(takes_line.then(|| format!("+{line}"))).arg(format!("./{path}"))
}
