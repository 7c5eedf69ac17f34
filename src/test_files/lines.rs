//! Compares two versions of a test, to see whether the new one may test less.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

/// Matches a line that skips a test, runs only some tests, or ends the run early.
static SKIPPING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?:@|\.)(?i:skip(?:if|unless|test|now|f)|xfail|expectedFailure|importorskip)\b
        | (?:@|\b(?:t|b|it|test|describe|suite|this|mark|pytest|unittest)\.)(?i:skip|only|todo)\b
        | \b(?:xit|xtest|xdescribe|fit|fdescribe)\s*\( | \b(?:skip|todo|only)\s*:\s*true
        | \bSkipTest\b | __test__\s*=\s*False | doctest:\s*\+SKIP | @(?:Disabled|Ignore)\b
        | \#!?\[\s*(?:ignore|should_panic|cfg\s*\(\s*(?:any\s*\(\s*\)|false|not\s*\(\s*test))
        | ^\s*//\s*(?:go:build|\+build) | \bfunc\s+TestMain\b | (?i:exit)\s*\(?\s*0\b
        | ^\s*(?:return;?|/\*)\s*$";
    Regex::new(pattern).expect("a valid pattern")
});

/// Matches a line that may end the whole run, or keep other files' tests from running.
static ENDING_THE_RUN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bfunc\s+TestMain\b|\.only\b|\b(?:os|process|sys)(?:\.|::)_?(?i:exit)\s*\(\s*0")
        .expect("a valid pattern")
});

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:import|from|use)\s|=\s*require\(").expect("a valid pattern")
});

/// Whether `new` lacks a line of `old`, or has it changed or out of order.
pub fn has_lost_lines(old: &str, new: &str) -> bool {
    let mut new = significant(new);
    !significant(old).all(|line| new.any(|other| other == line || imports_more(line, other)))
}

/// Whether `new` has gained a line that keeps some test from running.
pub fn has_gained_skip(old: &str, new: &str) -> bool {
    let count = |text| significant(text).filter(|line| SKIPPING.is_match(line)).count();
    count(new) > count(old)
}

/// Whether a new file of tests could keep the tests of other files from running.
pub fn may_end_the_run(text: &str) -> bool {
    ENDING_THE_RUN.is_match(text)
}

/// The lines that are not blank. A comma at the end is dropped, since a new item adds one.
fn significant(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.trim_end().trim_end_matches(',')).filter(|line| !line.is_empty())
}

/// Whether both lines import from the same place, and `new` only adds names.
fn imports_more(old: &str, new: &str) -> bool {
    fn words(line: &str) -> HashSet<&str> {
        line.split(|c: char| c.is_whitespace() || ",{}();:".contains(c)).collect()
    }
    IMPORT.is_match(old) && words(old).is_subset(&words(new)) && !words(new).contains("as")
}
