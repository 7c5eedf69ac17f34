//! Reads the files of one commit from git, for the search for test files and secrets.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use fleet_model::{CommitId, limits};

use crate::error::Result;
use crate::git::{BlobId, Repo, TreeEntry};
use crate::test_files::Snapshot;

/// How many bytes of blobs one run of git is asked for, apart from the last blob.
const BATCH_BYTES: usize = 16 << 20;

pub(super) struct CommitFiles<'a> {
    repo: &'a Repo,
    pub commit: CommitId,
    entries: BTreeMap<PathBuf, TreeEntry>,
    /// The blobs that have been read. `None` is for one that is not text, or is too large.
    texts: RefCell<HashMap<BlobId, Option<String>>>,
}

impl<'a> CommitFiles<'a> {
    pub fn read(repo: &'a Repo, commit: &CommitId) -> Result<Self> {
        let entries = repo.tree_of(commit)?;
        Ok(Self { repo, commit: commit.clone(), entries, texts: RefCell::default() })
    }
}

impl Snapshot for CommitFiles<'_> {
    fn entries(&self) -> &BTreeMap<PathBuf, TreeEntry> {
        &self.entries
    }

    fn preload(&self, paths: &[&Path]) -> Result<()> {
        let mut texts = self.texts.borrow_mut();
        let entries = paths.iter().filter_map(|path| self.entries.get(*path));
        let unread =
            entries.filter(|entry| !entry.is_submodule() && !texts.contains_key(&entry.blob));
        let blobs: Vec<_> = unread.map(|entry| &entry.blob).collect();
        read_texts(self.repo, &blobs, |index, _, text| {
            texts.insert(blobs[index].clone(), text);
            Ok(())
        })
    }

    fn text(&self, path: &Path) -> Result<Option<String>> {
        self.preload(&[path])?;
        let texts = self.texts.borrow();
        Ok(self.entries.get(path).and_then(|entry| texts.get(&entry.blob)?.clone()))
    }
}

/// Calls `receive` with each blob's index, size and text. A blob has no text if it is binary, is
/// larger than [`limits::COMMITTED_FILE`], or has not been downloaded.
pub(super) fn read_texts(
    repo: &Repo,
    blobs: &[&BlobId],
    mut receive: impl FnMut(usize, usize, Option<String>) -> Result<()>,
) -> Result<()> {
    if blobs.is_empty() {
        return Ok(());
    }
    let known = repo.blob_sizes(blobs)?;
    let sizes: Vec<_> = known.iter().map(|size| size.unwrap_or(0)).collect();
    let (small, others): (Vec<_>, Vec<_>) = (0..blobs.len())
        .partition(|index| known[*index].is_some_and(|size| size <= limits::COMMITTED_FILE));
    for index in others {
        receive(index, sizes[index], None)?;
    }
    let mut unread = small.into_iter().peekable();
    while unread.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(index) = unread.next_if(|_| bytes < BATCH_BYTES) {
            batch.push(index);
            bytes += sizes[index];
        }
        let wanted: Vec<_> = batch.iter().map(|index| blobs[*index]).collect();
        for (index, contents) in batch.into_iter().zip(repo.read_blobs(&wanted)?) {
            let (text, ..) = encoding_rs::UTF_8.decode(&contents);
            receive(index, sizes[index], (!text.contains('\0')).then(|| text.into_owned()))?;
        }
    }
    Ok(())
}
