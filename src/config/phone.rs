//! The `[phone]` table of `config.toml`. See docs/phone.md.
//!
//! On a public server the topic's name is its only password. So no error here quotes a value, and
//! no type implements `Debug`.

use serde::Deserialize;
use toml::Value;
use ureq::http::Uri;

/// ntfy's limit for the name of a topic.
const LONGEST_TOPIC: usize = 64;
const ANSWERS_SUFFIX: &str = "-answers";

/// How to reach the user when they are away.
#[derive(Default, Deserialize)]
#[serde(try_from = "Table")]
pub struct Phone {
    /// `None` if the phone is off.
    pub destination: Option<Destination>,
    /// Whether a task that needs the user is announced.
    pub needs_you: bool,
}

pub enum Destination {
    Ntfy {
        topic: Topic,
        /// A shell command that prints the access token.
        token_command: Option<String>,
    },
    /// A shell command that carries each message.
    Command(String),
}

/// The address of an ntfy topic.
#[derive(Clone)]
pub struct Topic {
    /// The server's URL, with no slash at its end.
    pub server: String,
    /// The server's host and port, which is all of the address that fleet ever shows.
    pub host: String,
    pub name: String,
}

impl Topic {
    fn parse(url: &str) -> Result<Self, &'static str> {
        const SHAPE: &str = "ntfy must be a topic's URL, such as https://ntfy.sh/TOPIC";
        let uri: Uri = url.parse().map_err(|_| SHAPE)?;
        let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), uri.authority())
        else {
            return Err(SHAPE);
        };
        if host.as_str().contains('@') || url.contains(['?', '#']) {
            return Err("ntfy may have no password, query or fragment; use the key `token`");
        }
        let (folder, name) = uri.path().trim_end_matches('/').rsplit_once('/').ok_or(SHAPE)?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.len() > LONGEST_TOPIC || !name.chars().all(is_allowed) {
            return Err("an ntfy topic's name is up to 64 letters, digits, - and _");
        }
        let server = format!("{scheme}://{host}{folder}");
        Ok(Self { server, host: host.to_string(), name: name.into() })
    }

    /// The name of the second topic, to which the buttons post.
    pub fn answers_name(&self) -> String {
        format!("{:.*}{ANSWERS_SUFFIX}", LONGEST_TOPIC - ANSWERS_SUFFIX.len(), self.name)
    }
}

/// The table as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct Table {
    ntfy: Option<String>,
    token: Option<Value>,
    command: Option<String>,
    needs_you: bool,
}

impl TryFrom<Table> for Phone {
    type Error = &'static str;

    fn try_from(Table { ntfy, token, command, needs_you }: Table) -> Result<Self, Self::Error> {
        let token_command = token.as_ref().map(token_command).transpose()?;
        let destination = match (ntfy, command) {
            (Some(_), Some(_)) => return Err("[phone] may have ntfy or command, but not both"),
            (Some(url), None) => {
                Some(Destination::Ntfy { topic: Topic::parse(&url)?, token_command })
            }
            (None, Some(_)) if token.is_some() => return Err("[phone] token is only for ntfy"),
            (None, Some(line)) if line.trim().is_empty() => return Err("[phone] command is empty"),
            (None, line) => line.map(Destination::Command),
        };
        Ok(Self { destination, needs_you })
    }
}

fn token_command(token: &Value) -> Result<String, &'static str> {
    let table = token.as_table().filter(|table| table.len() == 1);
    let line = table.and_then(|table| table.get("command")?.as_str());
    line.map(String::from)
        .ok_or(r#"[phone] token must be { command = "…" }, which prints the token"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_into_its_server_and_its_topic() {
        let topic = Topic::parse("https://example.com:8443/ntfy/my_topic/").unwrap();
        assert_eq!(
            [&topic.server, &topic.host, &topic.answers_name()],
            ["https://example.com:8443/ntfy", "example.com:8443", "my_topic-answers"]
        );
        let long = Topic::parse(&format!("http://h/{}", "x".repeat(64))).unwrap();
        assert_eq!(long.answers_name(), "x".repeat(56) + "-answers");
        for bad in
            ["t", "h/t", "ftp://h/t", "http://h", "http://h/", "http://h/a,b", "http://u@h/t"]
        {
            assert!(Topic::parse(bad).is_err(), "{bad}");
        }
    }
}
