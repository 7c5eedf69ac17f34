//! Reads the arguments that the user gave an agent after `--`.

use crate::error::{Code, Error, Result};

/// Divides `args` into the values of an option and all other arguments. The option may have several
/// `names`, and may be written as `--name value`, `--name=value` or `-nvalue`.
pub fn take_option(args: &[String], names: &[&str]) -> (Vec<String>, Vec<String>) {
    let (mut values, mut others) = (Vec::new(), Vec::new());
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if names.contains(&arg.as_str()) {
            values.push(args.next().cloned().unwrap_or_default());
        } else if let Some(value) = names.iter().find_map(|name| attached_value(arg, name)) {
            values.push(value.into());
        } else {
            others.push(arg.clone());
        }
    }
    (values, others)
}

/// The first of the options `names` that `args` has.
pub fn find_option<'a>(args: &[String], names: &[&'a str]) -> Option<&'a str> {
    let is_given =
        |name: &&str| args.iter().any(|arg| arg == name || attached_value(arg, name).is_some());
    names.iter().copied().find(is_given)
}

/// Fails if `args` has any of the options `names`, each of which would undo `--unattended`.
pub fn refuse_with_unattended(args: &[String], names: &[&str]) -> Result<()> {
    find_option(args, names).map_or(Ok(()), |name| Err(conflict_with_unattended(name)))
}

/// The error for a mode or an argument that an unattended task cannot have.
pub fn conflict_with_unattended(what: &str) -> Error {
    let problem =
        format!("an unattended task cannot have {what}, which could undo its sandbox or its rules");
    Error::new(Code::Usage, problem).hint("leave that out, or pass --attended")
}

fn attached_value<'a>(arg: &'a str, name: &str) -> Option<&'a str> {
    let rest = arg.strip_prefix(name)?;
    rest.strip_prefix('=').or((!name.starts_with("--")).then_some(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_however_it_is_spelled() {
        let args = ["-c", "a=1", "--config=b=2", "--configure", "-cd=4", "x"].map(String::from);
        let (values, others) = take_option(&args, &["-c", "--config"]);
        assert_eq!(values, ["a=1", "b=2", "d=4"]);
        assert_eq!(others, ["--configure", "x"]);
        assert_eq!(find_option(&args, &["--conf", "--config"]), Some("--config"));
    }
}
