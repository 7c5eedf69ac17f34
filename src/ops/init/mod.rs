//! Carries out `fleet init`: proposes a repository's settings files, and tries the settings out.
//!
//! The `project` module works out the settings from the repository's contents.

mod trial;

use std::fs;
use std::path::PathBuf;

pub use trial::{SettingsTrial, try_settings};

use crate::config::{CONFIG_FILE, INCLUDE_FILE};
use crate::error::{IoContext, Result};
use crate::ops::context::{Context, refuse_workers};
use crate::project::Proposal;
use crate::system::files;

/// The most bytes that are read of a settings file that exists already.
const LONGEST_EXISTING_FILE: usize = 1 << 20;

/// A file that `fleet init` would write.
pub struct ProposedFile {
    pub name: &'static str,
    pub path: PathBuf,
    pub text: String,
    /// The file's present text. It is `None` if there is no such file, and empty if it
    /// is unreadable.
    pub existing: Option<String>,
}

impl ProposedFile {
    /// Writes the file into the user's checkout, over any existing file.
    pub fn write(&self) -> Result<()> {
        fs::write(&self.path, &self.text).at("write", &self.path)
    }
}

/// Returns the settings that suit the user's checkout, and the files that would hold them.
/// Nothing is written.
pub fn propose(cx: &Context) -> Result<(Proposal, Vec<ProposedFile>)> {
    refuse_workers(&cx.caller, "change the repository's settings")?;
    let checkout = cx.users_checkout()?;
    let proposal = Proposal::for_checkout(&checkout.top, &checkout.ignored_files()?);
    let proposed_file = |name: &'static str, text: String| {
        let path = checkout.top.join(name);
        let existing = files::is_present(&path)
            .then(|| files::read_text(&path, LONGEST_EXISTING_FILE).unwrap_or_default());
        ProposedFile { name, path, text, existing }
    };
    let mut proposed = vec![proposed_file(CONFIG_FILE, proposal.config())];
    if let Some(text) = proposal.include_list() {
        proposed.push(proposed_file(INCLUDE_FILE, text));
    }
    Ok((proposal, proposed))
}
