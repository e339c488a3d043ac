//! Looks up the titles of runs and the names of projects, for rows that hold only their ids.

use std::collections::BTreeSet;

use byleave_domain::records::Names;
use byleave_proto::v1::{ListProjectsRequest, ListRunsRequest, Project};
use byleave_rpc::pages;

use crate::{failure::Reply, signed_in_user::SignedInUser};

/// Every project that the user can see.
pub async fn projects(user: &SignedInUser) -> Reply<Vec<Project>> {
    let page = |request| async { user.api.registry().list_projects(request).await };
    Ok(pages::read_all(ListProjectsRequest::default(), page).await?)
}

/// The names of these runs, and of every project.
pub async fn of(user: &SignedInUser, run_ids: Vec<&str>) -> Reply<Names> {
    let run_ids = BTreeSet::from_iter(run_ids.into_iter().filter(|id| !id.is_empty()));
    let run_ids = Vec::from_iter(run_ids.into_iter().map(str::to_owned));
    let mut runs = Vec::new();
    if !run_ids.is_empty() {
        let request = ListRunsRequest { run_ids, page_size: 1000, ..Default::default() };
        runs = user.api.session().list_runs(request).await?.into_inner().runs;
    }
    // The record stays readable, by ids, while the registry is down.
    Ok(Names::new(&runs, &projects(user).await.unwrap_or_default()))
}
