//! From what a person types to the id that the API wants.

use anyhow::Result;
use byleave_proto::v1::{GetProjectRequest, GetRunRequest, LocatePathRequest, Run};

use super::{Client, rpc};

impl Client {
    /// The id of the project with this id or name. Nothing stays nothing.
    pub async fn project_id(&self, typed: Option<&str>) -> Result<String> {
        let Some(typed) = typed else { return Ok(String::new()) };
        let request = GetProjectRequest { project: typed.to_owned() };
        Ok(self.call(rpc!(registry.get_project), request).await?.project.unwrap_or_default().id)
    }

    pub async fn run(&self, typed: &str) -> Result<Run> {
        let request = GetRunRequest { run_id: typed.to_owned(), ..Default::default() };
        Ok(self.call(rpc!(session.get_run), request).await?.run.unwrap_or_default())
    }

    /// The project that holds a directory of this machine, and the path of that checkout.
    pub async fn checkout_holding(&self, path: &str) -> Result<Option<(String, String)>> {
        let request = LocatePathRequest {
            path: path.to_owned(),
            machine: self.home().machine()?.id,
            facts: None,
        };
        match self.call_with_facts(rpc!(registry.locate_path), request).await {
            Ok(found) => Ok(found.project.map(|project| (project.id, found.checkout_path))),
            Err(error) if error.is_bad_path() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
