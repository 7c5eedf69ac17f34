//! Holds the folders to the one-way order that `lib.rs` describes.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ORDER: [&str; 10] = [
    "base", "phone", "accounts", "worker", "review", "tickets", "landing", "goal", "task",
    "workflow",
];

const TEST_FOLDERS: [&str; 2] = ["testing", "tests"];

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The paths in `source` that start at the crate root and do not lead into an `allowed` folder.
/// `depth` is the number of `super::` steps from the file's module to the root.
fn forbidden_paths(source: &str, depth: usize, allowed: &[&str]) -> Vec<String> {
    let from_root = format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\W)");
    let from_root = Regex::new(&from_root).unwrap();
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| from_root.captures_iter(line))
        .filter(|path| !allowed.contains(&&path[1]))
        .map(|path| path[0].to_owned())
        .collect()
}

#[test]
fn a_folder_names_only_earlier_folders() {
    for (position, folder) in ORDER.iter().enumerate() {
        for file in files_under(&src().join(folder)) {
            let components = file.strip_prefix(src()).unwrap().components().count();
            let depth = if file.ends_with("mod.rs") { components - 1 } else { components };
            let source = fs::read_to_string(&file).unwrap();
            let forbidden = forbidden_paths(&source, depth, &ORDER[..position]);
            assert!(forbidden.is_empty(), "{} names {forbidden:?}", file.display());
        }
    }
}

#[test]
fn lib_rs_declares_the_folders_in_that_order() {
    let source = fs::read_to_string(src().join("lib.rs")).unwrap();
    let declaration = Regex::new(r"mod (\w+);").unwrap();
    let declared: Vec<_> = declaration.captures_iter(&source).map(|it| it[1].to_owned()).collect();
    assert_eq!(declared, [&ORDER[..], &TEST_FOLDERS].concat());
}

#[test]
fn later_folders_and_root_re_exports_are_detected() {
    let source = "use crate::base::Key; use super::Turn; use crate::task::Task; use crate::Key; \
                  use crate::{base}; use crate::*; use super::super::goal;";
    assert_eq!(
        forbidden_paths(source, 2, &["base"]),
        ["crate::task", "crate::Key", "crate::{", "crate::*", "super::super::goal"]
    );
}
