//! What the user should know about a task that is starting, though it stops nothing.

use fleet_model::Spec;
use fleet_model::text::counted;

use super::plan::SpawnPlan;
use crate::config::CONFIG_FILE;
use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::worktree;
use crate::project;

/// These take a `git status`, so they are best asked for once the worker is under way.
pub fn spawn_warnings(cx: &Context, plan: &SpawnPlan) -> Result<Vec<String>> {
    let (spec, mut warnings) = (&plan.spec, Vec::from_iter(plan.route.warning.clone()));
    let here = cx.callers_checkout()?;
    if plan.from_callers_head && here.has_uncommitted_changes() {
        warnings.push("your uncommitted changes are not in the worker's worktree".into());
    }
    if let Some(reference) = &spec.base_ref
        && let behind @ 1.. = cx.repo()?.behind_upstream(reference)?
    {
        let branch = reference.trim_start_matches("refs/heads/");
        warnings.push(format!(
            "the base, {branch}, is {} behind its upstream",
            counted(behind, "commit")
        ));
    }
    let below_root =
        cx.caller.folder.strip_prefix(&here.top).ok().filter(|dir| !dir.as_os_str().is_empty());
    if let Some(dir) = below_root.filter(|_| !plan.is_folder_named && !here.is_bare) {
        warnings.push(format!(
                "the worker and its checks run at the repository's root, not in {0}; for that folder, add --dir {0}",
                dir.display()
            ));
    }
    warnings.extend(project_warnings(cx, spec)?);
    Ok(warnings)
}

/// Those that hold for each task with these terms, however it is started.
pub fn project_warnings(cx: &Context, spec: &Spec) -> Result<Vec<String>> {
    let (top, mut warnings) = (&cx.users_checkout()?.top, Vec::new());
    if spec.setup.is_empty() && top.join(".gitmodules").exists() {
        let setup = r#"setup = ["git submodule update --init --recursive"]"#;
        warnings.push(format!("submodules start empty; to fill them, run `fleet init`, or put this in {CONFIG_FILE}: {setup}"));
    }
    // An empty `setup` in the file is the user's word that none is needed.
    if spec.setup.is_empty() && cx.project()?.setup.is_none() {
        let folders = [top.clone()].into_iter().chain(spec.dir.iter().map(|dir| top.join(dir)));
        if let Some(file) =
            folders.into_iter().find_map(|folder| project::file_that_needs_setup(&folder, cx.env()))
        {
            warnings.push(format!("this project has a {file} but no `setup`, so a new worktree has none of its dependencies; `fleet init` proposes one"));
        }
    }
    let checks = spec.check_commands();
    if checks.iter().any(|check| check.contains('/')) {
        let relocation = worktree::relocation_to(
            cx,
            &worktree::worktrees_of(cx, &spec.repo).join(spec.name.as_str()),
        )?;
        warnings.extend(checks.iter().filter(|check| relocation.is_named_in(check)).map(|check| {
                format!("the check `{check}` names your checkout, so it may test that and not the task's commit; use a relative path")
            }));
    }
    Ok(warnings)
}
