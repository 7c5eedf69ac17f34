//! Counts the commits that a branch has and several others lack.

use std::collections::{HashMap, HashSet};

use fleet_model::CommitId;

use super::Repo;
use crate::error::Result;

impl Repo {
    /// For each of `heads`, how many commits of `tip` it lacks.
    ///
    /// `git rev-list --count` would take a process for each head, so this reads the history down to
    /// their common ancestor once.
    pub fn count_missing(&self, tip: &CommitId, heads: &[&CommitId]) -> Result<Vec<usize>> {
        if heads.is_empty() {
            return Ok(Vec::new());
        }
        let all = || heads.iter().copied().chain([tip]).map(|commit| &commit.0);
        let shared = self.git(&["merge-base", "--octopus"]).args(all()).commit()?;
        let list = self.git(&["rev-list", "--parents"]).args(all());
        let listed = list.args(shared.map(|commit| format!("^{commit}"))).text()?;
        // Each line is a commit, and then its parents.
        let parents: HashMap<_, _> =
            listed.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
        let history = |start: &CommitId| {
            let (mut seen, mut unvisited) = (HashSet::new(), vec![start.0.as_str()]);
            while let Some(id) = unvisited.pop() {
                if let Some((commit, parents)) = parents.get_key_value(id)
                    && seen.insert(*commit)
                {
                    unvisited.extend(parents.split(' '));
                }
            }
            seen
        };
        let in_tip = history(tip);
        Ok(heads.iter().map(|head| in_tip.difference(&history(head)).count()).collect())
    }
}
