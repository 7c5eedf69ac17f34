//! Gives a patch its syntax colours, from the terminal's own palette. Red and green are left to mark
//! the removed and added lines, and removed lines get no other colour.

use std::ffi::OsStr;
use std::path::Path;

use ratatui::style::Style;
use ratatui::text::Span;
use synoptic::{Highlighter, TokOpt};

use super::patch::{LineKind, Patch, PatchLine};

/// Later and longer lines stay plain, so that a large diff still appears promptly.
const MOST_LINES: usize = 3_000;
const LONGEST_LINE: usize = 300;
/// How many of the lines above a hunk are read to learn whether it starts in a comment or a string.
const MOST_LINES_ABOVE: usize = 200;
const TAB_WIDTH: usize = 4;
/// What opens or closes a comment or a string of several lines, in the common languages.
const DELIMITERS: [&str; 5] = ["\"\"\"", "'''", "/*", "*/", "`"];

/// Colours the patch's lines. `read` returns the new contents of a file, if they are at hand.
pub fn colour(patch: &mut Patch, read: impl Fn(&str) -> Option<String>) {
    let mut budget = MOST_LINES;
    for file in patch.files.iter().filter(|file| !file.path.ends_with(".lock")) {
        let Some(mut highlighter) = highlighter_for(&file.path).filter(|_| budget > 0) else {
            continue;
        };
        let contents = read(&file.path).unwrap_or_default();
        for hunk in patch.lines[file.lines.clone()].split_mut(|line| !line.is_code()) {
            let lines: Vec<_> = hunk
                .iter_mut()
                .filter(|line| line.kind != LineKind::Removed && line.text.len() <= LONGEST_LINE)
                .take(budget)
                .collect();
            budget -= lines.len();
            colour_hunk(&mut highlighter, lines, &contents);
        }
    }
}

fn highlighter_for(path: &str) -> Option<Highlighter> {
    let extension = match Path::new(path).extension().and_then(OsStr::to_str)? {
        "jsx" | "mjs" | "cjs" => "js",
        "mts" | "cts" => "ts",
        "pyi" => "py",
        "zsh" => "sh",
        other => other,
    };
    synoptic::from_extension(extension, TAB_WIDTH)
}

/// A hunk may start inside a comment or a string, so the highlighter first reads the lines above it
/// that could open or close one.
fn colour_hunk(highlighter: &mut Highlighter, lines: Vec<&mut PatchLine>, contents: &str) {
    let Some(first) = lines.first() else { return };
    let mut texts: Vec<_> = contents
        .lines()
        .take(first.number.saturating_sub(1))
        .filter(|line| line.len() <= LONGEST_LINE && DELIMITERS.iter().any(|it| line.contains(it)))
        .map(String::from)
        .collect();
    if texts.len() > MOST_LINES_ABOVE {
        texts.clear();
    }
    let above = texts.len();
    texts.extend(lines.iter().map(|line| line.text.replace('\t', &" ".repeat(TAB_WIDTH))));
    highlighter.run(&texts);
    for (index, line) in (above..).zip(lines) {
        let span = |token| match token {
            TokOpt::Some(text, kind) => Span::styled(text, style_of(&kind)),
            TokOpt::None(text) => Span::raw(text),
        };
        line.coloured = highlighter.line(index, &texts[index]).into_iter().map(span).collect();
    }
}

fn style_of(token_kind: &str) -> Style {
    match token_kind {
        "keyword" | "boolean" | "tag" => Style::new().magenta(),
        "string" | "character" | "digit" | "link" | "block" => Style::new().cyan(),
        "function" | "struct" | "macro" | "heading" | "header" | "table" => Style::new().bold(),
        "comment" => Style::new().italic(),
        _ => Style::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_that_starts_in_a_docstring_is_not_coloured_inside_out() {
        let mut patch = Patch::parse(
            b"diff --git a/a.py b/a.py\n@@ -3,2 +3,3 @@\n if so\n \"\"\"\n+\treturn x\n",
        );
        colour(&mut patch, |_| Some("def f():\n\"\"\"Says\nif so\n\"\"\"\n\treturn x\n".into()));
        assert_eq!(patch.lines[2].coloured, [Span::styled("if so", style_of("string"))]);
        assert_eq!(
            patch.lines[4].coloured,
            ["    ".into(), Span::styled("return", style_of("keyword")), " x".into()]
        );
    }
}
