//! Recognises a likely secret in a file that a task has committed.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Each kind of secret that has a known form, with the pattern for that form.
const FORMS: [(&str, &str); 9] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+[A-Za-z0-9+/]{40,}"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z2-7]{16}\b"),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60,})"),
    ("a GitLab token", r"\bglpat-[\w-]{20,}"),
    ("a model provider's key", r"\bsk-(?:(?:ant|proj|svcacct|or)-[\w-]{32,}|[A-Za-z0-9]{48}\b)"),
    ("a Google API key", r"\bAIza[\w-]{35}"),
    ("a Slack token", r"\bxox[abprs]-\d{6,}-[\w-]{20,}"),
    ("a Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{20,}"),
    ("a package registry's token", r"\b(?:npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,})"),
];

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let compile = |pattern| Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern");
    FORMS.iter().map(|(name, pattern)| (*name, compile(pattern))).collect()
});

static SECRET_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:\.env(?:\..+)?|id_(?:rsa|dsa|ecdsa|ed25519)|\.netrc|\.pypirc|\.pgpass|\.git-credentials|.+\.(?:p12|pfx))$";
    Regex::new(pattern).expect("a valid pattern")
});

/// The words that mark a file or a value as a sample.
const SAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "default", ".dist", "xxxxxx"];

/// Each likely secret in the text: what it seems to be, and its value.
pub fn secrets_in(text: &str) -> impl Iterator<Item = (&'static str, &str)> {
    let found = PATTERNS.iter().flat_map(move |(name, pattern)| {
        pattern.find_iter(text).map(move |value| (*name, value.as_str()))
    });
    found.filter(|(_, value)| !is_sample(value))
}

/// Whether files of this name usually hold secrets, as `.env` does.
pub fn is_named_as_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    SECRET_FILE.is_match(&name) && !is_sample(&name)
}

fn is_sample(text: &str) -> bool {
    let text = text.to_lowercase();
    SAMPLE_WORDS.iter().any(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_by_its_form_and_a_sample_is_not() {
        let found = |text: &str| secrets_in(text).map(|(name, _)| name).collect::<Vec<_>>();
        let body = "q7Zk".repeat(12);
        let header = format!("-----BEGIN OPENSSH {} KEY-----", "PRIVATE");
        assert_eq!(found(&format!("{header}\r\n{body}")), ["a private key"]);
        assert_eq!(found(&format!(r#"{{"key": "{header}\n{body}"}}"#)), ["a private key"]);
        assert_eq!(found(&format!("token = 'ghp_{body}'")), ["a GitHub token"]);
        assert_eq!(found(&format!("KEY=sk-ant-api03-{body}")), ["a model provider's key"]);
        for harmless in [
            format!("if text.starts_with(\"{header}\") {{"),
            format!("AKIA{}EXAMPLE", "IOSFODNN7"),
            format!("ghp_{}", "x".repeat(36)),
            format!("a-task-ant-{body}"),
        ] {
            assert!(found(&harmless).is_empty(), "{harmless}");
        }
    }

    #[test]
    fn a_file_of_secrets_is_known_by_its_name() {
        for name in [".env", "api/.env.production", "deploy/id_ed25519", "client.p12"] {
            assert!(is_named_as_secret(Path::new(name)), "{name}");
        }
        for name in [".env.example", ".envrc", "id_rsa.pub", "env.py", ".env/lib.py"] {
            assert!(!is_named_as_secret(Path::new(name)), "{name}");
        }
    }
}
