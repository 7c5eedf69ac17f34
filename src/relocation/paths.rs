//! Decides whether a path into one of the user's checkouts should be replaced by the same path in
//! the worktree.
//!
//! Tracked code and build output are always replaced. Installed dependencies are replaced once the
//! worktree has its own. The user's untracked data stays where it is, unless the worktree has a
//! copy.

use std::cmp::Reverse;
use std::path::{Component, Path, PathBuf};

use fleet_process::Environment;

use crate::git::UserCheckout;
use crate::system::files;

/// Folders that are built from the checkout's code, so that running their contents would not test
/// the task's code.
const BUILD_OUTPUT: [&str; 10] =
    ["target", "build", "_build", ".build", "dist", "out", ".output", ".next", "zig-out", "bin"];
/// Folders of installed third-party code.
const DEPENDENCIES: [&str; 5] = ["node_modules", "vendor", "deps", "venv", "__pypackages__"];
/// The characters that end a path inside other text.
const DELIMITERS: [char; 11] = [' ', '\t', '\n', '\r', '"', '\'', ':', ';', ',', '=', ')'];

/// A mapping of paths from the user's checkouts to one worktree.
pub struct Relocation {
    /// The user's checkouts, innermost first, since one checkout may lie inside another.
    checkouts: Vec<UserCheckout>,
    pub(super) worktree: PathBuf,
    /// Folders that are no part of a checkout even if they lie inside one.
    exempt: Vec<PathBuf>,
    /// Each way in which a text may spell a checkout's folder.
    spellings: Vec<String>,
}

/// What a path is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// Programs or modules are looked for there, as in `PATH`.
    Search,
    /// Any other use.
    Plain,
}

/// Where a path should lead for the worktree.
#[derive(Debug, PartialEq)]
pub(super) enum Destination {
    /// The path is outside every checkout, or it is the user's data.
    Unchanged,
    /// This path in the worktree replaces it.
    Moved(PathBuf),
    /// The path is installed third-party code. It serves until the worktree has its own copy at
    /// this path.
    Dependency(PathBuf),
}

impl Relocation {
    /// Maps paths from `checkouts` to `worktree`, except for those in the `exempt` folders.
    pub fn new(
        mut checkouts: Vec<UserCheckout>,
        worktree: &Path,
        mut exempt: Vec<PathBuf>,
        caller_env: &Environment,
    ) -> Self {
        checkouts.retain(|checkout| !checkout.is_bare && checkout.top != worktree);
        checkouts.sort_by_key(|checkout| Reverse(checkout.top.as_os_str().len()));
        exempt.push(worktree.into());
        // `PWD` may reach a checkout through a symbolic link, and other variables may spell it that
        // way too.
        let shell_folder = caller_env.var("PWD").map(PathBuf::from).unwrap_or_default();
        let is_top = |dir: &&Path| {
            dir.canonicalize()
                .is_ok_and(|real| checkouts.iter().any(|checkout| checkout.top == real))
        };
        let tops = checkouts
            .iter()
            .map(|checkout| checkout.top.as_path())
            .chain(shell_folder.ancestors().filter(is_top));
        let spellings = tops.map(|top| top.to_string_lossy().into_owned()).collect();
        Self { checkouts, worktree: worktree.into(), exempt, spellings }
    }

    /// The checkout that holds `path`, and the path relative to its top. `None` if the path is
    /// relative, exempt, or outside every checkout.
    pub(super) fn locate(&self, path: &Path) -> Option<(&UserCheckout, PathBuf)> {
        if !path.is_absolute() {
            return None;
        }
        // Links are resolved as late as possible, so that a link inside a checkout belongs to the
        // checkout wherever it leads.
        let has_parent_dir = path.components().any(|part| part == Component::ParentDir);
        if !has_parent_dir && let Some(found) = self.locate_literally(path) {
            return Some(found);
        }
        self.locate_by_real_parent(path).or_else(|| self.locate_literally(&files::real_path(path)))
    }

    /// Like [`Self::locate`], resolving every link but the path's last component.
    fn locate_by_real_parent(&self, path: &Path) -> Option<(&UserCheckout, PathBuf)> {
        self.locate_literally(&files::real_path(path.parent()?).join(path.file_name()?))
    }

    /// Like [`Self::locate`], resolving no links.
    fn locate_literally(&self, path: &Path) -> Option<(&UserCheckout, PathBuf)> {
        let checkout = self.checkouts.iter().find(|checkout| path.starts_with(&checkout.top))?;
        let is_exempt =
            self.exempt.iter().any(|dir| path.starts_with(dir) && !checkout.top.starts_with(dir));
        if is_exempt {
            return None;
        }
        Some((checkout, path.strip_prefix(&checkout.top).ok()?.into()))
    }

    /// Decides where `path` should lead for the worktree.
    pub(super) fn destination(&self, path: &Path, usage: Usage) -> Destination {
        let Some((checkout, relative)) = self.locate(path) else { return Destination::Unchanged };
        let in_worktree: PathBuf =
            self.worktree.components().chain(relative.components()).collect();
        if relative.as_os_str().is_empty() || checkout.tracks(&relative) {
            return Destination::Moved(in_worktree);
        }
        // If the checkout contains the home folder, as with dotfiles, its untracked files are just
        // the user's other files.
        if checkout
            .env
            .home_dir()
            .is_some_and(|home| files::real_path(&home).starts_with(&checkout.top))
        {
            return Destination::Unchanged;
        }
        // The outermost folder with a known purpose decides: `.venv/bin` is no build output.
        let mut folder = checkout.top.clone();
        for part in &relative {
            folder.push(part);
            let name = part.to_string_lossy();
            if BUILD_OUTPUT.contains(&&*name) {
                return Destination::Moved(in_worktree);
            }
            if DEPENDENCIES.contains(&&*name)
                || name.starts_with('.')
                || is_python_environment(&folder)
            {
                return Destination::Dependency(in_worktree);
            }
        }
        if usage == Usage::Search || in_worktree.exists() {
            Destination::Moved(in_worktree)
        } else {
            Destination::Unchanged
        }
    }

    /// The path in the worktree that replaces `path` right now. `None` if `path` should stay.
    pub(super) fn moved(&self, path: &Path, usage: Usage) -> Option<PathBuf> {
        match self.destination(path, usage) {
            Destination::Moved(in_worktree) => Some(in_worktree),
            Destination::Dependency(in_worktree) => in_worktree.exists().then_some(in_worktree),
            Destination::Unchanged => None,
        }
    }

    /// Replaces each path inside a text, as in `-I/src/app/include` or `file:///src/app`.
    pub(super) fn relocate_text(&self, text: &str, usage: Usage) -> String {
        let mut result = String::new();
        let mut rest = text;
        while let Some((start, end)) = self.next_path(rest) {
            let path = &rest[start..end];
            result += &rest[..start];
            match self.moved(Path::new(path), usage) {
                Some(moved) => {
                    result += &moved.to_string_lossy();
                    if path.ends_with('/') {
                        result.push('/');
                    }
                }
                None => result += path,
            }
            rest = &rest[end..];
        }
        result + rest
    }

    /// Whether a text has a path into one of the checkouts.
    pub fn is_named_in(&self, text: &str) -> bool {
        self.next_path(text)
            .is_some_and(|(start, end)| self.locate(Path::new(&text[start..end])).is_some())
    }

    /// The start and end of the first path in `text` that begins with a checkout's folder.
    fn next_path(&self, text: &str) -> Option<(usize, usize)> {
        let span = |(start, top): (usize, &str)| {
            let before = text[..start].rsplit(DELIMITERS).next().unwrap_or_default();
            let after = text[start + top.len()..].split(DELIMITERS).next().unwrap_or_default();
            // For the checkout `/src/app`, neither `/old/src/app` nor `/src/app2` is a match.
            let starts_path = !before.trim_end_matches('/').contains('/');
            let ends_name = after.is_empty() || after.starts_with('/');
            (starts_path && ends_name).then_some((start, start + top.len() + after.len()))
        };
        let matches = self.spellings.iter().flat_map(|top| text.match_indices(top));
        matches.filter_map(span).min_by_key(|(start, end)| (*start, Reverse(*end)))
    }
}

fn is_python_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}
