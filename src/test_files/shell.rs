//! Lists the commands in a shell script, without running it.
//!
//! This reads only as much syntax as it takes to see which files a script runs. A part of a word
//! that cannot be known, such as an unset variable, becomes the wildcard `*`.

use std::collections::HashMap;
use std::iter::Peekable;
use std::mem;
use std::str::Chars;

/// How deeply command substitutions are followed.
const MAX_NESTING: usize = 16;

/// The longest value that a variable keeps, in bytes. A value could otherwise double on each line.
const MAX_VALUE: usize = 4096;

/// The programs that pass their input on, so that a pipe into them does not test the output.
const PASSING_ON: [&str; 4] = ["tee", "tail", "cat", "ts"];

/// One simple command.
#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// The program and its arguments, after any assignments.
    pub words: Vec<String>,
    /// The files that are redirected to its input.
    pub inputs: Vec<String>,
    /// Whether the script reads what the command prints. Such a command is probably the code under
    /// test, since a test reports through its exit code.
    pub is_output_read: bool,
}

/// The script's commands, including those in substitutions, in the order in which they would run.
pub fn commands(script: &str) -> Vec<Command> {
    let mut parser =
        Parser { chars: script.chars().peekable(), variables: HashMap::new(), found: Vec::new() };
    parser.read_list(None, 0);
    parser.found
}

struct Parser<'a> {
    chars: Peekable<Chars<'a>>,
    variables: HashMap<String, String>,
    found: Vec<Command>,
}

impl Parser<'_> {
    /// Reads commands up to the character `end`, which closes a substitution.
    fn read_list(&mut self, end: Option<char>, nesting: usize) {
        let mut command = Command::default();
        let mut pipe_source = None;
        let mut here_document = None;
        let mut subshells = 0_usize;
        loop {
            let next = self.chars.next_if(|c| " \t\r\n;&|()<>#".contains(*c) || Some(*c) == end);
            let is_over = match next {
                Some(c) => Some(c) == end && subshells == 0,
                None => self.chars.peek().is_none(),
            };
            match next {
                _ if is_over => {}
                None => {
                    let word = self.read_word(end, nesting);
                    self.add_word(&mut command, word);
                    continue;
                }
                Some(' ' | '\t' | '\r') => continue,
                Some('#') => {
                    self.take_while(|c| c != '\n');
                    continue;
                }
                Some(first @ ('<' | '>')) => {
                    let operator = format!("{first}{}", self.take_while(|c| "<>&-".contains(c)));
                    self.take_while(|c| c == ' ');
                    let target = self.read_word(end, nesting).text;
                    match operator.as_str() {
                        "<" => command.inputs.push(target),
                        "<<" | "<<-" => here_document = Some(target),
                        ">" => command.is_output_read |= is_kept_for_reading(&target),
                        _ => {}
                    }
                    continue;
                }
                Some('(') => subshells += 1,
                Some(')') => subshells = subshells.saturating_sub(1),
                Some(_) => {}
            }
            command.is_output_read |= end.is_some();
            let is_pipe = next == Some('|') && self.chars.next_if_eq(&'|').is_none();
            let index = self.finish(mem::take(&mut command), pipe_source);
            pipe_source = index.filter(|_| is_pipe);
            if is_over {
                return;
            }
            if let Some(delimiter) = here_document.take_if(|_| next == Some('\n')) {
                while self.take_while(|c| c != '\n').trim() != delimiter
                    && self.chars.next().is_some()
                {}
            }
        }
    }

    /// Keeps a command, and returns its index. `pipe_source` is the command that feeds it.
    fn finish(&mut self, command: Command, pipe_source: Option<usize>) -> Option<usize> {
        let program = command.words.first()?;
        if let Some(source) = pipe_source {
            self.found[source].is_output_read |= !PASSING_ON.contains(&program.as_str());
        }
        if let [first, name, _in, values @ ..] = &command.words[..]
            && first == "for"
        {
            self.assign(name, &values.join(" "));
        }
        self.found.push(command);
        Some(self.found.len() - 1)
    }

    fn add_word(&mut self, command: &mut Command, word: Word) {
        let may_assign =
            command.words.iter().all(|it| ["export", "local", "readonly"].contains(&&**it));
        match word.text.split_once('=') {
            Some((name, value)) if may_assign && name.chars().all(is_name_character) => {
                self.assign(name, value)
            }
            _ if word.is_split => {
                command.words.extend(word.text.split_whitespace().map(String::from))
            }
            _ => command.words.push(word.text),
        }
    }

    fn assign(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value[..value.floor_char_boundary(MAX_VALUE)].into());
    }

    fn read_word(&mut self, end: Option<char>, nesting: usize) -> Word {
        let mut word = Word { text: String::new(), is_split: true };
        let mut is_quoted = false;
        while let Some(c) =
            self.chars.next_if(|c| is_quoted || !(" \t\r\n;&|()<>".contains(*c) || Some(*c) == end))
        {
            match c {
                '"' if is_quoted => is_quoted = false,
                '"' => (is_quoted, word.is_split) = (true, false),
                '\'' if !is_quoted => {
                    word.text += &self.take_while(|c| c != '\'');
                    word.is_split = false;
                    self.chars.next();
                }
                '\\' => word.text.extend(self.chars.next().filter(|c| !"\r\n".contains(*c))),
                '`' => word.text += self.read_substitution('`', nesting),
                '$' if self.chars.next_if_eq(&'(').is_some() => {
                    word.text += self.read_substitution(')', nesting)
                }
                '$' => {
                    let value = self.read_variable();
                    // A loop's variable holds all of the loop's words at once.
                    word.is_split |= word.text.is_empty() && value.contains(' ');
                    word.text += &value;
                }
                c => word.text.push(c),
            }
        }
        word
    }

    fn read_substitution(&mut self, end: char, nesting: usize) -> &'static str {
        if nesting < MAX_NESTING {
            self.read_list(Some(end), nesting + 1);
        }
        "*"
    }

    /// Reads what follows a `$`, and returns the variable's value or else its default.
    fn read_variable(&mut self) -> String {
        let has_braces = self.chars.next_if_eq(&'{').is_some();
        let name = self.take_while(is_name_character);
        let mut default = None;
        if has_braces {
            let rest = self.take_while(|c| c != '}');
            default = rest.strip_prefix(":-").or(rest.strip_prefix(":=")).map(String::from);
            self.chars.next();
        }
        self.variables.get(&name).cloned().or(default).unwrap_or("*".into())
    }

    fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.chars.next_if(|c| accepts(*c))).collect()
    }
}

/// A word with its quotes removed and its variables replaced.
struct Word {
    text: String,
    /// Whether the spaces in `text` separate words.
    is_split: bool,
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether output that goes to this file may be compared later, unlike a log.
fn is_kept_for_reading(target: &str) -> bool {
    !target.starts_with("/dev/") && !target.contains("log")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each command on a line, with `<` before its inputs and `=>` if its output is read.
    fn listed(script: &str) -> String {
        let line = |command: &Command| {
            let inputs = command.inputs.iter().map(|input| format!("<{input}"));
            let mark = command.is_output_read.then(|| "=>".into());
            command.words.iter().cloned().chain(inputs).chain(mark).collect::<Vec<_>>().join(",")
        };
        commands(script).iter().map(line).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn commands_are_found_through_quotes_variables_and_substitutions() {
        for (script, expected) in [
            ("a b && c 'd e' || f # g", "a,b\nc,d e\nf"),
            ("X=1 a \\\n b; (c)", "a,b\nc"),
            ("d=ci; sh \"$d/run.sh\" ${U:-x} $V", "sh,ci/run.sh,x,*"),
            ("[ \"$(sh greet)\" = `b` ]", "sh,greet,=>\nb,=>\n[,*,=,*,]"),
            (". \"$(dirname \"$0\")/lib.sh\"", "dirname,*,=>\n.,*/lib.sh"),
            ("a | grep x; b | tee out; c >out; d >/dev/null", "a,=>\ngrep,x\nb\ntee,out\nc,=>\nd"),
            ("for t in a b; do sh \"$t\" <in; done", "for,t,in,a,b\ndo,sh,a,b,<in\ndone"),
            ("cat <<EOF\nit's\nEOF\nb", "cat\nb"),
        ] {
            assert_eq!(listed(script), expected, "{script}");
        }
    }

    #[test]
    fn a_script_that_is_broken_or_grows_without_bound_is_still_read() {
        let doubling = format!("a=x\n{}b", "a=$a$a\n".repeat(100));
        assert_eq!(listed(&doubling), "b");
        for broken in ["a '", "a \"$(", "`", "${", "a <", "a <<X\nb", &"$(".repeat(100_000)] {
            assert!(listed(&format!("first\n{broken}")).starts_with("first"));
        }
    }
}
