//! Follows a task's checks through scripts, recipes and package scripts, to the files that they run.
//!
//! The code under test is often run by a script too, and no syntax tells the two apart. So each
//! file has a distance: how many scripts of no known purpose lead to it. A test is always nearer to
//! the check than the code that it runs.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fleet_model::Check;
use globset::GlobBuilder;
use regex::Regex;

use super::conventions::{Conventions, is_in_tool_folder, is_named_as_check};
use super::links::{Links, join};
use super::make::{Makefile, Tool};
use super::{Kind, Work, extension, file_name, folder_of, manifests, shell};
use crate::error::Result;

/// The words that come before a command's real program.
const WRAPPERS: &str = "! { if then else elif do while until env exec time command nice nohup sudo \
    timeout xargs xvfb-run uv uvx poetry pipenv pdm hatch bundle run npx cross-env nyc c8 coverage";
const SHELLS: &str = ". source sh bash dash zsh ksh";
const INTERPRETERS: &str = "* python pypy node tsx ts-node deno bun ruby perl php lua awk";
const PACKAGE_MANAGERS: &str =
    "npm pnpm yarn bun run-s run-p npm-run-all concurrently turbo lerna nx";
/// The programs whose arguments are tests, or the output that a test expects.
const TEST_READERS: &str = "pytest unittest doctest mocha jest vitest ava tap tape bats prove rspec \
    --test diff cmp";
/// The options whose value is a runner's settings, or code that it loads first.
const SETTINGS_OPTIONS: &str =
    "-c -p -r --config --config-file --rcfile --project --require --import";
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];
/// The endings that a module's name may leave out.
const MODULE_ENDINGS: [&str; 8] =
    ["", ".py", "/__main__.py", ".js", ".cjs", ".mjs", ".ts", "/index.js"];

/// The tools whose settings hold further commands, each with such a file.
const TASK_FILES: [(&str, &str); 4] =
    [("tox", "tox.ini"), ("nox", "noxfile.py"), ("task", "Taskfile.yml"), ("rake", "Rakefile")];

static PATH_LIKE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w./-]+").expect("a valid pattern"));

static FROM_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"from (?<package>[\w.]+) import (?<module>\w+)").expect("a valid pattern")
});

/// What the checks reach, at the base or at the head.
#[derive(Default)]
pub struct Reach {
    /// Each file's kind and distance.
    pub files: BTreeMap<PathBuf, (Kind, usize)>,
    /// The words of every command, without their folders. They name the tools that are used.
    pub words: BTreeSet<String>,
    pub make_targets: BTreeSet<String>,
    /// The names of the `package.json` scripts that are run, in any package.
    pub package_scripts: BTreeSet<String>,
}

/// Where a command is written and runs. Both folders are relative to the repository's root.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    working_dir: PathBuf,
    script_dir: PathBuf,
    distance: usize,
    /// Whether the command is the check itself, as the user wrote it.
    is_check: bool,
}

pub fn follow(
    work: Work,
    checks: &[Check],
    conventions: &Conventions,
    links: &Links,
) -> Result<Reach> {
    let mut walk = Walk {
        work,
        conventions,
        links,
        package_scripts: None,
        reach: Reach::default(),
        unread: VecDeque::new(),
        seen: HashSet::new(),
    };
    for check in checks {
        let dir = check.dir.clone().unwrap_or_default();
        let place =
            Place { working_dir: dir.clone(), script_dir: dir, distance: 0, is_check: true };
        walk.queue(check.command.clone(), place);
    }
    while let Some((script, mut place)) = walk.unread.pop_front() {
        for command in shell::commands(&script) {
            walk.visit(&command, &mut place)?;
        }
    }
    Ok(walk.reach)
}

struct Walk<'a> {
    work: Work<'a>,
    conventions: &'a Conventions,
    links: &'a Links,
    /// The scripts of every `package.json` that have not been followed yet: each one's name, command and
    /// folder. `None` until a package manager is found.
    package_scripts: Option<Vec<(String, String, PathBuf)>>,
    reach: Reach,
    unread: VecDeque<(String, Place)>,
    /// Each script that has been queued, with the folder that it runs in.
    seen: HashSet<(String, PathBuf)>,
}

impl Walk<'_> {
    fn queue(&mut self, script: String, place: Place) {
        if self.seen.insert((script.clone(), place.working_dir.clone())) {
            self.unread.push_back((script, place));
        }
    }

    fn visit(&mut self, command: &shell::Command, place: &mut Place) -> Result<()> {
        let is_wrapper = |word: &String| {
            is_among(WRAPPERS, word)
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.contains('=')
        };
        let words = &command.words[..];
        let Some(first) = words.iter().position(|word| !is_wrapper(word)) else { return Ok(()) };
        match words[first].as_str() {
            "echo" | "printf" => return Ok(()),
            "cd" | "pushd" => {
                let dir = words.get(first + 1).and_then(|word| self.find_folder(word, place));
                place.working_dir = dir.unwrap_or(place.working_dir.clone());
                return Ok(());
            }
            _ => {}
        }
        self.reach.words.extend(words.iter().map(|word| tool_name(word).into()));
        if words[first].contains('/') || first > 0 && words[first - 1] == "run" {
            self.add_program(&words[first], command, place)?;
        }
        for input in &command.inputs {
            self.add_named(input, Kind::Test, place)?;
        }
        for index in 0..words.len() {
            self.visit_word(&words[index], &words[index + 1..], index == first, command, place)?;
        }
        Ok(())
    }

    /// Follows `word` if it is a tool or an option that leads to a file. `rest` comes after it.
    fn visit_word(
        &mut self,
        word: &str,
        rest: &[String],
        is_program: bool,
        command: &shell::Command,
        place: &Place,
    ) -> Result<()> {
        let tool = tool_name(word);
        let is_runner = is_among(SHELLS, tool) || is_among(INTERPRETERS, tool);
        if is_runner && (is_program || ![".", "*"].contains(&tool)) {
            self.visit_interpreter(tool, rest, command, place)?;
        }
        if is_among(PACKAGE_MANAGERS, tool) {
            self.visit_package_scripts(rest, place)?;
        }
        if is_among(TEST_READERS, tool) {
            for argument in rest {
                self.add_named(argument, Kind::Test, place)?;
            }
        }
        let (option, value) =
            word.split_once('=').unwrap_or((word, rest.first().map_or("", |it| it)));
        let is_read_by_tool = command.words.iter().any(|word| is_checking_tool(tool_name(word)));
        if is_among(SETTINGS_OPTIONS, option) && is_read_by_tool {
            self.add_named(value, Kind::Settings, place)?;
        }
        if let Some((_, file)) = TASK_FILES.iter().find(|(name, _)| *name == tool) {
            self.add_named(file, Kind::Script, place)?;
        }
        match tool {
            "make" | "gmake" => self.visit_recipes(Tool::Make, rest, place),
            "just" => self.visit_recipes(Tool::Just, rest, place),
            _ => Ok(()),
        }
    }

    fn visit_interpreter(
        &mut self,
        interpreter: &str,
        arguments: &[String],
        command: &shell::Command,
        place: &Place,
    ) -> Result<()> {
        for (index, argument) in arguments.iter().enumerate() {
            let next = arguments.get(index + 1).cloned().unwrap_or_default();
            if argument == "-m" {
                return self.visit_python_module(&next, command, place);
            }
            if argument.starts_with('-') && argument.ends_with('c') {
                if is_among(SHELLS, interpreter) && !command.is_output_read {
                    self.queue(next, place.clone());
                }
                break;
            }
            if !argument.starts_with('-') && self.add_program(argument, command, place)? {
                break;
            }
        }
        Ok(())
    }

    /// Python looks for a module in the working folder first, so a new file there can take the
    /// place of an installed runner.
    fn visit_python_module(
        &mut self,
        module: &str,
        command: &shell::Command,
        place: &Place,
    ) -> Result<()> {
        let path = module.replace('.', "/");
        if is_checking_tool(module) {
            self.add_named(&format!("{path}.py"), Kind::Settings, place)?;
            return self.add_named(&format!("{path}/*.py"), Kind::Settings, place);
        }
        self.add_program(&path, command, place).map(drop)
    }

    fn visit_package_scripts(&mut self, arguments: &[String], place: &Place) -> Result<()> {
        let mut names = Vec::new();
        for argument in arguments {
            let name = match argument.trim_start_matches("npm:") {
                "t" | "tst" => "test",
                name => name,
            };
            if ["ci", "i", "install"].contains(&name) {
                names.extend(INSTALL_SCRIPTS.map(String::from));
            }
            names.extend(["", "pre", "post"].map(|hook| format!("{hook}{name}")));
        }
        let is_named = |script: &str| {
            names.iter().any(|name| match name.split_once('*') {
                Some((start, _)) => !start.is_empty() && script.starts_with(start),
                None => name == script,
            })
        };
        let mut unfollowed =
            self.package_scripts.take().map_or_else(|| self.all_package_scripts(), Ok)?;
        for (name, script, dir) in unfollowed.extract_if(.., |(name, ..)| is_named(name)) {
            self.reach.package_scripts.insert(name);
            let place =
                Place { working_dir: dir.clone(), script_dir: dir, is_check: false, ..*place };
            self.queue(script, place);
        }
        self.package_scripts = Some(unfollowed);
        Ok(())
    }

    fn all_package_scripts(&self) -> Result<Vec<(String, String, PathBuf)>> {
        let is_manifest = |path: &&Path| {
            file_name(path) == "package.json" && self.conventions.kind_of(path).is_none()
        };
        let paths: Vec<_> = self.work.paths_in(Path::new("")).filter(is_manifest).collect();
        self.work.preload(&paths)?;
        let mut scripts = Vec::new();
        for path in paths {
            let found = self
                .work
                .versions(path)?
                .into_iter()
                .flat_map(|it| manifests::package_scripts(&it));
            scripts.extend(found.map(|(name, script)| (name, script, folder_of(path).into())));
        }
        Ok(scripts)
    }

    fn visit_recipes(&mut self, tool: Tool, arguments: &[String], place: &Place) -> Result<()> {
        let mut place = Place { is_check: false, ..place.clone() };
        let mut names: Vec<_> = tool.file_names().iter().map(|name| name.to_string()).collect();
        let mut goals = Vec::new();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "-C" | "--directory" => {
                    let dir = arguments.next().and_then(|word| self.find_folder(word, &place));
                    place.working_dir = dir.unwrap_or(place.working_dir);
                }
                "-f" | "--file" | "--justfile" => names = Vec::from_iter(arguments.next().cloned()),
                other if other.starts_with('-') || other.contains('=') => {}
                other if other.parse::<u32>().is_ok() => {}
                _ => goals.push(argument.clone()),
            }
        }
        place.script_dir.clone_from(&place.working_dir);
        let mut paths: Vec<_> =
            names.iter().filter_map(|name| join(&place.working_dir, name)).collect();
        paths.retain(|path| self.work.has(path));
        let has_makefile = paths.iter().any(|path| self.work.base.entries().contains_key(path));
        for path in &paths {
            // A new file with one of the tool's other names can take the place of the project's own.
            let is_rival = has_makefile && !self.work.base.entries().contains_key(path);
            let kind = if is_rival { Kind::Settings } else { Kind::Recipes };
            self.reach.files.insert(path.clone(), (kind, 0));
        }
        for commit in [self.work.base, self.work.head] {
            let mut makefile = Makefile::default();
            let mut unread = paths.clone();
            let mut read = HashSet::new();
            while let Some(path) = unread.pop() {
                if read.insert(path.clone()) {
                    makefile.read(&commit.text(&path)?.unwrap_or_default(), tool);
                    unread.extend(makefile.includes().iter().flat_map(|it| self.find(it, &place)));
                    self.reach.files.entry(path).or_insert((Kind::Recipes, 0));
                }
            }
            let targets = makefile.targets_for(&goals);
            for line in makefile.recipe_lines(&targets) {
                self.queue(line, place.clone());
            }
            // make takes a target for done if a file has its name.
            let made = targets.iter().filter(|target| makefile.has_rule_for(target));
            for path in made.filter_map(|target| join(&place.working_dir, target)) {
                let is_new = self.work.has(&path) && !self.work.base.entries().contains_key(&path);
                if is_new && path.extension().is_none() {
                    self.reach.files.insert(path, (Kind::Settings, 0));
                }
            }
            self.reach.make_targets.extend(targets);
        }
        Ok(())
    }

    /// Adds the script that `word` names, unless it seems to be the code under test. Returns whether
    /// the project has such a file.
    fn add_program(&mut self, word: &str, command: &shell::Command, place: &Place) -> Result<bool> {
        let found =
            MODULE_ENDINGS.iter().map(|ending| self.find(&format!("{word}{ending}"), place));
        let paths = found.into_iter().find(|paths| !paths.is_empty()).unwrap_or_default();
        for path in &paths {
            if !command.is_output_read || (place.is_check && is_named_as_check(path)) {
                self.add(path, Kind::Script, place)?;
            }
        }
        Ok(!paths.is_empty())
    }

    fn add_named(&mut self, word: &str, kind: Kind, place: &Place) -> Result<()> {
        let file = word.split("::").next().unwrap_or(word);
        self.find(file, place).iter().try_for_each(|path| self.add(path, kind, place))
    }

    /// Records a file, and follows it if it is a script or a link.
    fn add(&mut self, path: &Path, kind: Kind, from: &Place) -> Result<()> {
        if self.reach.files.contains_key(path) || self.conventions.is_exempt(path) {
            return Ok(());
        }
        let is_certain = kind == Kind::Settings
            || self.conventions.kind_of(path).is_some()
            || (from.is_check && is_named_as_check(path));
        let distance = if is_certain { 0 } else { from.distance + 1 };
        self.reach.files.insert(path.into(), (kind, distance));
        let working_dir = from.working_dir.clone();
        let place =
            Place { working_dir, script_dir: folder_of(path).into(), distance, is_check: false };
        for commit in [self.work.base, self.work.head] {
            let is_link = commit.entries().get(path).is_some_and(|entry| entry.is_link());
            if kind != Kind::Script && !is_link {
                continue;
            }
            let Some(text) = commit.text(path)? else { continue };
            if is_link {
                self.add_named(&format!("*/{text}"), kind, &place)?;
            } else if is_shell_script(path, &text) {
                self.queue(text, place.clone());
            } else {
                self.add_mentioned(&text, &place)?;
            }
        }
        Ok(())
    }

    /// Follows a script in another language to the project's tools that it names. Any other file
    /// that it names or imports is taken for the code under test.
    fn add_mentioned(&mut self, text: &str, place: &Place) -> Result<()> {
        let text = &FROM_IMPORT.replace_all(text, "$package $package.$module");
        let words: BTreeSet<_> = PATH_LIKE.find_iter(text).map(|word| word.as_str()).collect();
        for word in words {
            if is_checking_tool(word) {
                self.reach.words.insert(word.into());
            }
            let spellings = [word.to_owned(), word.replace('.', "/")];
            let names =
                spellings.iter().flat_map(|it| MODULE_ENDINGS.map(|end| format!("{it}{end}")));
            for path in names.flat_map(|name| self.find(&name, place)).collect::<Vec<_>>() {
                if is_named_as_check(&path) || is_in_tool_folder(&path) || extension(&path) == "sh"
                {
                    self.add(&path, Kind::Script, place)?;
                }
            }
        }
        Ok(())
    }

    /// The project's files that a word names, which may be a glob.
    fn find(&self, word: &str, place: &Place) -> Vec<PathBuf> {
        let matching = |candidate: PathBuf| {
            let candidate = self.links.resolve(candidate);
            if self.work.has(&candidate) {
                return vec![candidate];
            }
            let pattern = candidate.to_string_lossy();
            if !pattern.contains(['*', '?']) || !pattern.contains(char::is_alphanumeric) {
                return Vec::new();
            }
            let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() else {
                return Vec::new();
            };
            let glob = glob.compile_matcher();
            let is_literal = |part: &&OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
            let dir: PathBuf = candidate.iter().take_while(is_literal).collect();
            self.work.paths_in(&dir).filter(|path| glob.is_match(path)).map(PathBuf::from).collect()
        };
        candidates(word, place).map(matching).find(|paths| !paths.is_empty()).unwrap_or_default()
    }

    fn find_folder(&self, word: &str, place: &Place) -> Option<PathBuf> {
        candidates(word, place).find(|dir| self.work.paths_in(dir).next().is_some())
    }
}

/// The paths that a word may stand for, the likeliest first. A word that starts with an unknown
/// folder, as `$(dirname "$0")/lib.sh` does, is tried from the script's own folder first.
fn candidates(word: &str, place: &Place) -> impl Iterator<Item = PathBuf> {
    let (working, script) = (place.working_dir.as_path(), place.script_dir.as_path());
    let (word, dirs) = match word.strip_prefix("*/") {
        Some(rest) => (rest, vec![script, working, Path::new("")]),
        None if word.trim_matches('*').is_empty() => (word, Vec::new()),
        None => (word, vec![working, script, Path::new("")]),
    };
    dirs.into_iter().filter_map(move |dir| join(dir, word))
}

/// A program's name without its folder, and for Python without its version.
fn tool_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    if name.starts_with("python") { "python" } else { name }
}

fn is_checking_tool(name: &str) -> bool {
    let others = "node tsc eslint mypy ruff flake8 pylint coverage tox nox";
    is_among(TEST_READERS, name) || is_among(others, name)
}

fn is_shell_script(path: &Path, text: &str) -> bool {
    match text.lines().next().filter(|line| line.starts_with("#!")) {
        Some(line) => line.split_whitespace().any(|word| is_among(SHELLS, tool_name(word))),
        None => {
            ["", "sh", "bash", "zsh"].contains(&extension(path)) && file_name(path) != "Rakefile"
        }
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}
