//! What the two bind blocks share.

use std::path::Path;

use byleave_domain::prelude::*;
use byleave_domain::{Caller, CanAct, Error, Result, error};
use byleave_proto::v1::{event::Body, *};

use super::{BlockContext, Effects, Plan, answerer, outcome};
use crate::{accounts, events::event, peers::Peers, quote::quoted};

/// What to tell a run that has a project and asks for one.
pub fn already_bound(run: &Run) -> Option<Plan> {
    nothing_to_bind(run).map(Plan::Respond)
}

fn nothing_to_bind(run: &Run) -> Option<Outcome> {
    (!run.bound_project_id.is_empty()).then(|| {
        let message = format!(
            "There is nothing to bind to: this run already has the project {} at {}. Go on there.",
            run.bound_project_id,
            quoted(&run.dir)
        );
        outcome(OutcomeKind::NothingToBindTo, message)
    })
}

pub fn declined(answer: &Answer) -> Effects {
    let message = format!(
        "Your request for a project was declined by {}. Nothing was registered, and this run \
         still has no project. Go on without one.",
        answerer(answer)
    );
    outcome(OutcomeKind::Declined, message).into()
}

/// What to tell a run whose account `project` refuses.
pub fn wrong_account(project: &Project, run: &Run) -> Option<Outcome> {
    let error = accounts::check_run(&project.id, &project.required_accounts, run).err()?;
    let why = quoted(&error.to_string().replace('"', "'"));
    Some(outcome(
        OutcomeKind::Declined,
        format!("This run was not bound: {why}. Tell the user, and leave that project alone."),
    ))
}

/// Binds the gate's run to `project` at `path`. `how` is the first sentence that the agent reads.
pub async fn bind(
    peers: &Peers,
    gate: &Gate,
    (project, path): (&Project, &str),
    kind: OutcomeKind,
    how: String,
) -> Result<Effects> {
    let run = peers.run::<CanAct>(&Caller::system(), &gate.run_id().try_into()?).await?;
    let key = format!("bind:{}", gate.id);
    // Someone may have bound the run by hand since the answer.
    if let Some(already_bound) = nothing_to_bind(&run)
        && peers.recorded(&run, &key).await?.is_none()
    {
        return Ok(already_bound.into());
    }
    if let Some(refusal) = wrong_account(project, &run) {
        return Ok(refusal.into());
    }
    peers.touch_project(project).await?;
    let (path, inherited) = place_in(peers, &run, project, path).await?;
    let message = format!(
        "{how} This run is now bound to the project {} (id {}) at {}. {}",
        quoted(&project.name),
        project.id,
        quoted(&path),
        after_a_bind(run.rehomes()),
    );
    let by = gate.answer.as_ref().and_then(|answer| answer.by.clone());
    let bind = Bind {
        project_id: project.id.clone(),
        project_name: project.name.clone(),
        path,
        inherited,
        drops_earlier: false,
        by,
        by_hand: false,
        stays: false,
        required_accounts: project.required_accounts.clone(),
    };
    Ok(Effects {
        outcome: Outcome { project_id: project.id.clone(), ..outcome(kind, message) },
        events: vec![event(key, gate.session_id(), Body::Bind(bind))],
    })
}

/// Where a bound run works, and the other projects whose denies hold there. That is `checkout`,
/// unless the run stays where it is and that is already a worktree of the project.
pub async fn place_in(
    peers: &Peers,
    run: &Run,
    project: &Project,
    checkout: &str,
) -> Result<(String, Vec<ProjectRoot>)> {
    if !run.rehomes() {
        match peers.locate(run.machine_id(), &run.dir, run.worktree_facts.clone()).await {
            Ok(here) if here.project.as_ref().is_some_and(|holder| holder.id == project.id) => {
                return Ok((here.checkout_path, here.inherited));
            }
            Err(Error::Upstream(status)) if error::is_transient(&status) => {
                return Err(status.into());
            }
            _ => {}
        }
    }
    Ok((checkout.to_owned(), peers.inherited_in(run.machine_id(), checkout).await?))
}

/// What a bind means for the agent. A runner adds where it works once the move has happened.
pub fn after_a_bind(rehomes: bool) -> &'static str {
    match rehomes {
        true => "Its rules apply from here on.",
        false => "Its rules apply from here on; go on with the work in that directory.",
    }
}

/// The checkout that a run on `machine` would work in.
pub fn checkout_on<'a>(project: &'a Project, machine: &str) -> Result<&'a str> {
    project.path_on(machine).ok_or_else(|| {
        Error::Conflict(match project.removed_at {
            Some(at) => format!("project {} was removed at {at}", project.id),
            None => {
                format!("project {} has no checkout on the run's machine; attach one", project.id)
            }
        })
    })
}

/// Registers the gate's directory, and binds its run there.
pub async fn register(peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
    // The machine is its owner's, whoever approved.
    let registry = peers.registry.acting_for(&Caller::member(gate.owner()));
    let request = RegisterProjectRequest {
        request_id: gate.id.clone(),
        path: gate.path.clone(),
        machine: gate.machine.clone(),
        facts: gate.facts.clone(),
        must_be_canonical: true,
        ..Default::default()
    };
    let registered = match registry.registry().register_project(request).await.map_err(Error::from)
    {
        Err(error) if error.is_bad_path() => return Ok(bad_path(&error).into()),
        registered => registered?.into_inner(),
    };
    let project = registered.project.ok_or_else(|| Error::missing("project"))?;
    let (kind, what) = if registered.already_existed {
        (OutcomeKind::AlreadyRegisteredAndBound, "was already registered")
    } else {
        (OutcomeKind::RegisteredAndBound, "is now registered as a new project")
    };
    let how = format!("Approved by {}. The directory {what}.", answerer(answer));
    bind(peers, gate, (&project, &gate.path), kind, how).await
}

pub fn bad_path(error: &Error) -> Outcome {
    let why = quoted(&error.to_string().replace('"', "'"));
    let message = format!(
        "That path could not be registered, and this run still has no project. The reason: {why}. \
         Ask again with the absolute path of an existing directory, or go on without a project."
    );
    outcome(OutcomeKind::BadPath, message)
}

/// Binding to `/` or a home directory would make nearly every file count as inside.
pub fn needs_a_person(context: &BlockContext<'_>, path: &str) -> bool {
    let home = Path::new(context.run.machine.as_ref().map_or("", |machine| &machine.home));
    let parent = Path::new(path).parent().and_then(Path::to_str);
    let state_dir = context.run.machine.as_ref().map_or("", |machine| &machine.state_dir);
    home.starts_with(path)
        || (!state_dir.is_empty() && Path::new(path).starts_with(state_dir))
        || matches!(path, "/" | "/root" | "/home" | "/Users")
        || matches!(parent, Some("/home" | "/Users"))
        || !context.settings.is_in_project_roots(path, &home.to_string_lossy())
}
