//! Makes up a name for a task that was given none.

use fleet_model::{Branch, TaskName};

use crate::error::Result;
use crate::ops::context::Context;

/// A name from the brief's first words, which no task and none of fleet's branches has.
pub fn free_name(cx: &Context, text: &str) -> Result<String> {
    let repo = cx.repo()?;
    let name = TaskName::from_text(text);
    let is_live = |name: &str| {
        Result::Ok(cx.ledger.find(&repo.git_dir, name)?.is_some_and(|it| it.retirement().is_none()))
    };
    let mut nth = 1;
    loop {
        let stem = name.stem(nth);
        let has_branch = repo.resolve(&Branch(format!("fleet/{stem}")).reference())?.is_some();
        // The name may also be that of a set of attempts.
        if !has_branch && !is_live(&stem)? && !is_live(&format!("{stem}-1"))? {
            return Ok(stem);
        }
        nth += 1;
    }
}
