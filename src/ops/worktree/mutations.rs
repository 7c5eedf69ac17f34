//! Mutation markers. A marker keeps a copy of a file that someone is about to break on purpose, to
//! see a test fail. While the marker is open, the broken file cannot pass for work.
//!
//! The markers are in the checkout's own git directory, which no commit includes and which a
//! sandboxed worker can write to. Each is a folder with the file's `path` and its `original`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use fleet_model::Task;
use fleet_model::text::{digest, some_paths};
use fleet_process::Environment;

use super::paths::new_replaced_files_dir;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Repo, UserCheckout};
use crate::ledger::Ledger;
use crate::system::files;

/// The mutation markers of one checkout.
pub struct Mutations {
    top: PathBuf,
    dir: PathBuf,
}

/// An open marker.
pub struct Mutation {
    /// The file, from the top of its checkout.
    pub path: PathBuf,
    /// The copy from before the file was broken.
    pub original: PathBuf,
    /// Whether the file is as its copy has it.
    pub is_intact: bool,
}

impl Mutations {
    /// `git_dir` is the git directory of the checkout at `top`, and not the shared one.
    fn new(top: &Path, git_dir: &Path) -> Self {
        Self { top: files::real_path(top), dir: git_dir.join("fleet-mutations") }
    }

    /// The markers of the checkout that holds `folder`.
    pub fn around(folder: &Path, env: &Environment) -> Result<Self> {
        let checkout =
            UserCheckout::around(folder, &Repo::around(folder, env)?)?.ok_or_else(|| {
                Error::new(Code::NotARepository, "this folder is in no checkout")
                    .hint("run this in the checkout that has the file")
            })?;
        Ok(Self::new(&checkout.top, &checkout.git_dir))
    }

    /// The markers in a task's worktree. `None` if git has no record of that worktree.
    fn of_task(env: &Environment, task: &Task) -> Option<Self> {
        let git_dir = Repo::new(&task.spec.repo, env).admin_dir(&task.spec.worktree)?;
        Some(Self::new(&task.spec.worktree, &git_dir))
    }

    /// The open markers, in order of path.
    pub fn list(&self) -> Result<Vec<Mutation>> {
        let mut open = Vec::new();
        for marker in files::children(&self.dir.join("open")) {
            let name = marker.join("path");
            let path = fs::read(&name).at("read", &name)?;
            // A worker can write this file, so its path must be seen to stay in the checkout.
            let path = Path::new(OsStr::from_bytes(&path));
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                let problem = format!("the mutation marker {} is damaged", marker.display());
                return Err(Error::new(Code::BadInput, problem).hint("delete that folder"));
            }
            open.push(self.mutation(path));
        }
        open.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(open)
    }

    /// The marker of the file at this absolute path. `None` if it has no open marker.
    pub fn find(&self, file: &Path) -> Result<Option<Mutation>> {
        let path = self.relative(file)?;
        Ok(self.marker_of(&path).exists().then(|| self.mutation(&path)))
    }

    /// Opens a marker for a file that has none.
    pub fn begin(&self, file: &Path) -> Result<Mutation> {
        let path = self.relative(file)?;
        if !file.is_file() {
            return Err(Error::new(Code::BadInput, format!("{} is not a file", path.display()))
                .hint("name the file that you are about to break"));
        }
        // The marker appears in one step, so that it never lacks its copy.
        files::make_dir(&self.dir.join("open"))?;
        let unfinished = tempfile::tempdir_in(&self.dir).at("write", &self.dir)?;
        files::copy(&self.top.join(&path), &unfinished.path().join("original"))?;
        let marker = self.marker_of(&path);
        fs::write(unfinished.path().join("path"), path.as_os_str().as_bytes())
            .and_then(|()| fs::rename(unfinished.path(), &marker))
            .at("write", &marker)?;
        Ok(self.mutation(&path))
    }

    /// Closes a marker whose file is intact.
    pub fn close(&self, mutation: &Mutation) -> Result<()> {
        let (marker, closed) = (self.marker_of(&mutation.path), self.dir.join("closed"));
        files::remove_tree(&closed)?;
        fs::rename(&marker, &closed).at("remove", &marker)?;
        files::remove_tree(&closed)
    }

    /// Puts the file back, and closes its marker. The file may have had other edits too, so a copy
    /// of it is kept. Returns that copy, if there was anything to replace.
    pub fn restore(&self, mutation: &Mutation) -> Result<Option<PathBuf>> {
        let file = self.top.join(self.relative(&self.top.join(&mutation.path))?);
        let mut replaced = None;
        if !mutation.is_intact {
            if files::is_present(&file) {
                let all = self.dir.join("replaced");
                let copy =
                    all.join((files::children(&all).len() + 1).to_string()).join(&mutation.path);
                files::move_path(&file, &copy)?;
                replaced = Some(copy);
            }
            files::copy(&mutation.original, &file)?;
            // A build tool must see that the file has changed, and a copy may keep its old time.
            fs::File::open(&file)
                .and_then(|opened| opened.set_modified(std::time::SystemTime::now()))
                .at("write", &file)?;
        }
        self.close(mutation)?;
        Ok(replaced)
    }

    fn mutation(&self, path: &Path) -> Mutation {
        let original = self.marker_of(path).join("original");
        let is_intact = files::fingerprint(&self.top.join(path)) == files::fingerprint(&original);
        Mutation { path: path.into(), original, is_intact }
    }

    fn marker_of(&self, path: &Path) -> PathBuf {
        self.dir.join("open").join(digest(path.as_os_str().as_bytes()))
    }

    /// The path from the checkout's top. A symbolic link stands for the file that an edit would reach.
    fn relative(&self, file: &Path) -> Result<PathBuf> {
        let real = files::real_path(file);
        real.strip_prefix(&self.top).map(PathBuf::from).map_err(|_| {
            let problem =
                format!("{} is outside the checkout {}", real.display(), self.top.display());
            Error::new(Code::BadInput, problem).hint("run this in the checkout that has the file")
        })
    }
}

/// Says which of the task's files have an open marker. `None` if none has.
pub fn why_mutated(env: &Environment, task: &Task) -> Result<Option<String>> {
    let Some(mutations) = Mutations::of_task(env, task) else { return Ok(None) };
    let paths: Vec<_> = mutations.list()?.into_iter().map(|mutation| mutation.path).collect();
    Ok((!paths.is_empty()).then(|| {
        format!(
            "a mutation is still open in {}; `fleet mutation restore` in the worktree puts it back",
            some_paths(&paths)
        )
    }))
}

/// Closes the markers of a worktree that is about to be discarded. Each copy may hold work that was
/// never committed, so it goes to the task's archive.
pub fn archive_mutations(env: &Environment, ledger: &Ledger, task: &Task) -> Result<()> {
    let Some(mutations) = Mutations::of_task(env, task) else { return Ok(()) };
    let keep_in = new_replaced_files_dir(ledger, task)?;
    for mutation in mutations.list()? {
        files::copy(&mutation.original, &keep_in.join(&mutation.path))?;
        mutations.close(&mutation)?;
    }
    Ok(())
}
