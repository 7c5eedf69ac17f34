//! A set of environment variables, as a value that can be passed around.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

type Variables = BTreeMap<OsString, OsString>;

/// Environment variables by name. A clone shares them until either copy is changed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(Arc<Variables>);

impl Environment {
    /// The variables of the running program. Only its entry points should need this.
    #[expect(clippy::disallowed_methods, reason = "this is where the environment is read")]
    pub fn of_this_process() -> Self {
        std::env::vars_os().collect()
    }

    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// `None` if the variable is unset, or is not UTF-8.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.var(name)?.to_str()
    }

    /// `HOME`, or else the folder that the system's user database names.
    #[expect(clippy::disallowed_methods, reason = "the user database is the same for every caller")]
    pub fn home_dir(&self) -> Option<PathBuf> {
        let named = self.var("HOME").filter(|home| !home.is_empty());
        named.map(PathBuf::from).or_else(std::env::home_dir)
    }

    /// Replaces a leading `~` with the home folder, as a shell would.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        }
    }

    /// Looks a program up on this environment's `PATH`. An absolute path only has to be executable.
    pub fn find_program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        which::which_in(name, self.var("PATH"), "/").ok()
    }
}

impl Deref for Environment {
    type Target = Variables;

    fn deref(&self) -> &Variables {
        &self.0
    }
}

impl DerefMut for Environment {
    fn deref_mut(&mut self) -> &mut Variables {
        Arc::make_mut(&mut self.0)
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// Shows only the names, since a value may be a secret.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.keys()).finish()
    }
}

/// Serializes as a list of pairs, since a name need not be text and so cannot be a key in JSON.
impl Serialize for Environment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Environment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<(OsString, OsString)>::deserialize(deserializer).map(Self::from_iter)
    }
}
