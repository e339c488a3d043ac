//! Whether a new run works in its project's checkout, or in a worktree.

use std::env;

use anyhow::{Context, Result, ensure};
use byleave_domain::prelude::*;
use byleave_proto::v1::{GetProjectRequest, ListRunsRequest, Project};

use super::Args;
use crate::commands::project;
use byleave_client::{Client, rpc};
use byleave_output::{complain, record, text};
use byleave_runner::{set_up, terminal};
use byleave_state::Settings;

pub async fn wants_worktree(client: &Client, args: &Args, settings: &Settings) -> Result<bool> {
    let found = checkout(client, args).await;
    if !args.worktree {
        // Starting the run says what is wrong with its place, and an agent's token can list nothing.
        let Ok(Some((_, dir))) = &found else { return Ok(false) };
        let Ok(Some(other)) = at_work_in(client, dir).await else { return Ok(false) };
        let busy = text::line(&format!("\"{other}\" is already at work in {dir}"));
        if !terminal::is_attended() || args.headless || args.format.json {
            complain(&format!("{busy}; --worktree would keep the two apart"));
            return Ok(false);
        }
        if !terminal::agrees(&format!("{busy}. Give this run a worktree of its own?"), true).await?
        {
            return Ok(false);
        }
    }
    let (project, dir) =
        found?.context("--worktree needs a project; run it in a git repository")?;
    ensure!(
        byleave_worktree::place_in_repository(dir.as_ref())?.is_some(),
        "a worktree needs a git repository with a commit, and {dir} is in none"
    );
    let own = settings.of_project(&project.id, &project.name);
    // A runner in the background has no terminal at which to say these.
    if args.detach && byleave_worktree::has_uncommitted_changes(dir.as_ref()) {
        complain(&format!("the worktree starts without what is not committed in {dir}"));
    }
    if args.detach && own.is_none_or(|own| own.setup.trim().is_empty()) {
        set_up::suggestion(dir.as_ref(), &project.id).iter().for_each(|line| complain(line));
    }
    Ok(true)
}

/// The project that the run would start in, and its checkout. `--worktree` registers a repository.
async fn checkout(client: &Client, args: &Args) -> Result<Option<(Project, String)>> {
    if let Some(project) = args.project.clone() {
        let found = client.call(rpc!(registry.get_project), GetProjectRequest { project }).await?;
        let (project, machine) = (found.project.unwrap_or_default(), client.home().machine_id()?);
        let own = project.checkouts.iter().find(|checkout| checkout.machine == machine);
        let dir = own.map(|checkout| checkout.path.clone());
        return Ok(dir.map(|dir| (project, dir)));
    }
    let here = client.locate(&env::current_dir()?.to_string_lossy()).await?;
    Ok(match here.project {
        Some(project) => Some((project, here.checkout_path)),
        None if args.worktree && !here.repository.is_empty() => {
            let registered =
                project::register(client, here.repository.clone(), String::new()).await?;
            registered.project.map(|project| (project, here.repository))
        }
        None => None,
    })
}

/// The title of a run that has not ended and works in `dir`, if a worktree could be made of that.
async fn at_work_in(client: &Client, dir: &str) -> Result<Option<String>> {
    let machine = client.home().machine_id()?;
    let live = ListRunsRequest { live: true, ..Default::default() };
    let runs = client.list(rpc!(session.list_runs), live).await?;
    let other = runs
        .iter()
        .find(|run| run.dir == dir && run.move_to.is_empty() && run.machine_id() == machine);
    let Some(other) = other else { return Ok(None) };
    Ok(byleave_worktree::place_in_repository(dir.as_ref())?.map(|_| record::short(other.label())))
}
