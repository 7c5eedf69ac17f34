//! Gives a worktree its own view of the caller's Python environment, called an overlay.
//!
//! An overlay is a small virtual environment. It imports third-party packages from the original,
//! and has its own copy of each editable install, pointed at the worktree. `PYTHONPATH` could not
//! do that: a module that the task has deleted would still be found in the checkout. What a worker
//! installs goes into the overlay, so the user's environment never comes to point at a worktree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::text::{digest, shell_words};
use fleet_process::{Environment, Process};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::links::{link_if_missing, links_in, redirected, write_program};
use super::paths::{Relocation, Usage};
use super::{search_path, set_search_path, small_text};
use crate::error::Result;
use crate::system::{files, shell};

/// The folder of a store that holds the overlays.
pub const FOLDER: &str = "python";
const PROJECT_FILES: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
/// Files that build tools write into the source tree at install time, and that git ignores.
const VERSION_FILES: [&str; 3] = ["_version.py", "version.py", "__version__.py"];
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(20);
/// Older kernels cut a longer `#!` line.
const LONGEST_SHEBANG: usize = 127;
/// A Python script that prints an [`Installation`] as JSON. It first drops the current folder from
/// the module search path, so that it imports none of the worker's files.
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

/// A Python installation or virtual environment, as its interpreter describes it.
#[derive(Deserialize)]
struct Installation {
    prefix: PathBuf,
    is_virtual: bool,
    executable: PathBuf,
    version: String,
    /// The name of its folder under `lib`, such as `python3.12`.
    library: String,
    /// Its `site-packages` folders, in the order of search.
    sites: Vec<PathBuf>,
    /// Where its packages' commands are installed.
    scripts: Vec<PathBuf>,
}

/// A worktree's own virtual environment, layered over one of the caller's installations.
pub struct Overlay {
    original: Installation,
    /// The folder on `PATH` in which the interpreter was found, which may hold only a shim.
    found_in: PathBuf,
    /// The overlay's own folder.
    root: PathBuf,
}

/// Creates or updates an overlay in `store` for each of the caller's interpreters that needs one.
pub fn overlays(relocation: &Relocation, env: &Environment, store: &Path) -> Result<Vec<Overlay>> {
    let is_python_project =
        PROJECT_FILES.iter().any(|file| relocation.worktree.join(file).exists());
    let mut overlays: Vec<Overlay> = Vec::new();
    for (found_in, program) in interpreters(env) {
        let is_in_environment =
            ["../pyvenv.cfg", "../conda-meta"].iter().any(|mark| found_in.join(mark).exists());
        // Running an interpreter takes a while, so the system's is run only for a Python project.
        if !is_in_environment && !is_python_project {
            continue;
        }
        let Some(original) = describe(&program, env, &relocation.worktree) else { continue };
        if original.prefix.starts_with(&relocation.worktree) {
            continue;
        }
        let root =
            store.join(FOLDER).join(&digest(original.prefix.as_os_str().as_encoded_bytes())[..8]);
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

/// The active environment's interpreter, and those that `python3` and `python` run. Gives each as
/// its folder and its path.
fn interpreters(env: &Environment) -> Vec<(PathBuf, PathBuf)> {
    let path = search_path(env, "PATH");
    let active =
        search_path(env, "VIRTUAL_ENV").into_iter().map(|prefix| prefix.join("bin/python"));
    let on_path = ["python3", "python"].map(|name| {
        path.iter().map(|dir| dir.join(name)).find(|file| file.is_absolute() && file.exists())
    });
    let mut found: Vec<_> = active
        .chain(on_path.into_iter().flatten())
        .filter_map(|program| Some((program.parent()?.to_owned(), program)))
        .collect();
    found.dedup_by(|(folder, _), (other_folder, _)| folder == other_folder);
    found
}

/// Asks an interpreter about its installation. `None` if the interpreter does not run, in which
/// case no check can use it either.
fn describe(program: &Path, env: &Environment, worktree: &Path) -> Option<Installation> {
    // A shim chooses its interpreter by the current folder.
    let command =
        Process::new(program, env).args(["-E", "-B", "-c", DESCRIBE]).current_dir(worktree);
    serde_json::from_str(shell::answer_of(command, DESCRIBE_TIMEOUT).ok()?.lines().last()?).ok()
}

impl Overlay {
    /// The overlay's equivalent of the original virtual environment's folder, or of a path in its
    /// `bin`. `None` for any other path, and if the original is not virtual.
    pub fn equivalent_of(&self, path: &Path) -> Option<PathBuf> {
        if !self.original.is_virtual {
            return None;
        }
        let prefix = files::real_path(&self.original.prefix);
        let top =
            path.ancestors().find(|dir| dir.is_absolute() && files::real_path(dir) == prefix)?;
        let relative = path.strip_prefix(top).ok()?;
        let has_equivalent = relative.as_os_str().is_empty() || relative.starts_with("bin");
        has_equivalent.then(|| self.root.components().chain(relative.components()).collect())
    }

    /// Puts the overlay on `PATH` just before an installation that is not virtual. Such an
    /// installation shares its folders with other programs, so they have to stay. A virtual
    /// environment's folder is replaced instead, through [`Self::equivalent_of`].
    pub fn put_on_path(&self, env: &mut Environment) {
        if self.original.is_virtual {
            return;
        }
        let mut path = search_path(env, "PATH");
        let is_original =
            |dir: &PathBuf| *dir == self.found_in || self.original.scripts.contains(dir);
        if let Some(index) = path.iter().position(is_original) {
            path.insert(index, self.root.join("bin"));
            set_search_path(env, "PATH", path);
        }
    }

    /// The overlay's `site-packages` folder.
    fn site(&self) -> PathBuf {
        self.root.join("lib").join(&self.original.library).join("site-packages")
    }

    /// Whether the original would import code from a checkout, or is a virtual environment inside a
    /// checkout.
    fn leads_into_checkout(&self, relocation: &Relocation) -> bool {
        let leads_there = |site: &PathBuf| {
            let names_checkout =
                |(_, text): (PathBuf, String)| relocate_lines(relocation, &text) != text;
            start_up_files(site).into_iter().any(names_checkout)
                || !copied_installs(site, relocation).is_empty()
                || !redirected(relocation, site, links_in(site)).is_empty()
        };
        (self.original.is_virtual && relocation.locate(&self.original.prefix).is_some())
            || self.original.sites.iter().any(leads_there)
    }

    /// Creates what the overlay lacks, and leaves whatever has been installed into it since.
    fn write(&self, relocation: &Relocation) -> Result<()> {
        self.write_empty_environment()?;
        self.write_commands(relocation)?;
        self.write_import_path(relocation)?;
        for site in &self.original.sites {
            self.write_editable_installs(site, relocation)?;
        }
        Ok(())
    }

    /// Creates the files and links that make the overlay a virtual environment.
    fn write_empty_environment(&self) -> Result<()> {
        let Installation { prefix, executable, version, library, is_virtual, .. } = &self.original;
        let interpreter = files::real_path(executable);
        let default_home = format!("home = {}", interpreter.parent().unwrap_or(prefix).display());
        let config = small_text(&prefix.join("pyvenv.cfg")).unwrap_or_default();
        let home = config.lines().find(|line| line.starts_with("home")).unwrap_or(&default_home);
        files::make_dir(&self.site())?;
        write_if_missing(
            &self.root.join("pyvenv.cfg"),
            &format!("{home}\ninclude-system-site-packages = false\nversion = {version}\n"),
        )?;
        for name in ["python", "python3", library] {
            link_if_missing(&interpreter, &self.root.join("bin").join(name))?;
        }
        link_if_missing(Path::new("lib"), &self.root.join("lib64"))?;
        for shared in ["share", "etc"] {
            if *is_virtual && prefix.join(shared).exists() {
                link_if_missing(&prefix.join(shared), &self.root.join(shared))?;
            }
        }
        Ok(())
    }

    /// Writes the `.pth` file through which the overlay imports the original's packages. The
    /// worktree's sources come first, so they hide any copy that was installed from a checkout.
    fn write_import_path(&self, relocation: &Relocation) -> Result<()> {
        let sites = &self.original.sites;
        let copied = sites.iter().flat_map(|site| copied_installs(site, relocation));
        let folders: String =
            copied.chain(sites.iter().cloned()).map(|dir| format!("{}\n", dir.display())).collect();
        // Python reads `.pth` files in the order of their names. This file has to be first, since
        // the others import from its folders.
        write_if_missing(&self.site().join("0-fleet.pth"), &folders)
    }

    /// Copies the start-up files and links of one `site-packages` folder into the overlay, pointed
    /// at the worktree. Every `.pth` file is copied, since Python does not read those in the
    /// original's folder.
    fn write_editable_installs(&self, site: &Path, relocation: &Relocation) -> Result<()> {
        for (file, text) in start_up_files(site) {
            let relocated = relocate_lines(relocation, &text);
            let copy = self.site().join(file.file_name().unwrap_or_default());
            if files::is_present(&copy) || (relocated == text && !has_extension(&file, "pth")) {
                continue;
            }
            // A relative line in a `.pth` file starts at the file's own folder, so the copy needs
            // the absolute path.
            let make_absolute = |line: &str| {
                let folder = site.join(line);
                if !line.is_empty() && folder.exists() && !line.starts_with('/') {
                    format!("{}\n", folder.display())
                } else {
                    format!("{line}\n")
                }
            };
            files::replace(&copy, &relocated.lines().map(make_absolute).collect::<String>())?;
            for source in text.split(['\n', '\'', '"']).map(Path::new) {
                if relocation.moved(source, Usage::Search).is_some() {
                    self.bring_generated_files(source, relocation)?;
                }
            }
        }
        for (name, target) in redirected(relocation, site, links_in(site)) {
            link_if_missing(&target, &self.site().join(name))?;
        }
        Ok(())
    }

    /// Supplies the untracked files that an editable install left in the checkout's folder
    /// `source`, and that a new worktree lacks. Links the metadata into the overlay, and copies
    /// ignored version files into the worktree.
    fn bring_generated_files(&self, source: &Path, relocation: &Relocation) -> Result<()> {
        let children = files::children(source);
        for metadata in children.iter().filter(|path| has_extension(path, "egg-info")) {
            link_if_missing(metadata, &self.site().join(metadata.file_name().unwrap_or_default()))?;
        }
        let folders = children.iter().map(PathBuf::as_path).chain([source]);
        let candidates = folders.flat_map(|folder| VERSION_FILES.map(|name| folder.join(name)));
        for file in candidates.filter(|file| file.is_file()) {
            let Some((checkout, relative)) = relocation.locate(&file) else { continue };
            let in_worktree = relocation.worktree.join(&relative);
            if in_worktree.parent().is_some_and(Path::exists)
                && !in_worktree.exists()
                && !checkout.ignored_among(&[relative])?.is_empty()
            {
                files::copy(&file, &in_worktree)?;
            }
        }
        Ok(())
    }

    /// Fills the overlay's `bin`. Each script that the original's interpreter runs gets a copy that
    /// the overlay's interpreter runs. A virtual environment's other commands are copied or linked.
    fn write_commands(&self, relocation: &Relocation) -> Result<()> {
        let Installation { prefix, scripts, is_virtual, executable, .. } = &self.original;
        let folders = if *is_virtual { vec![prefix.join("bin")] } else { scripts.clone() };
        for command in folders.iter().flat_map(|folder| files::children(folder)) {
            let copy = self.root.join("bin").join(command.file_name().unwrap_or_default());
            if files::is_present(&copy) {
                continue;
            }
            let text = small_text(&command).unwrap_or_default();
            if let Some((interpreter, body)) = split_interpreter(&text)
                && (*is_virtual || interpreter.parent() == executable.parent())
            {
                let script = self.shebang() + &relocation.relocate_text(body, Usage::Search);
                write_program(&copy, &script)?;
                continue;
            }
            if !is_virtual {
                continue;
            }
            if text.is_empty() || command.is_symlink() {
                link_if_missing(&command, &copy)?;
            } else {
                // A script such as `activate` has the environment's path in it.
                let script = text.replace(&*prefix.to_string_lossy(), &self.root.to_string_lossy());
                write_program(&copy, &script)?;
            }
        }
        Ok(())
    }

    /// The opening lines that make the overlay's interpreter run a script.
    fn shebang(&self) -> String {
        let python = self.root.join("bin/python").to_string_lossy().into_owned();
        if python.len() + 3 <= LONGEST_SHEBANG && !python.contains(' ') {
            return format!("#!{python}\n");
        }
        // The path does not fit a `#!` line. As in pip's scripts, the shell runs the second line,
        // which Python reads as the start of a string.
        format!("#!/bin/sh\n'''exec' {} \"$0\" \"$@\"\n' '''\n", shell_words(&[python]))
    }
}

/// Splits a script into the path of its Python interpreter and its body. Accepts both forms that
/// [`Overlay::shebang`] and pip write. `None` if it is not a Python script.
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

/// The path and text of each file through which an editable install may work: `.pth` and
/// `.egg-link` files, and the modules that `.pth` files import.
fn start_up_files(site: &Path) -> Vec<(PathBuf, String)> {
    let is_start_up_file = |name: &str| {
        let is_hook = name.starts_with('_') && name.ends_with(".py");
        // An old-style namespace file (`-nspkg.pth`) looks for packages beside itself, so a copy
        // would not work. Python finds those packages without it.
        is_hook
            || name.ends_with(".egg-link")
            || (name.ends_with(".pth") && !name.ends_with("-nspkg.pth"))
    };
    let files = files::children(site)
        .into_iter()
        .filter(|file| file.file_name().and_then(OsStr::to_str).is_some_and(is_start_up_file));
    files.filter_map(|file| small_text(&file).map(|text| (file, text))).collect()
}

/// Points the paths in a start-up file at the worktree. Each line is first tried as one path, which
/// may contain spaces.
fn relocate_lines(relocation: &Relocation, text: &str) -> String {
    let relocate = |line: &str| match relocation.moved(Path::new(line.trim_end()), Usage::Search) {
        Some(in_worktree) => format!("{}\n", in_worktree.display()),
        None => relocation.relocate_text(line, Usage::Search),
    };
    text.split_inclusive('\n').map(relocate).collect()
}

/// The worktree's source folder for each package that a non-editable `pip install .` copied from a
/// checkout into `site`.
fn copied_installs(site: &Path, relocation: &Relocation) -> Vec<PathBuf> {
    let source = |metadata: PathBuf| {
        let origin: serde_json::Value =
            serde_json::from_str(&small_text(&metadata.join("direct_url.json"))?).ok()?;
        let is_copy_of_folder = origin.get("dir_info").is_some_and(|info| info["editable"] != true);
        if !is_copy_of_folder {
            return None;
        }
        let url = origin["url"].as_str()?;
        let folder = percent_decode_str(url.strip_prefix("file://")?).decode_utf8_lossy();
        let in_worktree = relocation.moved(Path::new(&*folder), Usage::Search)?;
        let src = in_worktree.join("src");
        Some(if src.is_dir() { src } else { in_worktree })
    };
    files::children(site)
        .into_iter()
        .filter(|path| has_extension(path, "dist-info"))
        .filter_map(source)
        .collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension() == Some(OsStr::new(extension))
}

fn write_if_missing(path: &Path, text: &str) -> Result<()> {
    if files::is_present(path) { Ok(()) } else { files::replace(path, text) }
}
