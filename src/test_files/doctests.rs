//! Finds the examples in Rust's doc comments and Python's docstrings that are run as tests.
//!
//! An example cannot be put back where it was, since its function may have changed or gone. So it is
//! added at the end of its file, in a form that the language's runner finds.

use std::sync::LazyLock;

use regex::Regex;

/// The words after a code fence with which rustdoc still tests the example.
const RUST_FENCE_WORDS: [&str; 5] = ["", "rust", "should_panic", "no_run", "compile_fail"];

static DOCSTRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)r?""".*?"""|r?'''.*?'''"#).expect("a valid pattern"));

/// Each tested example in the doc comments, with its fences and without the comment marks.
pub fn rust_examples(source: &str) -> Vec<String> {
    let mut examples = Vec::new();
    let mut open: Option<(String, bool)> = None;
    for line in source.lines().map(str::trim_start) {
        let Some(text) = line.strip_prefix("///").or(line.strip_prefix("//!")) else {
            open = None;
            continue;
        };
        match (text.trim().strip_prefix("```"), open.take()) {
            (Some(_), Some((example, true))) => examples.push(format!("{example}{text}\n")),
            (Some(words), None) => {
                let is_known =
                    |word: &str| RUST_FENCE_WORDS.contains(&word) || word.starts_with("edition");
                open = Some((format!("{text}\n"), words.split([',', ' ']).all(is_known)));
            }
            (None, Some((example, is_tested))) => {
                open = Some((format!("{example}{text}\n"), is_tested))
            }
            _ => {}
        }
    }
    examples
}

/// Adds to `code` each example of `tests` that it lacks.
pub fn add_rust_examples(tests: &str, code: &str) -> String {
    let present = rust_examples(code);
    let mut combined = code.to_owned();
    for (index, example) in rust_examples(tests).iter().enumerate() {
        if !present.contains(example) {
            let comment: String = example.lines().map(|line| format!("///{line}\n")).collect();
            combined += &format!("\n{comment}#[cfg(doctest)]\nstruct Example{index};\n");
        }
    }
    combined
}

/// Each docstring that has an example, as it is written.
pub fn python_examples(source: &str) -> Vec<&str> {
    DOCSTRING.find_iter(source).map(|it| it.as_str()).filter(|text| text.contains(">>> ")).collect()
}

/// Adds to `code` each docstring with examples that only `tests` has.
pub fn add_python_examples(tests: &str, code: &str) -> String {
    let present = python_examples(code);
    let missing = python_examples(tests).into_iter().filter(|example| !present.contains(example));
    let entries: String =
        missing.enumerate().map(|(index, text)| format!("    \"{index}\": {text},\n")).collect();
    if entries.is_empty() { code.into() } else { format!("{code}\n\n__test__ = {{\n{entries}}}\n") }
}
