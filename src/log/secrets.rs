//! Takes keys, tokens and passwords out of text that may be shared.

use std::sync::LazyLock;

use fleet_process::Environment;
use regex::Regex;

const MARK: &str = "[secret]";
/// A shorter value, such as `1` or `true`, is a setting, and would match all over the text.
const SHORTEST_SECRET: usize = 8;
/// A variable counts as a secret if its name has one of these in it.
const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH_HEADER"];

/// The password or token in a URL, a bearer token, and the keys of Anthropic, OpenAI and GitHub.
static SECRET_SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = r"(?x-u)
        (?<before> :// ) [[:graph:]--/]+ (?<after> @ )
        | (?<scheme> \b Bearer \x20 ) [\w.~+/=-]{8,}
        | \b (?: sk- | gh[pousr]_ | github_pat_ ) [\w-]{16,}";
    Regex::new(shapes).expect("the pattern is valid")
});

/// The secret values that are known by the names of their variables.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub const NONE: Self = Self(Vec::new());

    pub fn add(&mut self, env: &Environment) {
        for (name, value) in env.iter() {
            let name = name.to_string_lossy().to_uppercase();
            if value.len() >= SHORTEST_SECRET && SECRET_WORDS.iter().any(|word| name.contains(word))
            {
                fleet_model::add_new(&mut self.0, [value.to_string_lossy().into_owned()]);
            }
        }
        // If one secret holds another, replacing the shorter first would leave the rest of the longer.
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// Replaces each known secret, and whatever looks like one.
    pub fn redact(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MARK));
        SECRET_SHAPES.replace_all(&text, format!("${{before}}${{scheme}}{MARK}${{after}}")).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_by_their_variable_or_their_shape() {
        let mut secrets = Secrets::NONE;
        secrets.add(&Environment::from_iter([
            ("DB_PASSWORD", "opensesame"),
            ("my_api_key", "opensesame-and-more"),
            ("USE_TOKEN", "true"),
            ("EDITOR", "/usr/bin/vim"),
        ]));
        for (text, redacted) in [
            ("login opensesame-and-more, opensesame", "login [secret], [secret]"),
            ("fetch https://me:p@ss@example.com/a@b", "fetch https://[secret]@example.com/a@b"),
            ("Authorization: Bearer abc.def-123456", "Authorization: Bearer [secret]"),
            ("sk-ant-made-up-00000000000 ghp_0000000000000000", "[secret] [secret]"),
            (
                "true /usr/bin/vim task-with-a-rather-long-name",
                "true /usr/bin/vim task-with-a-rather-long-name",
            ),
        ] {
            assert_eq!(secrets.redact(text), redacted);
        }
    }
}
