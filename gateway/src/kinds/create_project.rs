//! `await-create-project`: someone approves registering a directory, and the run binds to it.

use serde::Deserialize;

use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{ActorKind, Answer, Gate, LocatePathResponse, OutcomeKind, Project};

use super::{
    APPROVE, BlockBody, BlockContext, BlockKind, DECLINE, Effects, Plan, Refusal, Unattended,
    answerer, approve_or_decline, binding, title,
};
use crate::peers::Peers;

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

    async fn plan(&self, context: BlockContext<'_>, body: &BlockBody<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        if let Some(plan) = binding::already_bound(context.run) {
            return Ok(plan);
        }
        // Checked before anyone is asked: nobody should have to decline what cannot work.
        let path = fields.path.unwrap_or_default();
        let found = match context
            .peers
            .locate(context.run.machine_id(), path.trim(), context.facts.clone())
            .await
        {
            Err(error) if error.is_bad_path() => {
                return Ok(Plan::Respond(binding::bad_path(&error)));
            }
            found => found?,
        };
        if let Some(need) = found.need_facts {
            return Ok(Plan::NeedFacts(need));
        }
        if let Some(refusal) =
            found.project.as_ref().and_then(|project| binding::wrong_account(project, context.run))
        {
            return Ok(Plan::Respond(refusal));
        }
        let risky = [&found.path, &found.registers_as, &found.checkout_path]
            .iter()
            .any(|path| !path.is_empty() && binding::needs_a_person(&context, path));
        let place = match enclosing(&found) {
            Some(project) => {
                format!(
                    "{}, apart from project {}, whose denies still hold",
                    found.path, project.id
                )
            }
            None => found.path.clone(),
        };
        let gate = Gate {
            // The agent's words come first, so the path that is approved must always follow them.
            title: format!("{} ({place})", title(fields.title, "Register this directory?")),
            options: approve_or_decline(),
            recommended: vec![if risky { DECLINE } else { APPROVE }.to_owned()],
            path: found.path,
            facts: found.facts,
            ..Gate::default()
        };
        if !risky {
            return Ok(Plan::recommending(gate));
        }
        let unattended = Unattended::NeedsPerson { otherwise: gate.recommended.clone() };
        Ok(Plan::Open { gate: Box::new(gate), unattended, projects: Vec::new() })
    }

    async fn apply(&self, peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        if answer.options != [APPROVE] {
            return Ok(binding::declined(answer));
        }
        // Only a person takes a directory from under the rules of the project that holds it.
        if answer.by.as_ref().is_none_or(|by| by.kind() != ActorKind::Person)
            && let Ok(found) = peers.locate(&gate.machine, &gate.path, gate.facts.clone()).await
            && let Some(project) = enclosing(&found)
        {
            let how = format!(
                "Approved by {}. The directory is within a registered project.",
                answerer(answer)
            );
            let kind = OutcomeKind::AlreadyRegisteredAndBound;
            return binding::bind(peers, gate, (project, &found.checkout_path), kind, how).await;
        }
        binding::register(peers, gate, answer).await
    }
}

/// The project that holds a directory below its top.
fn enclosing(found: &LocatePathResponse) -> Option<&Project> {
    found.project.as_ref().filter(|_| found.checkout_path != found.path && !found.by_remote)
}
