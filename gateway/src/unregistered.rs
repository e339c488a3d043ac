//! A run in a git repository that is no project yet. It gets one when an approval is remembered for
//! the project, or when the repository is registered in any other way.

use std::path::Path;

use byleave_disk::git;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, CanAct, Error, Result, error};
use byleave_proto::v1::{event::Body, *};

use crate::{events::event, peers::Peers, settings::Settings};

/// The checkout that registering the run's repository would record, if the run works in one that
/// can be a project.
pub fn checkout(run: &Run) -> Option<&str> {
    let mut known = run.worktree_facts.iter().flat_map(|facts| &facts.repositories);
    let found = known.find(|found| found.path == run.repository)?;
    let machine = run.machine.as_ref()?;
    let can_be_project = |path: &str| {
        git::may_be_project(path, &machine.home)
            && (machine.state_dir.is_empty() || !Path::new(path).starts_with(&machine.state_dir))
    };
    let is_there = run.bound_project_id.is_empty() && run.dir == run.repository;
    (is_there && can_be_project(&found.root) && can_be_project(&found.main)).then_some(&found.main)
}

/// The same, if remembering may register it.
pub fn offered<'a>(run: &'a Run, settings: &Settings) -> Option<&'a str> {
    let home = run.machine.as_ref().map_or("", |machine| &machine.home);
    checkout(run).filter(|path| settings.is_in_project_roots(path, home))
}

/// The event that binds `run` where it is, if its repository has become a project.
pub async fn follow(peers: &Peers, run: &Run) -> Result<Option<Event>> {
    let by = Actor::unnamed(ActorKind::System);
    Ok(bind(locate(peers, run).await?, Some(by))
        .map(|bind| event(format!("bind:registered:{}", bind.project_id), "", Body::Bind(bind))))
}

/// Registers the repository of the run behind an ask. Returns its project and the event that binds
/// the run, if that is still to do, or else `None` if the run cannot have that project.
pub async fn register(peers: &Peers, gate: &Gate) -> Result<Option<(String, Option<Event>)>> {
    match try_to_register(peers, gate).await {
        Err(Error::Upstream(status)) if !is_outage(&status) => {
            tracing::warn!(error = status.message(), "a repository could not be registered");
            Ok(None)
        }
        registered => registered,
    }
}

fn is_outage(status: &tonic::Status) -> bool {
    error::is_transient(status) || status.code() == tonic::Code::Unauthenticated
}

async fn try_to_register(peers: &Peers, gate: &Gate) -> Result<Option<(String, Option<Event>)>> {
    let run = peers.run::<CanAct>(&Caller::system(), &gate.run_id().try_into()?).await?;
    let mut found = locate(peers, &run).await?;
    if !run.bound_project_id.is_empty() {
        // By an earlier try, another answer, or a person who chose another project.
        let own = found.project.filter(|project| project.id == run.bound_project_id);
        return Ok(own.map(|project| (project.id, None)));
    }
    // The card named one checkout, and a link may have taken its place since.
    if found.registers_as != gate.path {
        return Ok(None);
    }
    if found.project.is_none() || found.by_remote {
        let request = RegisterProjectRequest {
            request_id: gate.id.clone(),
            path: run.repository.clone(),
            machine: run.machine_id().to_owned(),
            facts: run.worktree_facts.clone(),
            must_be_canonical: true,
            ..Default::default()
        };
        // The machine is its owner's, whoever approved.
        let owner = Caller::member(&run.owner);
        peers.registry.acting_for(&owner).registry().register_project(request).await?;
        found = locate(peers, &run).await?;
    }
    let by = gate.answer.as_ref().and_then(|answer| answer.by.clone());
    Ok(bind(found, by).map(|bind| {
        let (project_id, key) = (bind.project_id.clone(), format!("bind:{}", gate.id));
        (project_id, Some(event(key, gate.session_id(), Body::Bind(bind))))
    }))
}

async fn locate(peers: &Peers, run: &Run) -> Result<LocatePathResponse> {
    peers.locate(run.machine_id(), &run.repository, run.worktree_facts.clone()).await
}

fn bind(found: LocatePathResponse, by: Option<Actor>) -> Option<Bind> {
    let project = found.project.filter(|_| !found.by_remote)?;
    Some(Bind {
        project_id: project.id,
        path: found.checkout_path,
        by,
        required_accounts: project.required_accounts,
        inherited: found.inherited,
        stays: true,
        ..Bind::default()
    })
}
