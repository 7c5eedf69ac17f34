//! The only lines of a ticket that fleet reads: what blocks it, and whether it builds alone.

use crate::base::Number;
use crate::base::envelope::{bare, is_fence};

#[derive(Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    /// `owner/name`, if it was written out.
    pub repo: Option<&'a str>,
    pub number: Number,
}

/// Those on a line that starts with `Blocked by`, and in a list that follows it.
pub fn blockers(body: &str) -> Vec<Reference<'_>> {
    let (mut found, mut in_list) = (Vec::new(), false);
    for line in prose(body) {
        if let Some(rest) = after_words(bare(line), "blocked by") {
            found.extend(references(rest));
            in_list = references(rest).next().is_none();
        } else if in_list && is_list_item(line) {
            found.extend(references(line));
        } else {
            in_list = false;
        }
    }
    found
}

pub fn builds_alone(body: &str) -> bool {
    prose(body).any(|line| after_words(bare(line), "builds alone").is_some())
}

/// The tickets in a worker's `blocked by #12`. With any other words beside them, it is a question.
pub fn awaited(need: &str) -> Vec<Number> {
    let rest = ["blocked by", "blocked on"]
        .iter()
        .find_map(|words| after_words(need, words))
        .unwrap_or_default();
    let words = words(rest).filter(|word| !matches!(*word, "and" | "issue" | "ticket"));
    let numbers =
        words.map(|word| reference(word).filter(|it| it.repo.is_none()).map(|it| it.number));
    numbers.collect::<Option<_>>().unwrap_or_default()
}

/// The lines that are neither empty, nor code, nor a template's hidden comment.
fn prose(body: &str) -> impl Iterator<Item = &str> {
    let (mut in_code, mut in_comment) = (false, false);
    body.trim_start_matches('\u{feff}').lines().map(str::trim).filter(move |line| {
        let is_hidden = in_comment || (!in_code && line.starts_with("<!--"));
        in_comment = is_hidden && !line.contains("-->");
        let fences = !is_hidden && line.get(..3).is_some_and(is_fence);
        in_code ^= fences;
        !(is_hidden || fences || in_code || line.is_empty())
    })
}

fn after_words<'a>(line: &'a str, words: &str) -> Option<&'a str> {
    let (start, rest) = line.split_at_checked(words.len())?;
    (start.eq_ignore_ascii_case(words) && !rest.starts_with(char::is_alphanumeric)).then_some(rest)
}

fn is_list_item(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    let is_numbered = first.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    matches!(first, "-" | "*" | "+") || is_numbered || references(first).next().is_some()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || ",;()[]<>*`".contains(c));
    words.map(|word| word.trim_matches(['.', ':', '_'])).filter(|word| !word.is_empty())
}

fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    words(text).filter_map(reference)
}

fn reference(word: &str) -> Option<Reference<'_>> {
    let (repo, number) = match word.strip_prefix("https://") {
        Some(address) => {
            let path = address.split_once('/')?.1.split(['#', '?']).next()?;
            path.split_once("/issues/").or(path.split_once("/pull/"))?
        }
        None => word.split_once('#')?,
    };
    let repo = Some(repo).filter(|repo| !repo.is_empty());
    repo.is_none_or(|repo| repo.matches('/').count() == 1)
        .then_some(Reference { repo, number: number.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(body: &str) -> Vec<u32> {
        blockers(body).iter().map(|it| it.number.0).collect()
    }

    #[test]
    fn blockers_are_read_as_people_write_them() {
        assert_eq!(numbers("Do it.\r\n\r\nBlocked by #12, #13 and #14.\r\n- see #1"), [12, 13, 14]);
        assert_eq!(numbers("\u{feff}**Blocked by:** #2"), [2]);
        assert_eq!(
            numbers("## Blocked by\n\n- [ ] #3 the schema\n2. #4\n#5\n\n## Notes\n- #6"),
            [3, 4, 5]
        );
        assert_eq!(numbers("## Blocked by\nNone - can start, unlike #3"), [0; 0]);
        assert_eq!(
            numbers(
                "It was blocked by #1.\n> Blocked by #2\n```md\nBlocked by #3\n```\n<!--\nBlocked by #4\n-->"
            ),
            [0; 0]
        );
        let elsewhere = [Reference { repo: Some("acme/lib"), number: Number(7) }];
        assert_eq!(blockers("Blocked by acme/lib#7"), elsewhere);
        assert_eq!(
            blockers("blocked by [it](https://github.com/acme/lib/issues/7#issuecomment-9)"),
            elsewhere
        );
    }

    #[test]
    fn only_a_line_that_opens_with_it_builds_alone() {
        assert!(builds_alone("x\n### Builds alone: it renames everything"));
        assert!(!builds_alone("It never builds alone"));
    }

    #[test]
    fn a_worker_awaits_tickets_only_if_it_asks_nothing_else() {
        assert_eq!(awaited("Blocked by #12 and #13."), [Number(12), Number(13)]);
        for need in [
            "blocked by #12, or should I use #13?",
            "see #12",
            "blocked by acme/lib#7",
            "blocked by",
        ] {
            assert_eq!(awaited(need), []);
        }
    }
}
