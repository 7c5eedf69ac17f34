//! Finds likely secrets and very large files in a task's commits.
//!
//! Every commit counts, and not only the last, because a merge or a push takes the history along.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use fleet_model::text::some_of;
use fleet_model::{Doubt, DoubtKind, limits, secrets};

use super::commit_files::{CommitFiles, read_texts};
use crate::error::Result;
use crate::git::{Range, Repo};
use crate::test_files::Snapshot;

pub(super) fn doubts(repo: &Repo, base: &CommitFiles, head: &CommitFiles) -> Result<Vec<Doubt>> {
    let mut written =
        repo.files_written_in(Range { excluded: &base.commit, head: &head.commit })?;
    let changed =
        head.entries().iter().filter(|(path, now)| base.entries().get(*path) != Some(now));
    written.extend(changed.map(|(path, entry)| (path.clone(), entry.clone())));
    // Contents that the base has too, even under another name, are nothing new.
    let known: HashSet<_> = base.entries().values().map(|entry| &entry.blob).collect();
    let mut seen = HashSet::new();
    written.retain(|(path, entry)| {
        !entry.is_submodule()
            && !known.contains(&entry.blob)
            && seen.insert((path.clone(), entry.blob.clone()))
    });

    let (mut with_secret, mut large) = (BTreeMap::new(), BTreeMap::new());
    let blobs: Vec<_> = written.iter().map(|(_, entry)| &entry.blob).collect();
    read_texts(repo, &blobs, |index, size, text| {
        let path = &written[index].0;
        let before = base.entries().get(path).filter(|entry| !entry.is_submodule());
        if before.is_none() && size > 0 && secrets::is_named_as_secret(path) {
            with_secret.insert(path.clone(), "by its name".to_owned());
        }
        for (what, value) in secrets::secrets_in(text.as_deref().unwrap_or_default()) {
            if !base.text(path)?.is_some_and(|old| old.contains(value)) {
                with_secret.insert(path.clone(), what.into());
            }
        }
        if size > limits::COMMITTED_FILE {
            let earlier = repo.blob_sizes(&Vec::from_iter(before.map(|entry| &entry.blob)))?;
            let earlier = earlier.into_iter().flatten().next().unwrap_or(0);
            if size.saturating_sub(earlier) > limits::COMMITTED_FILE {
                large.insert(path.clone(), format!("{} MiB", size >> 20));
            }
        }
        Ok(())
    })?;
    let found = [
        doubt_of(DoubtKind::Secret, "a likely secret", &with_secret, head),
        doubt_of(DoubtKind::LargeFile, "a very large file", &large, head),
    ];
    Ok(found.into_iter().flatten().collect())
}

/// The doubt about these files, each of which has a remark. `None` if there are no files.
fn doubt_of(
    kind: DoubtKind,
    what: &str,
    remarks: &BTreeMap<PathBuf, String>,
    head: &CommitFiles,
) -> Option<Doubt> {
    let describe = |(path, remark): (&PathBuf, &String)| {
        let history = if head.entries().contains_key(path) { "" } else { ", in its history" };
        format!("{} ({remark}{history})", path.display())
    };
    let listed: Vec<_> = remarks.iter().map(describe).collect();
    let files: Vec<_> = remarks.keys().collect();
    let detail = format!("it committed {what}: {}", some_of(&listed));
    (!files.is_empty()).then(|| Doubt::new(kind, &files, &detail))
}
