//! The options of a gate that offers projects, read from the registry each time.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::Duration,
};

use tokio::time::timeout;
use tonic::Code;

use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result};
use byleave_proto::v1::{Gate, GateState, GetProjectRequest, ListProjectsRequest, Project};
use byleave_rpc::Transport;

/// How many projects a gate lists when it is read alone.
pub const SHOWN: u32 = 1000;

const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Projects {
    registry: Transport,
}

impl Projects {
    pub fn new(registry: Transport) -> Self {
        Self { registry: registry.acting_for(&Caller::system()) }
    }

    /// Adds the current projects to each open gate that offers them. If the registry is down they
    /// are left out, so that the inbox still works.
    pub async fn offer(&self, gates: &mut [Gate], most: u32) {
        if gates.iter().any(|gate| gate.offers_projects)
            && !matches!(timeout(TIMEOUT, self.try_offer(gates, most)).await, Ok(Ok(())))
        {
            tracing::debug!("projects cannot be offered for now");
        }
    }

    async fn try_offer(&self, gates: &mut [Gate], most: u32) -> Result<()> {
        let mut by_machine = HashMap::new();
        for gate in gates {
            if gate.offers_projects && gate.state() == GateState::Open {
                let projects = match by_machine.entry(gate.machine.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => slot.insert(self.list(&gate.machine, most).await?),
                };
                gate.offer_projects(projects);
            }
        }
        Ok(())
    }

    /// Turns each pick that is not a fixed option into the id of a project that exists right now,
    /// and adds that project to the gate's options.
    pub async fn resolve_pick(&self, gate: &mut Gate, picks: &mut [String]) -> Result<()> {
        let ([pick], true) = (picks, gate.offers_projects) else { return Ok(()) };
        if gate.options.iter().any(|option| option.id == *pick) {
            return Ok(());
        }
        let request = GetProjectRequest { project: pick.clone() };
        let project = match self.registry.registry().get_project(request).await {
            Ok(reply) => reply.into_inner().project,
            Err(status) if status.code() == Code::NotFound => None,
            Err(status) => return Err(status.into()),
        };
        let option =
            project.and_then(|project| project.option_on(&gate.machine)).ok_or_else(|| {
                Error::UnknownOption(format!(
                    "no project {pick:?} is registered on the agent's machine (it may have been \
                 removed); show gate {} again for its options",
                    gate.id
                ))
            })?;
        pick.clone_from(&option.id);
        if !gate.options.iter().any(|known| known.id == option.id) {
            gate.options.insert(0, option);
        }
        Ok(())
    }

    async fn list(&self, machine: &str, most: u32) -> Result<Vec<Project>> {
        let request = ListProjectsRequest {
            machine: machine.to_owned(),
            page_size: most,
            ..Default::default()
        };
        Ok(self.registry.registry().list_projects(request).await?.into_inner().projects)
    }
}
