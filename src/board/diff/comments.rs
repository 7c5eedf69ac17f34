//! The user's comments on the lines of a diff, and how each finds its line again after the diff has
//! changed. This file does no I/O.

use std::cmp::Reverse;

use fleet_model::text::printable;
use serde::{Deserialize, Serialize};

use super::patch::{LineKind, Patch};
use crate::briefs::{self, LineComment};

/// A shorter line, such as `}`, is too common to be recognised by its text alone.
const SHORTEST_DISTINCT_LINE: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub anchor: Anchor,
    pub text: String,
}

/// A line of a diff, as it was when the user chose it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    pub number: usize,
    pub is_removed: bool,
    pub quote: String,
    /// The lines above and below, which tell equal lines apart.
    neighbours: [Option<String>; 2],
}

/// A change to a task's comments. An edit removes the old comment and adds the new.
#[derive(Debug, Default)]
pub struct Change {
    pub remove: Vec<Comment>,
    pub add: Option<Comment>,
}

impl Anchor {
    /// Returns the anchor of `patch.lines[index]`. `None` if that is not a line of code.
    pub fn at(patch: &Patch, index: usize) -> Option<Self> {
        let line = patch.lines.get(index).filter(|line| line.is_code())?;
        Some(Self {
            path: patch.files[line.file].path.clone(),
            number: line.number,
            is_removed: line.kind == LineKind::Removed,
            quote: line.text.clone(),
            neighbours: neighbours(patch, index).map(|text| text.map(String::from)),
        })
    }

    /// Returns the index of this line in `patch`. `None` if the line has changed or left the diff.
    pub fn find_in(&self, patch: &Patch) -> Option<usize> {
        let files = patch.files.iter().filter(|file| file.path == self.path);
        let equal: Vec<_> = files
            .flat_map(|file| file.lines.clone())
            .filter(|&index| {
                let line = &patch.lines[index];
                line.is_code()
                    && line.text == self.quote
                    && (line.kind == LineKind::Removed) == self.is_removed
            })
            .collect();
        let is_distinct = equal.len() == 1 && self.quote.trim().len() >= SHORTEST_DISTINCT_LINE;
        let rank = |index: usize| {
            let pairs = neighbours(patch, index).into_iter().zip(&self.neighbours);
            let same = pairs.filter(|(now, then)| now.is_some() && *now == then.as_deref()).count();
            let distance = patch.lines[index].number.abs_diff(self.number);
            (is_distinct || same > 0 || distance == 0).then_some((Reverse(same), distance, index))
        };
        equal.into_iter().filter_map(rank).min().map(|(.., index)| index)
    }
}

/// Returns the code above and below a line of code, which is never the first line of a patch.
fn neighbours(patch: &Patch, index: usize) -> [Option<&str>; 2] {
    [index - 1, index + 1]
        .map(|index| patch.lines.get(index).filter(|line| line.is_code()).map(|line| &*line.text))
}

/// Returns the one message that gives a worker all the comments, with the line numbers of `patch`.
pub fn follow_up(comments: &[Comment], patch: &Patch) -> String {
    let mut placed: Vec<_> = comments
        .iter()
        .map(|Comment { anchor, text }| {
            let line = anchor.find_in(patch).map(|index| &patch.lines[index]);
            LineComment {
                path: printable(&anchor.path).replace('\n', " "),
                number: line.map_or(anchor.number, |line| line.number),
                is_removed: anchor.is_removed,
                is_outdated: line.is_none(),
                quote: &anchor.quote,
                text,
            }
        })
        .collect();
    placed.sort_by(|one, other| (&one.path, one.number).cmp(&(&other.path, other.number)));
    briefs::line_comments(&placed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_file(lines: &str) -> Patch {
        let added: String = lines.split(' ').map(|line| format!("+{line}\n")).collect();
        Patch::parse(format!("diff --git a/f b/f\n@@ -0,0 +1 @@\n{added}").as_bytes())
    }

    #[test]
    fn a_comment_follows_its_own_line_and_no_other() {
        let before = new_file("a } b } distinctive");
        let moved = |number: usize, after| {
            let after = new_file(after);
            let index = Anchor::at(&before, number + 1).unwrap().find_in(&after);
            index.map(|index| after.lines[index].number)
        };
        assert_eq!(moved(4, "a } b } distinctive"), Some(4));
        assert_eq!(moved(4, "x y a } b } distinctive"), Some(6));
        assert_eq!(moved(4, "a }"), None);
        assert_eq!(moved(5, "x distinctive y"), Some(2));
        assert_eq!(moved(5, "a } b } changed"), None);
    }
}
