//! `await-create-project`: someone approves registering a directory, and the run binds to it.

use std::path::Path;

use serde::Deserialize;

use byleave_proto::v1::{
    Answer, Gate, GateOption, Outcome, OutcomeKind, RegisterProjectRequest, Role, Run,
};
use byleave_runtime::{Caller, Error, Result};

use super::{
    BlockKind, Body, Effects, Plan, Refusal, Turn, answerer,
    binding::{self, DECLINE},
    outcome, title,
};
use crate::{agent::quoted, peers::Peers};

const APPROVE: &str = "approve";

pub struct CreateProject;

#[derive(Deserialize)]
struct Fields {
    title: Option<String>,
    path: Option<String>,
}

#[tonic::async_trait]
impl BlockKind for CreateProject {
    fn tag(&self) -> &'static str {
        "await-create-project"
    }

    async fn plan(&self, turn: Turn<'_>, body: &Body<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        if let Some(plan) = binding::already_bound(turn.run) {
            return Ok(plan);
        }
        // Checked before anyone is asked: nobody should have to decline what cannot work.
        let path = fields.path.unwrap_or_default();
        let found = match turn.peers.locate(turn.run.machine_id(), path.trim(), turn.facts).await {
            Err(error) if error.is_bad_path() => return Ok(Plan::Tell(bad_path(&error))),
            found => found?,
        };
        if let Some(need) = found.need_facts {
            return Ok(Plan::NeedFacts(need));
        }
        let unattended = if needs_a_person(turn.run, &found.path) { DECLINE } else { APPROVE };
        let gate = Gate {
            // The agent's words come first, so the path that is approved must always follow them.
            title: format!("{} ({})", title(fields.title, "Register this directory?"), found.path),
            options: vec![GateOption::new(APPROVE, "Approve"), GateOption::new(DECLINE, "Decline")],
            recommended: vec![unattended.to_owned()],
            path: found.path,
            facts: found.facts,
            ..Gate::default()
        };
        Ok(Plan::Open { gate: Box::new(gate), unattended: vec![unattended.to_owned()] })
    }

    async fn apply(&self, peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        if answer.options != [APPROVE] {
            return Ok(binding::declined(answer));
        }
        let owner = answer.by.as_ref().map(ToString::to_string).unwrap_or_default();
        let registry = peers.registry.acting_for(&Caller { owner, role: Role::Member });
        let request = RegisterProjectRequest {
            request_id: gate.id.clone(),
            path: gate.path.clone(),
            machine: gate.machine.clone(),
            facts: gate.facts.clone(),
            must_be_canonical: true,
            ..Default::default()
        };
        let registered =
            match registry.registry().register_project(request).await.map_err(Error::from) {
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
        binding::bind(peers, gate, (&project, &gate.path), kind, how).await
    }
}

fn bad_path(error: &Error) -> Outcome {
    let why = quoted(&error.to_string().replace('"', "'"));
    let message = format!(
        "That path could not be registered, and this run still has no project. The reason: {why}. \
         Ask again with the absolute path of an existing directory, or go on without a project."
    );
    outcome(OutcomeKind::BadPath, message)
}

/// Binding to `/` or a home directory would make nearly every file count as inside.
fn needs_a_person(run: &Run, path: &str) -> bool {
    let home = run.machine.as_ref().map_or("", |machine| &machine.home);
    let parent = Path::new(path).parent().and_then(Path::to_str);
    Path::new(home).starts_with(path)
        || matches!(path, "/" | "/root" | "/home" | "/Users")
        || matches!(parent, Some("/home" | "/Users"))
}
