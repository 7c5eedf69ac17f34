//! The files that hold tests or test settings together with code, and of which only a part is a test
//! file.

use std::path::Path;

use super::manifests::Manifest;
use super::reach::Reach;
use super::{doctests, extension, rust};

pub enum Mixed {
    Manifest(Manifest),
    /// Rust source, with inline tests and doctests.
    Rust,
    /// Python source, in a project whose checks run doctests.
    Python,
}

impl Mixed {
    /// `None` if a file at this path holds no tests beside its code.
    pub fn at(path: &Path, reach: &Reach, runs_doctests: bool) -> Option<Self> {
        match extension(path) {
            "rs" => Some(Self::Rust),
            "py" if runs_doctests => Some(Self::Python),
            _ => Manifest::at(path, reach).map(Self::Manifest),
        }
    }

    /// Returns `code` with the tests of `tests`. `None` if the texts cannot be taken apart.
    pub fn combine(&self, tests: &str, code: &str) -> Option<String> {
        match self {
            Self::Manifest(manifest) => manifest.combine(tests, code),
            Self::Rust => Some(doctests::add_rust_examples(tests, &rust::combine(tests, code)?)),
            Self::Python => Some(doctests::add_python_examples(tests, code)),
        }
    }

    /// The text of the tests in a source file. `None` for a manifest, or if the source is not valid.
    pub fn tests_in(&self, source: &str) -> Option<String> {
        match self {
            Self::Manifest(_) => None,
            Self::Rust => {
                Some(rust::tests_in(source)? + "\n" + &doctests::rust_examples(source).concat())
            }
            Self::Python => {
                // The prose before the first example tests nothing.
                let from_prompt = |text: &'_ str| text[text.find(">>> ").unwrap_or(0)..].to_owned();
                let examples = doctests::python_examples(source).into_iter().map(from_prompt);
                Some(examples.collect::<Vec<_>>().join("\n"))
            }
        }
    }
}
