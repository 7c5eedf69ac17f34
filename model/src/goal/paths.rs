//! Finds the file paths in a message and compares them, by their spelling alone.

const FILES_WITHOUT_EXTENSION: [&str; 5] =
    ["Makefile", "Dockerfile", "README", "LICENSE", "CHANGELOG"];

/// Ordinary words that look like paths.
const NOT_PATHS: [&str; 4] = ["e.g", "i.e", "and/or", "n/a"];

/// The words of `text` that look like paths, sorted and without duplicates.
pub fn named_in(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || ",;()[]{}<>\"'“”‘’".contains(c));
    let mut paths: Vec<_> =
        words.filter(|word| !word.contains("://")).filter_map(path_in).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Whether two paths may refer to the same files, because the components of either appear within
/// the other. So `src/lex.rs` touches both `src` and `lex.rs`.
pub fn overlap(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|path| format!("/{path}/"));
    one.contains(&other) || other.contains(&one)
}

fn path_in(word: &str) -> Option<String> {
    let is_code = word.matches('`').count() == 2;
    // Drops a line number, as in `lex.rs:12`, and reduces a glob such as `docs/**` to its folder.
    let word = word
        .trim_start_matches(['`', '*'])
        .split([':', '`', '*'])
        .next()?
        .trim_end_matches(['.', '!', '?'])
        .trim_start_matches("./");
    let is_extension = |text: &str| {
        text.starts_with(char::is_lowercase) && text.chars().all(char::is_alphanumeric)
    };
    let looks_like_path = word.contains('/')
        || word.rsplit_once('.').is_some_and(|(_, it)| is_extension(it))
        || FILES_WITHOUT_EXTENSION.contains(&word);
    let path = word.trim_matches('/');
    ((is_code || looks_like_path) && !path.is_empty() && !NOT_PATHS.contains(&path))
        .then(|| path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_prose() {
        let text = "Leave ./src/lex.rs:12, `vendor`, docs/** and/or **.env** (e.g. the Makefile). See https://x.y/z, v1.2. Then stop.";
        assert_eq!(named_in(text), [".env", "Makefile", "docs", "src/lex.rs", "vendor"]);
    }

    #[test]
    fn paths_overlap_only_in_whole_components() {
        assert!(overlap("src/lex.rs", "lex.rs") && overlap("src", "src/lex.rs"));
        assert!(!overlap("src/lex.rs", "src/flex.rs") && !overlap("src/lex", "src/lexer/mod.rs"));
    }
}
