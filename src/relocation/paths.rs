//! Decides, for one path in a checkout, whether the worktree's own should stand for it.

use fleet_process::Environment;
use std::cmp::Reverse;
use std::path::{Component, Path, PathBuf};

use crate::git::UserCheckout;
use crate::system::files;

/// Made from the checkout's code, so it says nothing about a task's.
const BUILD_OUTPUT: [&str; 10] =
    ["target", "build", "_build", ".build", "dist", "out", ".output", ".next", "zig-out", "bin"];
const DEPENDENCIES: [&str; 5] = ["node_modules", "vendor", "deps", "venv", "__pypackages__"];
/// What ends a path that is inside other text.
const DELIMITERS: [char; 11] = [' ', '\t', '\n', '\r', '"', '\'', ':', ';', ',', '=', ')'];

pub struct Relocation {
    /// The innermost first, since one checkout may lie inside another.
    checkouts: Vec<UserCheckout>,
    pub(super) to: PathBuf,
    /// Folders that are no part of a checkout even if they lie inside one.
    exempt: Vec<PathBuf>,
    /// Each way in which a text may spell a checkout's folder.
    spellings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// Programs or modules are looked for there.
    Search,
    Plain,
}

#[derive(Debug, PartialEq)]
pub(super) enum Destination {
    /// It is outside every checkout, or it is the user's data.
    Unchanged,
    Moved(PathBuf),
    /// It is installed third-party code, and serves until the worktree has its own at this path.
    Dependency(PathBuf),
}

impl Relocation {
    pub fn new(
        mut checkouts: Vec<UserCheckout>,
        to: &Path,
        mut exempt: Vec<PathBuf>,
        callers: &Environment,
    ) -> Self {
        checkouts.retain(|checkout| !checkout.is_bare && checkout.top != to);
        checkouts.sort_by_key(|checkout| Reverse(checkout.top.as_os_str().len()));
        exempt.push(to.into());
        // The shell's own name for the current folder may go through a link.
        let shells = callers.var("PWD").map(PathBuf::from).unwrap_or_default();
        let is_top = |dir: &&Path| {
            dir.canonicalize().is_ok_and(|real| checkouts.iter().any(|it| it.top == real))
        };
        let tops =
            checkouts.iter().map(|it| it.top.as_path()).chain(shells.ancestors().filter(is_top));
        let spellings = tops.map(|top| top.to_string_lossy().into_owned()).collect();
        Self { checkouts, to: to.into(), exempt, spellings }
    }

    /// The checkout that holds a path, and the path from its top.
    pub(super) fn locate(&self, path: &Path) -> Option<(&UserCheckout, PathBuf)> {
        let within = |path: &Path| {
            let checkout = self.checkouts.iter().find(|it| path.starts_with(&it.top))?;
            let is_exempt = self
                .exempt
                .iter()
                .any(|dir| path.starts_with(dir) && !checkout.top.starts_with(dir));
            Some((checkout, path.strip_prefix(&checkout.top).ok().filter(|_| !is_exempt)?.into()))
        };
        if !path.is_absolute() {
            return None;
        }
        // A link inside a checkout counts as it is written, wherever it leads.
        let is_plain = !path.components().any(|part| part == Component::ParentDir);
        (is_plain.then(|| within(path)).flatten())
            .or_else(|| within(&files::real_path(path.parent()?).join(path.file_name()?)))
            .or_else(|| within(&files::real_path(path)))
    }

    pub(super) fn destination(&self, path: &Path, usage: Usage) -> Destination {
        let Some((checkout, inner)) = self.locate(path) else { return Destination::Unchanged };
        let own: PathBuf = self.to.components().chain(inner.components()).collect();
        if inner.as_os_str().is_empty() || checkout.tracks(&inner) {
            return Destination::Moved(own);
        }
        // In a repository of dotfiles, all that is untracked is the rest of the user's home.
        if std::env::home_dir()
            .is_some_and(|home| files::real_path(&home).starts_with(&checkout.top))
        {
            return Destination::Unchanged;
        }
        // The outermost folder with a known purpose decides: `.venv/bin` is no build output.
        let mut folder = checkout.top.clone();
        for part in &inner {
            folder.push(part);
            let name = part.to_string_lossy();
            if BUILD_OUTPUT.contains(&&*name) {
                return Destination::Moved(own);
            } else if DEPENDENCIES.contains(&&*name)
                || name.starts_with('.')
                || is_python_environment(&folder)
            {
                return Destination::Dependency(own);
            }
        }
        if usage == Usage::Search || own.exists() {
            Destination::Moved(own)
        } else {
            Destination::Unchanged
        }
    }

    /// The worktree's path, if that is the one to use now.
    pub(super) fn moved(&self, path: &Path, usage: Usage) -> Option<PathBuf> {
        match self.destination(path, usage) {
            Destination::Moved(own) => Some(own),
            Destination::Dependency(own) => own.exists().then_some(own),
            Destination::Unchanged => None,
        }
    }

    /// Moves each path that stands inside a text, as in `-I/src/app/include` or `file:///src/app`.
    pub(super) fn text(&self, text: &str, usage: Usage) -> String {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((start, end)) = self.next_path(rest) {
            let path = &rest[start..end];
            done += &rest[..start];
            match self.moved(Path::new(path), usage) {
                Some(own) => {
                    done +=
                        &format!("{}{}", own.display(), if path.ends_with('/') { "/" } else { "" })
                }
                None => done += path,
            }
            rest = &rest[end..];
        }
        done + rest
    }

    /// Whether a text has a path into one of the checkouts.
    pub fn is_named_in(&self, text: &str) -> bool {
        self.next_path(text)
            .is_some_and(|(start, end)| self.locate(Path::new(&text[start..end])).is_some())
    }

    fn next_path(&self, text: &str) -> Option<(usize, usize)> {
        let spans = self.spellings.iter().flat_map(|top| text.match_indices(top)).filter_map(
            |(start, top)| {
                let before = text[..start].rsplit(DELIMITERS).next().unwrap_or_default();
                let after = text[start + top.len()..].split(DELIMITERS).next().unwrap_or_default();
                let is_whole = !before.trim_end_matches('/').contains('/')
                    && (after.is_empty() || after.starts_with('/'));
                is_whole.then_some((start, start + top.len() + after.len()))
            },
        );
        spans.min_by_key(|(start, end)| (*start, Reverse(*end)))
    }
}

fn is_python_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}
