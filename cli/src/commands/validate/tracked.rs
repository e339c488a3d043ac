//! The files that a rule denies, but that git tracks and so shows all the same.

use std::{collections::BTreeMap, env, path::Path};

use anyhow::{Context, Result};
use byleave_disk::{git, tracked};
use byleave_policy::{Layer, Place, Policy, PolicyFile};
use byleave_proto::v1::{ListProjectsRequest, Scope};
use serde_json::json;

use super::Finding;
use crate::commands::policy::stored;
use byleave_client::{Client, rpc};

const CHECK: &str = "secrets.tracked";

/// One finding for each such file, in the current repository and this machine's checkouts.
pub async fn findings(client: &Client) -> Vec<Finding> {
    match denied(client).await {
        Ok(found) if found.is_empty() => {
            vec![Finding::of(CHECK, Ok("git tracks no file that a rule denies".into()))]
        }
        Ok(found) => found,
        Err(error) => {
            vec![Finding::warning(CHECK, format!("tracked files were not checked: {error:#}"))]
        }
    }
}

async fn denied(client: &Client) -> Result<Vec<Finding>> {
    let home = env::home_dir().unwrap_or_default();
    let mut findings = Vec::new();
    for (root, project_id) in repositories(client).await? {
        let policy = policy_of(client, project_id).await?;
        let place =
            Place { cwd: &root, run_dir: &root, home: &home.to_string_lossy(), ..Place::default() };
        for path in tracked::list(Path::new(&root), &[]).unwrap_or_default() {
            let Some(rule) = policy.denying_read(&path, place) else { continue };
            findings.push(Finding {
                check: CHECK,
                severity: "warning",
                message: format!(
                    "git tracks {path}, so `git show` prints it in spite of the {} rule `{}`",
                    rule.surface, rule.pattern
                ),
                fix: "if it holds a secret, replace the secret and untrack the file".into(),
                detail: json!({"path": path, "surface": rule.surface, "pattern": rule.pattern}),
            });
        }
    }
    Ok(findings)
}

/// Each work tree's root, with its project's id if it has one.
async fn repositories(client: &Client) -> Result<BTreeMap<String, String>> {
    let (machine, mut roots) = (client.home().machine_id()?, BTreeMap::new());
    if let Some(here) = git::repository(&env::current_dir()?.to_string_lossy()) {
        let project = client.checkout_holding(&here.root).await?;
        roots.insert(here.root, project.map(|(id, _)| id).unwrap_or_default());
    }
    for project in client.list(rpc!(registry.list_projects), ListProjectsRequest::default()).await?
    {
        let local = project.checkouts.into_iter().filter(|checkout| checkout.machine == machine);
        roots.extend(local.map(|checkout| (checkout.path, project.id.clone())));
    }
    Ok(roots)
}

async fn policy_of(client: &Client, project_id: String) -> Result<Policy> {
    let layer = async |name: &str, scope| {
        let parse = |text: String| PolicyFile::parse(text.as_bytes());
        let file = stored::text_in(client, scope).await?.map(parse).transpose();
        let file = file.with_context(|| format!("the {name} policy cannot be read"))?;
        anyhow::Ok(file.map(|file| Layer { scope: name.into(), version: 0, file }))
    };
    let mut layers = Vec::from_iter(layer("default", Scope::default()).await?);
    if !project_id.is_empty() {
        layers.extend(layer("project", Scope { project_id, ..Scope::default() }).await?);
    }
    let policy = Policy::compile(&layers);
    Ok(match layer("managed", Scope { managed: true, ..Scope::default() }).await? {
        Some(managed) => policy.with_managed(&managed),
        None => policy,
    })
}
