//! `await-bind-project`: someone picks one of the registered projects.

use serde::Deserialize;

use byleave_domain::prelude::*;
use byleave_domain::{Result, limits};
use byleave_proto::v1::{ActorKind, Answer, Gate, GateOption, LocatePathResponse, OutcomeKind};

use super::{
    BlockBody, BlockContext, BlockKind, DECLINE, Effects, Plan, Refusal, Unattended, answerer,
    binding, outcome, title,
};
use crate::peers::Peers;

/// The option for the unregistered repository that the run started in.
const THIS_REPOSITORY: &str = "this-repository";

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

    async fn plan(&self, context: BlockContext<'_>, body: &BlockBody<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        if let Some(plan) = binding::already_bound(context.run) {
            return Ok(plan);
        }
        let machine = context.run.machine_id();
        let mut gate = Gate {
            title: title(fields.title, "Which project is this for?"),
            offers_projects: true,
            ..Gate::default()
        };
        if !context.run.repository.is_empty() {
            match context
                .peers
                .locate(machine, &context.run.repository, context.facts.clone())
                .await
            {
                Ok(LocatePathResponse { need_facts: Some(need), .. }) => {
                    return Ok(Plan::NeedFacts(need));
                }
                Ok(found) if found.project.is_none() => {
                    let option = GateOption::new(THIS_REPOSITORY, "Register this repository");
                    gate.options.push(GateOption { detail: found.path.clone(), ..option });
                    (gate.path, gate.facts) = (found.path, found.facts);
                }
                Err(error) if !error.is_bad_path() => return Err(error.into()),
                _ => {}
            }
        }
        let projects = context.peers.projects_on(machine, limits::OFFERED_PROJECTS).await?.projects;
        let offered =
            gate.options.iter().map(|option| (option.id.as_str(), option.detail.as_str()));
        let registered = projects
            .iter()
            .filter_map(|project| Some((project.id.as_str(), project.path_on(machine)?)));
        let unattended = match offered.chain(registered).collect::<Vec<_>>()[..] {
            [] => {
                let message = format!(
                    "There is nothing to bind to: no project is registered on this machine. Either \
                     {NAME_A_PATH}"
                );
                return Ok(Plan::Respond(outcome(OutcomeKind::NothingToBindTo, message)));
            }
            [(_, path)] if binding::needs_a_person(&context, path) => {
                Unattended::NeedsPerson { otherwise: vec![DECLINE.to_owned()] }
            }
            [(only, _)] => {
                gate.recommended = vec![only.to_owned()];
                Unattended::Pick(gate.recommended.clone())
            }
            // With several candidates, an unattended run picks none.
            _ => Unattended::Pick(Vec::new()),
        };
        gate.options.push(GateOption::new(DECLINE, "None of these"));
        Ok(Plan::Open { gate: Box::new(gate), unattended, projects })
    }

    async fn apply(&self, peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        let picked = match answer.options.first().map(String::as_str) {
            Some(DECLINE) => return Ok(binding::declined(answer)),
            Some(picked) if is_pick_still_valid(peers, gate, answer, picked).await? => picked,
            _ => {
                let message = format!(
                    "Several projects are registered and nobody is here to choose, so this run was \
                     not bound. Name a path: {NAME_A_PATH}"
                );
                return Ok(outcome(OutcomeKind::NameAPath, message).into());
            }
        };
        if picked == THIS_REPOSITORY {
            return binding::register(peers, gate, answer).await;
        }
        let project = match peers.project(picked).await {
            Err(error) if error.is_not_found() => None,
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

/// A project that was registered during the countdown makes autopilot's pick a guess.
async fn is_pick_still_valid(
    peers: &Peers,
    gate: &Gate,
    answer: &Answer,
    picked: &str,
) -> Result<bool> {
    if answer.by.as_ref().is_none_or(|by| by.kind() != ActorKind::Autopilot) {
        return Ok(true);
    }
    let projects = peers.projects_on(&gate.machine, 2).await?.projects;
    Ok(projects
        .iter()
        .all(|project| project.id == picked || project.path_on(&gate.machine) == Some(&gate.path)))
}
