//! Gives a worker files to read, such as a screenshot or a log.
//!
//! The copies are in the task's scratch folder, which every agent may read without asking, and which
//! is in no commit.

use std::fs;
use std::path::PathBuf;

use fleet_model::limits;

use crate::error::{Code, Error, IoContext, Result};
use crate::home::TaskDir;
use crate::system::files;

/// Fails unless each path is a readable file within the size limit.
pub fn ensure_attachable(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let problem = match fs::metadata(path) {
            Err(error) => error.to_string(),
            Ok(found) if !found.is_file() => "it is not a file".into(),
            Ok(found) if found.len() > limits::ATTACHMENT as u64 => {
                format!("it is larger than {} MiB", limits::ATTACHMENT >> 20)
            }
            Ok(_) => match fs::File::open(path) {
                Ok(_) => continue,
                Err(error) => error.to_string(),
            },
        };
        return Err(Error::new(
            Code::BadInput,
            format!("cannot attach {}: {problem}", path.display()),
        )
        .hint("name a file, such as a screenshot or a log"));
    }
    Ok(())
}

/// Copies the files for the task. A number is put before a name that is taken.
pub(super) fn attach(dir: &TaskDir, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let name =
            path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
        let numbered = (2..).map(|nth| format!("{nth}-{name}"));
        let mut copies =
            [name.clone()].into_iter().chain(numbered).map(|it| dir.attachments().join(it));
        let copy = copies.find(|copy| !copy.exists()).expect("the numbers do not end");
        files::make_parent(&copy)?;
        fs::copy(path, &copy).at("attach", path)?;
    }
    Ok(())
}

/// The task's copies, in order of name.
pub(super) fn attached(dir: &TaskDir) -> Vec<PathBuf> {
    let mut copies = files::children(&dir.attachments());
    copies.sort();
    copies
}
