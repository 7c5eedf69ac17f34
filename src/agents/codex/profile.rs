//! Codex's permission profiles, which say path by path and host by host what a command may use.
//!
//! Codex ignores the user's profile when it is given `--sandbox`. So where the user has a profile,
//! fleet passes one of its own that is made from theirs.

use std::path::Path;

use toml::{Table, Value};

use super::layers::{Layers, first, lookup};

pub const WORKSPACE: &str = ":workspace";
pub const READ_ONLY: &str = ":read-only";
pub const FULL_ACCESS: &str = ":danger-full-access";

/// The key of the entries that are relative to the folder that Codex runs in.
const IN_WORKSPACE: &str = ":workspace_roots";

/// The name under which fleet passes its profile.
const NAME: &str = "fleet-worker";

/// A profile with all that it inherits. The table has the form of `[permissions.NAME]`, and its
/// `extends` names a profile that no configuration file defines.
#[derive(Default)]
pub struct Profile(Table);

/// What a command may do with a path.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    Deny,
}

impl Profile {
    /// One of Codex's built-in profiles.
    pub fn built_in(name: &str) -> Self {
        Self(Table::from_iter([("extends".into(), name.into())]))
    }

    /// The profile that the user or the repository has selected. `None` if that is a built-in one,
    /// or if there is none. A repository's profile opens nothing outside the workspace, and keeps
    /// the denials of the user's.
    pub fn selected(layers: &Layers) -> Option<Self> {
        let named_in = |tables| {
            let name = first(tables, "default_permissions")?.as_str()?;
            (!name.starts_with(':')).then(|| Self::resolve(name, layers))
        };
        let users = named_in(&layers.users);
        let Some(mut repositorys) = named_in(&layers.repositorys) else { return users };
        repositorys.confine();
        if let Some(Self(mut denials)) = users {
            retain_values(&mut denials, &is_denial);
            merge(&mut repositorys.0, denials);
        }
        Some(repositorys)
    }

    /// Merges the definitions of the profile `name` and of its ancestors, from all layers.
    pub fn resolve(name: &str, layers: &Layers) -> Self {
        let (mut merged, mut seen) = (Table::new(), Vec::new());
        let mut next = Some(name.to_owned());
        while let Some(name) = next.take_if(|name| !seen.contains(name)) {
            let path = ["permissions", name.as_str()];
            let definitions: Vec<_> = layers.each(&path).filter_map(Value::as_table).collect();
            if definitions.is_empty() {
                merged.insert("extends".into(), name.into());
                return Self(merged);
            }
            next = definitions
                .iter()
                .find_map(|table| table.get("extends")?.as_str())
                .map(String::from);
            for definition in definitions {
                let mut inherited = definition.clone();
                merge(&mut inherited, merged);
                merged = inherited;
            }
            seen.push(name);
        }
        // The definitions form a cycle if `next` is left, and Codex then refuses to start.
        if next.is_none() {
            merged.remove("extends");
        }
        Self(merged)
    }

    /// Whether a command may write anywhere but in the temporary folders.
    pub fn can_write(&self) -> bool {
        let mut writes =
            self.0.get("filesystem").and_then(Value::as_table).cloned().unwrap_or_default();
        writes.retain(|key, _| key != ":tmpdir" && key != ":slash_tmp");
        retain_values(&mut writes, &|value| value.as_str() == Some("write"));
        let is_workspace_overridden = lookup(&self.0, &["filesystem", IN_WORKSPACE, "."]).is_some();
        !writes.is_empty() || (self.extends(WORKSPACE) && !is_workspace_overridden)
    }

    /// Takes away the network, and every write outside the workspace. Denials stay.
    pub fn confine(&mut self) {
        self.0.remove("workspace_roots");
        if let Some(Value::Table(mut network)) = self.0.remove("network") {
            retain_values(&mut network, &is_denial);
            self.0.insert("network".into(), network.into());
        }
        for (_, entry) in
            self.table("filesystem").iter_mut().filter(|(key, _)| *key != IN_WORKSPACE)
        {
            write_to_read(entry);
        }
        if self.extends(WORKSPACE) {
            for temporary in [":slash_tmp", ":tmpdir"] {
                self.table("filesystem").entry(temporary).or_insert("read".into());
            }
        }
    }

    /// Takes away the network and every write.
    pub fn make_read_only(&mut self) {
        if self.extends(WORKSPACE) {
            self.0.insert("extends".into(), READ_ONLY.into());
        }
        self.confine();
        self.table("filesystem").iter_mut().for_each(|(_, entry)| write_to_read(entry));
    }

    /// Lets commands write in the workspace.
    pub fn open_workspace(&mut self) {
        let opened = toml::toml! { [filesystem.":workspace_roots"] "." = "write" };
        merge(&mut self.0, opened);
    }

    /// Sets the access to `path`, unless the profile denies that very path.
    pub fn set(&mut self, path: &Path, access: Access) {
        let entry = self.table("filesystem").entry(path.to_string_lossy()).or_insert("".into());
        if !is_denial(entry) {
            *entry = <&str>::from(access).into();
        }
    }

    /// Lets commands serve and connect on loopback, and reach those of `hosts` that are not denied.
    /// Codex enforces the list only while its network proxy is on.
    pub fn open_network(&mut self, hosts: impl Iterator<Item = String>) {
        let mut network = toml::toml! {
            enabled = true
            allow_local_binding = true
        };
        network.insert(
            "domains".into(),
            hosts.map(|host| (host, "allow".into())).collect::<Table>().into(),
        );
        merge(&mut network, std::mem::take(self.table("network")));
        *self.table("network") = network;
    }

    /// The values for `-c` that select this profile.
    pub fn into_settings(self) -> Vec<String> {
        vec![
            format!("default_permissions={}", Value::from(NAME)),
            format!("permissions.{NAME}={}", Value::Table(self.0)),
        ]
    }

    fn extends(&self, name: &str) -> bool {
        self.0.get("extends").and_then(Value::as_str) == Some(name)
    }

    /// The table at `key`, which is added if the profile has none.
    fn table(&mut self, key: &str) -> &mut Table {
        let entry = self.0.entry(key).or_insert(Table::new().into());
        if !entry.is_table() {
            *entry = Table::new().into();
        }
        entry.as_table_mut().expect("the entry has just been made a table")
    }
}

/// Older releases of Codex spell `deny` as `none`.
fn is_denial(value: &Value) -> bool {
    matches!(value.as_str(), Some("deny" | "none"))
}

fn write_to_read(entry: &mut Value) {
    match entry {
        Value::Table(entries) => entries.iter_mut().for_each(|(_, entry)| write_to_read(entry)),
        Value::String(access) if access == "write" => *access = "read".into(),
        _ => {}
    }
}

/// Keeps the values, at any depth, for which `keep` holds, and the tables that lead to them.
fn retain_values(table: &mut Table, keep: &dyn Fn(&Value) -> bool) {
    table.retain(|_, value| match value {
        Value::Table(inner) => {
            retain_values(inner, keep);
            !inner.is_empty()
        }
        value => keep(value),
    });
}

/// Merges tables key by key. For any other value, `over` wins.
fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USERS: &str = r#"
        default_permissions = "mine"
        [permissions.base]
        extends = ":workspace"
        filesystem = { "/keys" = "deny", "/cache" = "write", ":workspace_roots" = { "gen" = "read" } }
        [permissions.mine]
        extends = "base"
        network = { enabled = true, domains = { "*" = "allow", "bad.example" = "deny" } }
    "#;

    fn selected(repositorys: &str) -> Profile {
        let parse = |text: &str| vec![text.parse().unwrap()];
        Profile::selected(&Layers { users: parse(USERS), repositorys: parse(repositorys) }).unwrap()
    }

    #[test]
    fn a_confined_profile_keeps_each_denial_and_opens_only_what_fleet_names() {
        let mut profile = selected("");
        profile.confine();
        profile.set(Path::new("/keys"), Access::Write);
        profile.open_network(["bad.example", "good.example"].map(String::from).into_iter());
        let expected = toml::toml! {
            extends = ":workspace"
            [filesystem]
            "/keys" = "deny"
            "/cache" = "read"
            ":slash_tmp" = "read"
            ":tmpdir" = "read"
            ":workspace_roots" = { "gen" = "read" }
            [network]
            enabled = true
            allow_local_binding = true
            domains = { "bad.example" = "deny", "good.example" = "allow" }
        };
        assert_eq!(profile.0, expected);
        assert!(profile.can_write());
        profile.make_read_only();
        assert!(!profile.can_write());
    }

    #[test]
    fn a_repository_cannot_open_what_the_user_has_closed() {
        let profile = selected(
            r#"default_permissions = "open"
            permissions.open = { filesystem = { "/" = "write", "/keys" = "read" }, network.enabled = true }"#,
        );
        let expected = toml::toml! {
            filesystem = { "/" = "read", "/keys" = "deny" }
            network.domains = { "bad.example" = "deny" }
        };
        assert_eq!(profile.0, expected);
    }
}
