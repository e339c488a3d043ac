//! The adapter of each stage: settings, then the project's, then what a resumed run had, then flags.

use std::{collections::BTreeMap, env};

use anyhow::Result;
use byleave_proto::v1::{GetProjectRequest, Run, Session};

use super::Args;
use byleave_client::{Client, rpc};
use byleave_state::{
    Settings,
    adapters::{Choice, STAGES, Table, Tables},
};

pub async fn choose(
    client: &Client,
    args: &Args,
    settings: &Settings,
    resumed: Option<&Run>,
    running: &str,
) -> Result<BTreeMap<String, Choice>> {
    let layers = match &args.config {
        Some(file) => vec![Tables::load(file)?],
        None => [&settings.adapter]
            .into_iter()
            .chain(for_project(client, args, settings, resumed).await?)
            .cloned()
            .collect(),
    };
    let resumed = resumed.filter(|_| args.config.is_none());
    let named = layers
        .iter()
        .flat_map(|tables| tables.stages.keys())
        .chain(resumed.iter().flat_map(|run| run.adapters.keys()));
    let resolve = |stage: &str| {
        let set =
            layers.iter().fold(Choice::default(), |below, tables| tables.choose(below, stage));
        let has_table = layers.iter().any(|tables| tables.stages.contains_key(stage));
        let before = resumed.and_then(|run| {
            match run.sessions.iter().rfind(|session| session.stage == stage) {
                Some(session) => Some(kept(session, settings)),
                None => Some(Choice {
                    adapter: run.adapters.get(stage).filter(|_| !has_table)?.clone(),
                    ..Choice::default()
                }),
            }
        });
        match before {
            Some(before) if before.adapter == set.adapter && before.account.is_empty() => set,
            // Arguments may hold secrets and are not recorded, so they come from today's settings.
            Some(before) if before.adapter.name == set.adapter.name => {
                Choice { extra_args: set.extra_args, ..before }
            }
            before => before.unwrap_or(set),
        }
    };
    // A relative path means what it meant where the person typed it, after a resume too.
    let binary = match &args.cli_binary {
        Some(path) if path.contains('/') && !path.starts_with('~') => {
            Some(std::path::absolute(path)?.to_string_lossy().into_owned())
        }
        name => name.clone(),
    };
    let client_flag = Table { name: args.cli.clone(), ..Table::default() };
    let flags = Table {
        binary,
        model: args.model.clone(),
        account: args.account.clone(),
        ..Table::default()
    };
    let running_client = resolve(running).under(&client_flag).adapter.name;
    let stages = STAGES.into_iter().chain([running]).chain(named.map(String::as_str));
    Ok(stages
        .map(|stage| {
            let choice = resolve(stage).under(&client_flag);
            (
                stage.to_owned(),
                if choice.adapter.name == running_client { choice.under(&flags) } else { choice },
            )
        })
        .collect())
}

/// The identity that a session had.
pub fn kept(session: &Session, settings: &Settings) -> Choice {
    let install = session.declared.as_ref().or(session.observed.as_ref());
    let account = install
        .map(|install| install.account.clone())
        .filter(|name| settings.account.0.contains_key(name));
    Choice {
        adapter: session.adapter.clone().unwrap_or_default(),
        account: account.unwrap_or_default(),
        extra_args: Vec::new(),
    }
}

/// The owner's tables for the project that the run starts in.
async fn for_project<'a>(
    client: &Client,
    args: &Args,
    settings: &'a Settings,
    resumed: Option<&Run>,
) -> Result<Option<&'a Tables>> {
    let project = match (resumed, &args.project) {
        _ if settings.project.is_empty() || args.topic => None,
        (Some(run), _) => Some(run.bound_project_id.clone()).filter(|id| !id.is_empty()),
        (None, Some(project)) => Some(project.clone()),
        (None, None) => {
            client.checkout_holding(&env::current_dir()?.to_string_lossy()).await?.map(|(id, _)| id)
        }
    };
    let Some(project) = project else { return Ok(None) };
    let project = client
        .call(rpc!(registry.get_project), GetProjectRequest { project })
        .await?
        .project
        .unwrap_or_default();
    Ok(settings.of_project(&project.id, &project.name).map(|own| &own.adapter))
}
