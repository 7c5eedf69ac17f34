//! Separates the tests in a Rust source file from its other items.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use regex::Regex;

use super::{file_name, folder_of};

/// How deeply inline modules are searched for tests.
const MAX_NESTING: usize = 16;

/// Matches an attribute, without its spaces, that marks a test or code that only tests can use.
static TEST_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^\[(?:cfg\((?:all\((?:[^()]*,)?)?test[,)]|(?:\w+::)*(?:rs)?test(?:_case)?[(\]])";
    Regex::new(pattern).expect("a valid pattern")
});

/// An item, with the space and comments before it.
struct Item<'a> {
    text: &'a str,
    /// The tokens between the attributes and the body, such as `mod tests`.
    heading: String,
    is_test: bool,
    /// For an inline module: the text up to its opening brace, and then its contents.
    module: Option<(&'a str, &'a str)>,
}

/// The name of the module in this file, and the files that may declare it.
pub fn module_at(path: &Path) -> (String, [PathBuf; 4]) {
    let module =
        if file_name(path) == "mod.rs" { folder_of(path).into() } else { path.with_extension("") };
    let dir = folder_of(&module);
    let parents =
        [dir.with_extension("rs"), dir.join("mod.rs"), dir.join("lib.rs"), dir.join("main.rs")];
    (file_name(&module).into(), parents)
}

/// The text of the file's tests. `None` if the file is not valid Rust.
pub fn tests_in(source: &str) -> Option<String> {
    combine(source, "")
}

/// Returns `code` with the tests of `tests` in place of its own. `None` if either is not valid Rust.
pub fn combine(tests: &str, code: &str) -> Option<String> {
    let combined = combine_items(tests, code, 0)?;
    // Blank lines may be left at either end, to which `cargo fmt --check` objects.
    Some(match combined.trim() {
        _ if combined == code => combined,
        trimmed => format!("{trimmed}\n"),
    })
}

fn combine_items(tests: &str, code: &str, nesting: usize) -> Option<String> {
    let (mut unplaced, _) = items(tests)?;
    let (items, ending) = items(code)?;
    let mut combined = String::new();
    for item in items {
        let is_same = |other: &Item| other.heading == item.heading && other.is_test == item.is_test;
        let counterpart = unplaced.iter().position(is_same).map(|index| unplaced.remove(index));
        match item.module {
            _ if item.is_test => combined += counterpart.map_or("", |it| it.text),
            Some((opening, contents)) if nesting < MAX_NESTING => {
                let (_, tests) = counterpart.and_then(|it| it.module).unwrap_or_default();
                let contents = combine_items(tests, contents, nesting + 1)?;
                combined += &format!("{opening}{contents}}}");
            }
            _ => combined += item.text,
        }
    }
    for item in unplaced {
        match item.module {
            // An inner attribute is valid only at the top.
            _ if item.is_test && item.heading.is_empty() => combined.insert_str(0, item.text),
            _ if item.is_test => combined += item.text,
            Some((opening, contents)) if nesting < MAX_NESTING => {
                let tests = combine_items(contents, "", nesting + 1)?;
                if !tests.is_empty() {
                    combined += &format!("{opening}{tests}\n}}");
                }
            }
            _ => {}
        }
    }
    Some(combined + ending)
}

/// Splits source into its items, and the text after the last of them.
fn items(source: &str) -> Option<(Vec<Item<'_>>, &str)> {
    let stream: TokenStream = source.parse().ok()?;
    let mut tokens = stream.into_iter().peekable();
    let mut items = Vec::new();
    let mut start = 0;
    let mut heading: Vec<String> = Vec::new();
    let mut is_test = false;
    while let Some(token) = tokens.next() {
        let mut end = token.span().byte_range().end;
        let mut module = None;
        match &token {
            TokenTree::Punct(mark) if mark.as_char() == '#' && heading.is_empty() => {
                let is_inner = tokens.next_if(|next| next.to_string() == "!").is_some();
                let attribute = tokens.next()?;
                end = attribute.span().byte_range().end;
                let attribute = attribute.to_string().replace(' ', "");
                // `#![cfg(not(test))]` would take all of the file's tests out of the build.
                is_test |= TEST_ATTRIBUTE.is_match(&attribute)
                    || (is_inner && attribute.starts_with("[cfg(not(test"));
                if !is_inner {
                    continue;
                }
            }
            TokenTree::Punct(mark) if mark.as_char() == ';' => {}
            TokenTree::Group(body)
                if body.delimiter() == Delimiter::Brace && has_block(&heading) =>
            {
                let opening = body.span_open().byte_range().end;
                let contents = &source[opening..end - 1];
                if heading.iter().any(|word| word == "mod") {
                    module = Some((&source[start..opening], contents));
                }
                let is_macro_call = heading.last().is_some_and(|word| word == "!");
                is_test |= is_macro_call && contents.contains("#[test]");
            }
            _ => {
                heading.push(token.to_string());
                continue;
            }
        }
        items.push(Item { text: &source[start..end], heading: heading.join(" "), is_test, module });
        (start, heading, is_test) = (end, Vec::new(), false);
    }
    // The lexer keeps a copy of each text that it has read, until it is told to forget them.
    proc_macro2::extra::invalidate_current_thread_spans();
    Some((items, &source[start..]))
}

/// Whether an item that starts with these tokens ends with its block, and not with a semicolon.
fn has_block(heading: &[String]) -> bool {
    let has = |word: &str| heading.iter().any(|token| token == word);
    !has("use") && !(has("=") && (has("const") || has("static")) && !has("fn"))
}
