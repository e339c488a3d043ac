//! From what a person types to the id that the API wants, and back to names.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use byleave_domain::records::Names;
use byleave_proto::v1::*;

use super::{Client, rpc};

/// The characters of an id after its dash.
const WHOLE_ID_CHARS: usize = 16;
const CANDIDATES: u32 = 5;
const RUNS_AT_ONCE: usize = 1000;

/// The name of the newest run.
const LAST: &str = "last";

/// The one id that starts with `typed`, before or after its dash. With none, `typed` stays as it
/// is, for the server to refuse.
pub fn unique(typed: &str, ids: impl IntoIterator<Item = String>) -> Result<String> {
    let fits = |id: &String| {
        id.starts_with(typed) || id.split_once('-').is_some_and(|(_, rest)| rest.starts_with(typed))
    };
    let fitting: Vec<_> = ids
        .into_iter()
        .filter(|id| !typed.is_empty() && fits(id))
        .take(CANDIDATES as usize)
        .collect();
    match fitting.as_slice() {
        [] => Ok(typed.to_owned()),
        [only] => Ok(only.clone()),
        several => {
            bail!("{typed:?} is the start of several ids ({}); type more of it", several.join(", "))
        }
    }
}

fn is_whole(typed: &str) -> bool {
    typed.is_empty() || typed.split_once('-').is_some_and(|(_, rest)| rest.len() >= WHOLE_ID_CHARS)
}

impl Client {
    /// The id of the project with this id, name or start of an id. Empty for `None`.
    pub async fn project_id(&self, typed: Option<&str>) -> Result<String> {
        let Some(typed) = typed else { return Ok(String::new()) };
        let request = GetProjectRequest { project: typed.to_owned() };
        let error = match self.call(rpc!(registry.get_project), request).await {
            Ok(found) => return Ok(found.project.unwrap_or_default().id),
            Err(error) => error,
        };
        // A token that may not list projects still hears that there is none of this name.
        if error.is_not_found()
            && let Ok(projects) =
                self.list(rpc!(registry.list_projects), ListProjectsRequest::default()).await
        {
            let id = unique(typed, projects.into_iter().map(|project| project.id))?;
            if id != typed {
                return Ok(id);
            }
        }
        Err(error.into())
    }

    /// The id of the run that starts with this, or of the newest for `last`. Empty for `None`.
    pub async fn run_id(&self, typed: Option<&str>) -> Result<String> {
        let typed = typed.unwrap_or_default();
        if is_whole(typed) {
            return Ok(typed.to_owned());
        }
        if typed == LAST {
            let request = ListRunsRequest { page_size: 1, ..Default::default() };
            let newest = self.call(rpc!(session.list_runs), request).await?.runs.pop();
            return newest
                .map(|run| run.id)
                .context("there are no runs yet; `byleave run` starts one");
        }
        let request = ListRunsRequest {
            id_prefix: typed.to_owned(),
            page_size: CANDIDATES,
            ..Default::default()
        };
        unique(
            typed,
            self.call(rpc!(session.list_runs), request).await?.runs.into_iter().map(|run| run.id),
        )
    }

    /// Settled gates count too, so that a stale prefix never answers a newer gate.
    pub async fn gate_id(&self, typed: &str) -> Result<String> {
        if is_whole(typed) {
            return Ok(typed.to_owned());
        }
        let request = ListGatesRequest {
            id_prefix: typed.to_owned(),
            include_settled: true,
            page_size: CANDIDATES,
            ..Default::default()
        };
        unique(
            typed,
            self.call(rpc!(gate.list_gates), request).await?.gates.into_iter().map(|gate| gate.id),
        )
    }

    /// The run that [`Self::run_id`] finds.
    pub async fn run(&self, typed: &str) -> Result<Run> {
        let request =
            GetRunRequest { run_id: self.run_id(Some(typed)).await?, ..Default::default() };
        Ok(self.call(rpc!(session.get_run), request).await?.run.unwrap_or_default())
    }

    /// The titles of these runs, and the names of all projects.
    pub async fn names(&self, run_ids: impl IntoIterator<Item = String>) -> Result<Names> {
        let (run_ids, mut runs) = (Vec::from_iter(BTreeSet::from_iter(run_ids)), Vec::new());
        for some in run_ids.chunks(RUNS_AT_ONCE) {
            let request = ListRunsRequest { run_ids: some.to_vec(), ..Default::default() };
            runs.extend(self.list_first(some.len(), rpc!(session.list_runs), request).await?);
        }
        let projects =
            self.list(rpc!(registry.list_projects), ListProjectsRequest::default()).await?;
        Ok(Names::new(&runs, &projects))
    }

    /// The project that holds a directory of this machine, and the path of that checkout.
    pub async fn checkout_holding(&self, path: &str) -> Result<Option<(String, String)>> {
        let found = self.locate(path).await?;
        Ok(found.project.map(|project| (project.id, found.checkout_path)))
    }

    /// What the registry knows of a directory of this machine, which is nothing if it is gone.
    pub async fn locate(&self, path: &str) -> Result<LocatePathResponse> {
        let request = LocatePathRequest {
            path: path.to_owned(),
            machine: self.home().machine_id()?,
            facts: None,
        };
        match self.call_with_facts(rpc!(registry.locate_path), request).await {
            Err(error) if error.is_bad_path() => Ok(LocatePathResponse::default()),
            found => Ok(found?),
        }
    }
}
