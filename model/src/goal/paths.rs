//! Which words of a message are paths, and whether two paths touch. It goes by their look alone.

const WITHOUT_SUFFIX: [&str; 5] = ["Makefile", "Dockerfile", "README", "LICENSE", "CHANGELOG"];

const NO_PATHS: [&str; 4] = ["e.g", "i.e", "and/or", "n/a"];

pub fn named_in(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || ",;()[]{}<>\"'“”‘’".contains(c));
    let mut paths: Vec<_> = words.filter(|word| !word.contains("://")).filter_map(path).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// One is the other, is inside it, or is the other without its first folders.
pub fn touch(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|path| format!("/{path}/"));
    one.contains(&other) || other.contains(&one)
}

fn path(word: &str) -> Option<String> {
    let is_code = word.matches('`').count() == 2;
    // What follows a colon is a line number, and a pattern stands for its folder.
    let word = word
        .trim_start_matches(['`', '*'])
        .split([':', '`', '*'])
        .next()?
        .trim_end_matches(['.', '!', '?'])
        .trim_start_matches("./");
    let is_suffix = |suffix: &str| {
        suffix.starts_with(char::is_lowercase) && suffix.chars().all(char::is_alphanumeric)
    };
    let looks_so = word.contains('/')
        || word.rsplit_once('.').is_some_and(|(_, it)| is_suffix(it))
        || WITHOUT_SUFFIX.contains(&word);
    let path = word.trim_matches('/');
    ((is_code || looks_so) && !path.is_empty() && !NO_PATHS.contains(&path)).then(|| path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_prose() {
        let text = "Leave ./src/lex.rs:12, `vendor`, docs/** and/or **.env** (e.g. the Makefile). See https://x.y/z, v1.2. Then stop.";
        assert_eq!(named_in(text), [".env", "Makefile", "docs", "src/lex.rs", "vendor"]);
    }

    #[test]
    fn whole_parts_touch() {
        assert!(touch("src/lex.rs", "lex.rs") && touch("src", "src/lex.rs"));
        assert!(!touch("src/lex.rs", "src/flex.rs") && !touch("src/lex", "src/lexer/mod.rs"));
    }
}
