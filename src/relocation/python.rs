//! Gives a worktree its own view of the caller's Python environment.
//!
//! An overlay is a small virtual environment. It imports third-party packages from the original,
//! and has its own copy of each editable install, pointed at the worktree. `PYTHONPATH` could not do
//! that: a module that the task has deleted would still be found in the checkout. What a worker
//! installs goes into the overlay, so the user's environment never comes to point at a worktree.

use fleet_process::Process;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::links::{link_if_missing, links_in, redirected, write_program};
use super::paths::{Relocation, Usage};
use super::{search_path, set_search_path, small_text};
use crate::error::Result;
use crate::system::{files, shell};
use fleet_model::text::{digest, shell_words};
use fleet_process::Environment;

const PROJECT_FILES: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
/// Build tools write these into the source tree at install time, and git ignores them.
const VERSION_FILES: [&str; 3] = ["_version.py", "version.py", "__version__.py"];
const ANSWER_WITHIN: Duration = Duration::from_secs(20);
/// Older kernels cut a longer `#!` line.
const LONGEST_SHEBANG: usize = 127;
/// It drops the current folder from the search path first, since that is the worker's.
const DESCRIBE: &str = r#"
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import json, os, site, sysconfig
sites = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
scripts = [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
print(json.dumps({
    "prefix": sys.prefix,
    "is_virtual": sys.prefix != sys.base_prefix,
    "executable": sys.executable,
    "version": "%d.%d.%d" % sys.version_info[:3],
    "library": "python%d.%d%s" % (*sys.version_info[:2], "t" if "t" in getattr(sys, "abiflags", "") else ""),
    "sites": [entry for entry in sys.path if entry in sites],
    "scripts": scripts + ([os.path.join(site.getuserbase(), "bin")] if site.ENABLE_USER_SITE else []),
}))
"#;

/// What an interpreter says of itself.
#[derive(serde::Deserialize)]
struct Installation {
    prefix: PathBuf,
    is_virtual: bool,
    executable: PathBuf,
    version: String,
    /// Its folder under `lib`.
    library: String,
    /// Its `site-packages` folders, in the order of search.
    sites: Vec<PathBuf>,
    /// Where its packages' commands are installed.
    scripts: Vec<PathBuf>,
}

pub struct Overlay {
    original: Installation,
    /// The folder on `PATH` in which the interpreter was found, which may hold only a shim.
    found_in: PathBuf,
    root: PathBuf,
}

/// Makes an overlay for each of the caller's interpreters that needs one, or brings it up to date.
pub fn overlays(relocation: &Relocation, env: &Environment, store: &Path) -> Result<Vec<Overlay>> {
    let is_python_project = PROJECT_FILES.iter().any(|file| relocation.to.join(file).exists());
    let mut overlays: Vec<Overlay> = Vec::new();
    for (found_in, program) in interpreters(env) {
        let is_in_environment =
            ["../pyvenv.cfg", "../conda-meta"].iter().any(|mark| found_in.join(mark).exists());
        // Asking takes a while, so the system's interpreter is asked only for a Python project.
        let asked = (is_in_environment || is_python_project)
            .then(|| describe(&program, env, &relocation.to));
        let Some(original) = asked.flatten().filter(|it| !it.prefix.starts_with(&relocation.to))
        else {
            continue;
        };
        let root =
            store.join("python").join(&digest(original.prefix.as_os_str().as_encoded_bytes())[..8]);
        let overlay = Overlay { original, found_in, root };
        let is_needed = (overlay.original.is_virtual && is_python_project)
            || overlay.leads_into_checkout(relocation);
        if is_needed && !overlays.iter().any(|other| other.root == overlay.root) {
            overlay.write(relocation)?;
            overlays.push(overlay);
        }
    }
    Ok(overlays)
}

/// The active environment's interpreter, and those that `python3` and `python` run. Each comes with its folder.
fn interpreters(env: &Environment) -> Vec<(PathBuf, PathBuf)> {
    let path = search_path(env, "PATH");
    let active =
        search_path(env, "VIRTUAL_ENV").into_iter().map(|prefix| prefix.join("bin/python"));
    let on_path = ["python3", "python"].map(|name| {
        path.iter().map(|dir| dir.join(name)).find(|it| it.is_absolute() && it.exists())
    });
    let mut found: Vec<_> = active
        .chain(on_path.into_iter().flatten())
        .filter_map(|it| Some((it.parent()?.to_owned(), it)))
        .collect();
    found.dedup_by(|one, other| one.0 == other.0);
    found
}

/// `None` if it does not run, in which case it runs no check either.
fn describe(program: &Path, env: &Environment, worktree: &Path) -> Option<Installation> {
    // A shim chooses its interpreter by the current folder.
    let command =
        Process::new(program, env).args(["-E", "-B", "-c", DESCRIBE]).current_dir(worktree);
    serde_json::from_str(shell::answer_of(command, ANSWER_WITHIN).ok()?.lines().last()?).ok()
}

impl Overlay {
    /// For a virtual environment's own folder, and whatever is in its `bin`.
    pub fn stand_in_for(&self, path: &Path) -> Option<PathBuf> {
        let prefix = files::real_path(&self.original.prefix);
        let named = path.ancestors().find(|dir| {
            self.original.is_virtual && dir.is_absolute() && files::real_path(dir) == prefix
        })?;
        let inner = path
            .strip_prefix(named)
            .ok()
            .filter(|it| it.as_os_str().is_empty() || it.starts_with("bin"))?;
        Some(self.root.components().chain(inner.components()).collect())
    }

    /// An installation that is not virtual shares its folders with other programs, so they stay on `PATH`.
    pub fn put_on_path(&self, env: &mut Environment) {
        let mut path = search_path(env, "PATH");
        let is_original =
            |dir: &PathBuf| *dir == self.found_in || self.original.scripts.contains(dir);
        if let Some(place) = path.iter().position(is_original).filter(|_| !self.original.is_virtual)
        {
            path.insert(place, self.root.join("bin"));
            set_search_path(env, "PATH", path);
        }
    }

    fn site(&self) -> PathBuf {
        self.root.join("lib").join(&self.original.library).join("site-packages")
    }

    fn leads_into_checkout(&self, relocation: &Relocation) -> bool {
        let leads_there = |site: &PathBuf| {
            let moves = |(_, text): (PathBuf, String)| relocate_lines(relocation, &text) != text;
            start_up_files(site).into_iter().any(moves)
                || !copied_installs(site, relocation).is_empty()
                || !redirected(relocation, site, links_in(site)).is_empty()
        };
        (self.original.is_virtual && relocation.locate(&self.original.prefix).is_some())
            || self.original.sites.iter().any(leads_there)
    }

    /// Adds what is missing, and leaves whatever has been installed into the overlay since.
    fn write(&self, relocation: &Relocation) -> Result<()> {
        let Installation { prefix, executable, version, sites, .. } = &self.original;
        let interpreter = files::real_path(executable);
        let own_home = format!("home = {}", interpreter.parent().unwrap_or(prefix).display());
        let settings = small_text(&prefix.join("pyvenv.cfg")).unwrap_or_default();
        let home = settings.lines().find(|line| line.starts_with("home")).unwrap_or(&own_home);
        files::make_dir(&self.site())?;
        write_if_missing(
            &self.root.join("pyvenv.cfg"),
            &format!("{home}\ninclude-system-site-packages = false\nversion = {version}\n"),
        )?;
        for name in ["python", "python3", &self.original.library] {
            link_if_missing(&interpreter, &self.root.join("bin").join(name))?;
        }
        link_if_missing(Path::new("lib"), &self.root.join("lib64"))?;
        for shared in ["share", "etc"]
            .into_iter()
            .filter(|name| self.original.is_virtual && prefix.join(name).exists())
        {
            link_if_missing(&prefix.join(shared), &self.root.join(shared))?;
        }
        self.write_commands(relocation)?;
        // Python reads these files in the order of their names, and the others import from these folders.
        let copied = sites.iter().flat_map(|site| copied_installs(site, relocation));
        let folders: String =
            copied.chain(sites.iter().cloned()).map(|dir| format!("{}\n", dir.display())).collect();
        write_if_missing(&self.site().join("0-fleet.pth"), &folders)?;
        sites.iter().try_for_each(|site| self.write_editable_installs(site, relocation))
    }

    fn write_editable_installs(&self, site: &Path, relocation: &Relocation) -> Result<()> {
        for (file, text) in start_up_files(site) {
            let relocated = relocate_lines(relocation, &text);
            let copy = self.site().join(file.file_name().unwrap_or_default());
            if files::is_present(&copy)
                || (relocated == text && file.extension() != Some(OsStr::new("pth")))
            {
                continue;
            }
            // A relative line in a `.pth` file starts at the file's own folder.
            let anchor = |line: &str| match site.join(line) {
                folder if !line.is_empty() && folder.exists() && !line.starts_with('/') => {
                    format!("{}\n", folder.display())
                }
                _ => format!("{line}\n"),
            };
            files::replace(&copy, &relocated.lines().map(anchor).collect::<String>())?;
            let sources = text
                .split(['\n', '\'', '"'])
                .map(Path::new)
                .filter(|it| relocation.moved(it, Usage::Search).is_some());
            sources
                .into_iter()
                .try_for_each(|source| self.bring_generated_files(source, relocation))?;
        }
        for (name, target) in redirected(relocation, site, links_in(site)) {
            link_if_missing(&target, &self.site().join(name))?;
        }
        Ok(())
    }

    /// An editable install leaves metadata and a version file in the checkout, which a new worktree lacks.
    fn bring_generated_files(&self, source: &Path, relocation: &Relocation) -> Result<()> {
        let folders = files::children(source);
        for metadata in
            folders.iter().filter(|path| path.extension() == Some(OsStr::new("egg-info")))
        {
            link_if_missing(metadata, &self.site().join(metadata.file_name().unwrap_or_default()))?;
        }
        let folders = folders.iter().map(PathBuf::as_path).chain([source]);
        for file in folders
            .flat_map(|folder| VERSION_FILES.map(|name| folder.join(name)))
            .filter(|it| it.is_file())
        {
            let Some((checkout, inner)) = relocation.locate(&file) else { continue };
            let own = relocation.to.join(&inner);
            if own.parent().is_some_and(Path::exists)
                && !own.exists()
                && !checkout.ignored_among(&[inner])?.is_empty()
            {
                files::copy(&file, &own)?;
            }
        }
        Ok(())
    }

    /// Each command that the original's interpreter runs gets a copy that the overlay's runs.
    fn write_commands(&self, relocation: &Relocation) -> Result<()> {
        let Installation { prefix, scripts, is_virtual, executable, .. } = &self.original;
        let folders = if *is_virtual { vec![prefix.join("bin")] } else { scripts.clone() };
        for command in folders.iter().flat_map(|folder| files::children(folder)) {
            let copy = self.root.join("bin").join(command.file_name().unwrap_or_default());
            if files::is_present(&copy) {
                continue;
            }
            let text = small_text(&command).unwrap_or_default();
            let script = split_interpreter(&text)
                .filter(|(named, _)| *is_virtual || named.parent() == executable.parent());
            match script {
                Some((_, body)) => {
                    write_program(&copy, &(self.shebang() + &relocation.text(body, Usage::Search)))?
                }
                None if !is_virtual => {}
                // Such as `activate`, which has the environment's path in it.
                None if !text.is_empty() && !command.is_symlink() => write_program(
                    &copy,
                    &text.replace(&*prefix.to_string_lossy(), &self.root.to_string_lossy()),
                )?,
                None => link_if_missing(&command, &copy)?,
            }
        }
        Ok(())
    }

    fn shebang(&self) -> String {
        let python = self.root.join("bin/python").to_string_lossy().into_owned();
        if python.len() + 3 <= LONGEST_SHEBANG && !python.contains(' ') {
            return format!("#!{python}\n");
        }
        // The shell runs the second line, which to Python is the start of a string. Pip does the same.
        format!("#!/bin/sh\n'''exec' {} \"$0\" \"$@\"\n' '''\n", shell_words(&[python]))
    }
}

/// The Python that a script's first line names, or its second as pip writes long paths, and the rest of it.
fn split_interpreter(script: &str) -> Option<(&Path, &str)> {
    let (interpreter, body) = match script.strip_prefix("#!/bin/sh\n'''exec' ") {
        Some(rest) => {
            (rest.split_once(" \"$0\"")?.0.trim_matches(['"', '\'']), rest.split_once("' '''\n")?.1)
        }
        None => script
            .strip_prefix("#!")?
            .split_once('\n')
            .map(|(line, body)| (line.split(" -").next().unwrap_or(line).trim(), body))?,
    };
    let name = Path::new(interpreter).file_name()?.to_str()?;
    name.starts_with("python").then_some((Path::new(interpreter), body))
}

/// The files through which an editable install works: `.pth` files, and the modules that they import.
fn start_up_files(site: &Path) -> Vec<(PathBuf, String)> {
    let is_one = |name: &str| {
        let is_hook = name.starts_with('_') && name.ends_with(".py");
        // An old-style namespace file looks beside itself, and Python finds those packages without it.
        is_hook
            || name.ends_with(".egg-link")
            || (name.ends_with(".pth") && !name.ends_with("-nspkg.pth"))
    };
    let files = files::children(site)
        .into_iter()
        .filter(|file| file.file_name().and_then(OsStr::to_str).is_some_and(is_one));
    files.filter_map(|file| small_text(&file).map(|text| (file, text))).collect()
}

fn relocate_lines(relocation: &Relocation, text: &str) -> String {
    let relocate = |line: &str| match relocation.moved(Path::new(line.trim_end()), Usage::Search) {
        Some(own) => format!("{}\n", own.display()),
        None => relocation.text(line, Usage::Search),
    };
    text.split_inclusive('\n').map(relocate).collect()
}

/// Where the worktree has the source of each package that `pip install .` copied from a checkout.
fn copied_installs(site: &Path, relocation: &Relocation) -> Vec<PathBuf> {
    let source = |metadata: PathBuf| {
        let origin: serde_json::Value =
            serde_json::from_str(&small_text(&metadata.join("direct_url.json"))?).ok()?;
        let url = origin["url"]
            .as_str()
            .filter(|_| origin.get("dir_info").is_some_and(|it| it["editable"] != true))?;
        let folder = percent_decode_str(url.strip_prefix("file://")?).decode_utf8_lossy();
        let own = relocation.moved(Path::new(&*folder), Usage::Search)?;
        Some(Some(own.join("src")).filter(|src| src.is_dir()).unwrap_or(own))
    };
    files::children(site)
        .into_iter()
        .filter(|it| it.extension() == Some(OsStr::new("dist-info")))
        .filter_map(source)
        .collect()
}

fn write_if_missing(path: &Path, text: &str) -> Result<()> {
    if files::is_present(path) { Ok(()) } else { files::replace(path, text) }
}
