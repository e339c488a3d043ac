//! `await-bind-project`: someone picks one of the registered projects.

use serde::Deserialize;
use tonic::Code;

use byleave_proto::v1::{Answer, Gate, GateOption, OutcomeKind};
use byleave_runtime::{Error, Result};

use super::{
    BlockKind, Body, Effects, Plan, Refusal, Turn, answerer,
    binding::{self, DECLINE},
    outcome, title,
};
use crate::peers::Peers;

pub struct BindProject;

#[derive(Deserialize)]
struct Fields {
    title: Option<String>,
}

const NAME_A_PATH: &str = "end your turn on `await-create-project` with the absolute path of the \
                           directory that you need, or go on without a project.";

#[tonic::async_trait]
impl BlockKind for BindProject {
    fn tag(&self) -> &'static str {
        "await-bind-project"
    }

    async fn plan(&self, turn: Turn<'_>, body: &Body<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        if let Some(plan) = binding::already_bound(turn.run) {
            return Ok(plan);
        }
        let candidates = turn.peers.projects_on(turn.run.machine_id(), 2).await?.projects;
        let unattended = match candidates.as_slice() {
            [] => {
                let message = format!(
                    "There is nothing to bind to: no project is registered on this machine. Either \
                     {NAME_A_PATH}"
                );
                return Ok(Plan::Tell(outcome(OutcomeKind::NothingToBindTo, message)));
            }
            [only] => vec![only.id.clone()],
            // Nobody is bound by accident.
            _ => Vec::new(),
        };
        let gate = Gate {
            title: title(fields.title, "Which project is this for?"),
            options: vec![GateOption::new(DECLINE, "None of these")],
            offers_projects: true,
            ..Gate::default()
        };
        Ok(Plan::Open { gate: Box::new(gate), unattended })
    }

    async fn apply(&self, peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        let picked = match answer.options.first().map(String::as_str) {
            Some(DECLINE) => return Ok(binding::declined(answer)),
            Some(picked) => picked,
            None => {
                let message = format!(
                    "Several projects are registered and nobody is here to choose, so this run was \
                     not bound. Name a path: {NAME_A_PATH}"
                );
                return Ok(outcome(OutcomeKind::NameAPath, message).into());
            }
        };
        let project = match peers.project(picked).await {
            Err(Error::Upstream(status)) if status.code() == Code::NotFound => None,
            found => Some(found?),
        };
        match project.as_ref().and_then(|project| Some((project, project.path_on(&gate.machine)?)))
        {
            Some(checkout) => {
                let how = format!("A project was picked by {}.", answerer(answer));
                binding::bind(peers, gate, checkout, OutcomeKind::Bound, how).await
            }
            None => {
                let message = "There is nothing to bind to: the picked project has been removed.";
                Ok(outcome(OutcomeKind::NothingToBindTo, message.to_owned()).into())
            }
        }
    }
}
