//! Brings along the ignored files that `.worktreeinclude` names, such as `.env`.

use std::fs;
use std::io::Write;

use super::{Checkout, to_path};
use crate::error::{Context, Result};
use crate::system::files;

const LIST: &str = ".worktreeinclude";

impl Checkout<'_> {
    pub fn include_from(&self, source: &Checkout) -> Result<()> {
        let list = source.0.join(LIST);
        if !list.exists() {
            return Ok(());
        }
        let mut patterns = tempfile::NamedTempFile::new().cannot("create a temporary file")?;
        patterns.write_all(files::read_text(&list, 1 << 20)?.as_bytes()).at("copy", &list)?;
        let untracked = source.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
        // `./` keeps a leading colon from being read as pathspec magic.
        let named = untracked.args([patterns.path()]).records()?;
        let asked: Vec<u8> =
            named.iter().flat_map(|path| [b"./", &path[..], b"\0"]).flatten().copied().collect();
        // A file that is not ignored here would make the new tree dirty.
        let ignored = self.git(&["check-ignore", "-z", "--stdin"]).input(asked).records_if_any()?;
        for path in ignored.iter().map(|path| to_path(path)) {
            let (from, to) = (source.0.join(&path), self.0.join(&path));
            let kind = from.symlink_metadata().at("read", &from)?.file_type();
            // A folder in this list is another repository.
            if kind.is_dir() || to.symlink_metadata().is_ok() {
                continue;
            }
            fs::create_dir_all(to.parent().unwrap_or(self.0)).at("create", &to)?;
            let copied = match fs::read_link(&from) {
                Ok(target) => std::os::unix::fs::symlink(target, &to),
                Err(_) => fs::copy(&from, &to).map(drop),
            };
            copied.at("copy", &from)?;
        }
        Ok(())
    }
}
