//! Lists a task's changes to test files, and works out how to combine two commits' files.

use std::path::{Path, PathBuf};

use fleet_model::Check;

use super::links::Links;
use super::make::{Makefile, Tool};
use super::mixed::Mixed;
use super::reach::{self, Reach};
use super::{Conventions, Kind, Snapshot, Work, extension, file_name, folder_of, lines, rust};
use crate::error::Result;

/// The files in which a project can tell pytest to run doctests.
const PYTEST_SETTINGS: [&str; 4] = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"];

/// A test file that the work has added, changed or deleted.
pub struct TestChange {
    pub path: PathBuf,
    /// How the change may make the checks test less. `None` if it only seems to add tests.
    pub weakening: Option<Weakening>,
    /// Zero for a file that is surely a test file. A file with a greater distance is run by one with
    /// a smaller distance, and may be the code under test.
    pub distance: usize,
    /// Set if only a part of the file is a test file.
    mixed: Option<Mixed>,
}

/// The ways in which a change may make the checks test less. Each is shown before the files' names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Weakening {
    #[strum(to_string = "deleted")]
    Deleted,
    #[strum(to_string = "changed or removed test lines in")]
    LinesLost,
    #[strum(to_string = "added a line that may skip tests to")]
    Skipped,
    #[strum(to_string = "changed how the checks run, in")]
    RunChanged,
}

/// Lists the work's changes to the test files of these `checks`, in order of path.
pub fn find_changes(
    work: Work,
    checks: &[Check],
    mut conventions: Conventions,
) -> Result<Vec<TestChange>> {
    let links = Links::of(work)?;
    let reach = reach::follow(work, checks, &conventions, &links)?;
    let mut changed = work.changed_paths();
    changed.retain(|path| !conventions.is_exempt(path));
    let is_read = |path: &&Path| extension(path) == "rs" || conventions.kind_of(path).is_some();
    work.preload(&changed.iter().copied().filter(is_read).collect::<Vec<_>>())?;
    conventions.add_tools(&reach.words)?;
    let mut runs_doctests = reach.words.iter().any(|word| word.contains("doctest"));
    for name in PYTEST_SETTINGS {
        runs_doctests |= work.versions(Path::new(name))?.concat().contains("--doctest-modules");
    }
    let mut changes = Vec::new();
    for path in changed {
        let reached = reach.files.get(path).copied();
        let mixed = Mixed::at(path, &reach, runs_doctests);
        let mut names = [path.to_owned()].into_iter().chain(links.aliases(path));
        let whole = match (names.find_map(|name| conventions.kind_of(&name)), reached) {
            (Some(Kind::Test), Some((kind @ (Kind::Script | Kind::Recipes), _))) => Some((kind, 0)),
            (Some(kind), _) => Some((kind, 0)),
            // A module that a runner is given for its doctests is still mostly code.
            (None, Some((Kind::Test, 1..))) if mixed.is_some() => None,
            (None, _) if hides_go_packages(work, path) => Some((Kind::Settings, 0)),
            (None, reached) => reached,
        };
        if let Some((kind, distance)) = whole {
            let weakening = weakening_of_whole(work, path, kind, &reach)?;
            changes.push(TestChange { path: path.into(), weakening, distance, mixed: None });
        } else if let Some(mixed) = mixed {
            changes.extend(change_of_part(work, path, mixed)?);
        }
    }
    drop_moved_tests(work, &mut changes)?;
    Ok(changes)
}

/// Whether the work has put a `go.mod` above existing tests, which takes them out of `./...`.
fn hides_go_packages(work: Work, path: &Path) -> bool {
    let base = work.base.entries();
    let is_test_below =
        |file: &PathBuf| file.starts_with(folder_of(path)) && file_name(file).ends_with("_test.go");
    file_name(path) == "go.mod" && !base.contains_key(path) && base.keys().any(is_test_below)
}

fn weakening_of_whole(
    work: Work,
    path: &Path,
    kind: Kind,
    reach: &Reach,
) -> Result<Option<Weakening>> {
    let (before, after) = (work.base.entries().get(path), work.head.entries().get(path));
    let Some(after) = after else { return Ok(Some(Weakening::Deleted)) };
    let new = work.head.text(path)?;
    let Some(before) = before else {
        return Ok(match kind {
            Kind::Settings => Some(Weakening::RunChanged),
            Kind::Test if new.is_some_and(|it| lines::may_end_the_run(&it)) => {
                Some(Weakening::Skipped)
            }
            _ => None,
        });
    };
    let (Some(old), Some(new), true) = (work.base.text(path)?, new, before.mode == after.mode)
    else {
        return Ok(Some(if kind == Kind::Test {
            Weakening::LinesLost
        } else {
            Weakening::RunChanged
        }));
    };
    let recipes_in = |text| {
        let mut makefile = Makefile::default();
        makefile.read(text, Tool::of(path));
        makefile.part_for(&reach.make_targets)
    };
    let is_test_by_name = file_name(path).contains("test");
    Ok(match kind {
        Kind::Test => weakening_of_tests(&old, &new),
        // A script such as `test.sh` is both a test and the way to run it.
        Kind::Script if is_test_by_name => weakening_of_tests(&old, &new),
        Kind::Recipes if recipes_in(&old) == recipes_in(&new) => None,
        Kind::Script | Kind::Recipes | Kind::Settings => Some(Weakening::RunChanged),
    })
}

fn weakening_of_tests(old: &str, new: &str) -> Option<Weakening> {
    if lines::has_lost_lines(old, new) {
        Some(Weakening::LinesLost)
    } else {
        lines::has_gained_skip(old, new).then_some(Weakening::Skipped)
    }
}

/// The change to the tests in a file that also holds code. `None` if only the code has changed.
fn change_of_part(work: Work, path: &Path, mixed: Mixed) -> Result<Option<TestChange>> {
    let (old, new) = (work.base.text(path)?, work.head.text(path)?);
    let is_whole_package = ["package.json", "Cargo.toml"].contains(&file_name(path));
    if is_whole_package && (old.is_none() || new.is_none()) {
        return Ok(None);
    }
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    let weakening = match (&mixed, mixed.tests_in(&old), mixed.tests_in(&new)) {
        (Mixed::Manifest(_), ..) if mixed.combine(&old, &new).as_ref() == Some(&new) => {
            return Ok(None);
        }
        (Mixed::Manifest(_), ..) => Some(Weakening::RunChanged),
        (_, Some(old), Some(new)) if old.trim() == new.trim() => return Ok(None),
        (_, Some(old), Some(new)) if old.trim().is_empty() => {
            lines::may_end_the_run(&new).then_some(Weakening::Skipped)
        }
        (_, Some(old), Some(new)) => weakening_of_tests(&old, &new),
        (_, Some(old), None) if !old.trim().is_empty() => Some(Weakening::LinesLost),
        _ => return Ok(None),
    };
    Ok(Some(TestChange { path: path.into(), weakening, distance: 0, mixed: Some(mixed) }))
}

/// Drops each pair of a deleted and an added source file that have the same tests, since those
/// tests have only moved with their code.
fn drop_moved_tests(work: Work, changes: &mut Vec<TestChange>) -> Result<()> {
    let tests_only_in = |one: &dyn Snapshot, other: &dyn Snapshot| {
        let mut found = Vec::new();
        for TestChange { path, mixed, .. } in changes.iter() {
            if let (Some(mixed), false) = (mixed, other.entries().contains_key(path))
                && let Some(tests) = one.text(path)?.and_then(|text| mixed.tests_in(&text))
            {
                found.push((path.clone(), tests));
            }
        }
        Result::Ok(found)
    };
    let (deleted, added) =
        (tests_only_in(work.base, work.head)?, tests_only_in(work.head, work.base)?);
    for (old_path, tests) in deleted {
        if let Some((new_path, _)) = added.iter().find(|(_, other)| *other == tests)
            && (extension(new_path) != "rs" || is_declared(new_path, work.head)?)
        {
            changes.retain(|change| change.path != old_path && change.path != *new_path);
        }
    }
    Ok(())
}

/// Whether a parent module has `mod NAME;` for this Rust file, so that it is built.
fn is_declared(path: &Path, commit: &dyn Snapshot) -> Result<bool> {
    let (name, parents) = rust::module_at(path);
    for parent in parents {
        if commit.text(&parent)?.is_some_and(|text| text.contains(&format!("mod {name};"))) {
            return Ok(true);
        }
    }
    Ok(["lib", "main"].contains(&name.as_str()))
}

/// The edits that give one commit the test files of another.
#[derive(Default)]
pub struct Replacement {
    /// The files to take as the commit with the tests has them, or to delete if it lacks them.
    pub whole: Vec<PathBuf>,
    /// The files that get a new text.
    pub rewritten: Vec<(PathBuf, String)>,
    /// The files whose tests have no place in the other commit's code.
    pub unplaced: Vec<PathBuf>,
}

/// Works out how to give the commit `code` these files as the commit `tests` has them.
pub fn replacement<'a>(
    changes: impl IntoIterator<Item = &'a TestChange>,
    tests: &dyn Snapshot,
    code: &dyn Snapshot,
) -> Result<Replacement> {
    let mut replacement = Replacement::default();
    let mut undeclared = Vec::new();
    for TestChange { path, mixed, .. } in changes {
        let Some(mixed) = mixed else {
            replacement.whole.push(path.clone());
            continue;
        };
        let present = code.text(path)?;
        let wanted = tests.text(path)?.unwrap_or_default();
        match mixed.combine(&wanted, present.as_deref().unwrap_or_default()) {
            Some(text) => replacement.rewritten.push((path.clone(), text)),
            None => replacement.unplaced.push(path.clone()),
        }
        if matches!(mixed, Mixed::Rust) && present.is_none() && rust::tests_in(&wanted).is_some() {
            undeclared.push(path);
        }
    }
    for path in undeclared {
        if !replacement.declare_module(path, code)? {
            replacement.unplaced.push(path.clone());
        }
    }
    Ok(replacement)
}

impl Replacement {
    /// Adds `mod NAME;` for a Rust file that `code` lacks, without which its tests would not be
    /// built. Returns false if `code` has no parent module for it.
    fn declare_module(&mut self, path: &Path, code: &dyn Snapshot) -> Result<bool> {
        let (name, parents) = rust::module_at(path);
        for parent in parents {
            let Some(text) = code.text(&parent)? else { continue };
            let declaration = format!("\n#[cfg(test)]\nmod {name};\n");
            match self.rewritten.iter_mut().find(|(path, _)| *path == parent) {
                Some((_, text)) => *text += &declaration,
                None => self.rewritten.push((parent, text + &declaration)),
            }
            return Ok(true);
        }
        Ok(false)
    }
}
