//! The follow-up that gives a worker the user's comments on its diff.

use minijinja::{Value, context};

/// A comment on one line of a diff.
pub struct LineComment<'a> {
    pub path: String,
    pub number: usize,
    pub is_removed: bool,
    /// Whether the diff no longer has the line.
    pub is_outdated: bool,
    pub quote: &'a str,
    pub text: &'a str,
}

pub fn line_comments(comments: &[LineComment]) -> String {
    let values = |comment: &LineComment| {
        let LineComment { ref path, number, is_removed, is_outdated, quote, text } = *comment;
        context! { path => path.as_str(), number, is_removed, is_outdated, quote, text }
    };
    let comments: Vec<Value> = comments.iter().map(values).collect();
    super::render("comments.md", context! { comments })
}
