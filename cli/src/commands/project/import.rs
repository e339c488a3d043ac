//! `byleave project import`: the registry file of the-framework, which is only read.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use crate::commands::file;
use byleave_client::{self as client, Client};
use byleave_output::{self as output, Format, json, table};
use byleave_state as state;

#[derive(Serialize, Default)]
struct Imported {
    path: String,
    project_id: String,
    already_existed: bool,
    /// Why it was left out.
    error: String,
}

pub async fn run(client: &Client, file: Option<PathBuf>, format: Format) -> Result<()> {
    let file = file.unwrap_or_else(|| match state::env("XDG_CONFIG_HOME") {
        Some(config) => PathBuf::from(config).join("the-framework.json"),
        None => env::home_dir().unwrap_or_default().join(".the-framework.json"),
    });
    let text = file::read(&file)?;
    let registry: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("fix {}", file.display()))?;
    // Its first releases wrote a bare array.
    let records = registry.get("projects").unwrap_or(&registry).as_array();
    let records = records.with_context(|| format!("{} has no list of projects", file.display()))?;

    let mut imported = Vec::new();
    for record in records {
        let path = record.get("path").and_then(Value::as_str).unwrap_or_default().to_owned();
        imported.push(match super::register(client, path.clone(), String::new()).await {
            Ok(done) => {
                let project_id = done.project.unwrap_or_default().id;
                Imported {
                    path,
                    project_id,
                    already_existed: done.already_existed,
                    ..Imported::default()
                }
            }
            Err(error) if error.downcast_ref().is_some_and(client::Error::is_bad_path) => {
                Imported { path, error: error.to_string(), ..Imported::default() }
            }
            Err(error) => return Err(error),
        });
    }
    if format.json {
        return json::print([("imports", serde_json::to_value(imported)?)]);
    }
    let rows = imported.into_iter().map(|one| {
        let result = match (one.error.as_str(), one.already_existed) {
            ("", false) => "registered".to_owned(),
            ("", true) => "already registered".to_owned(),
            (error, _) => format!("left out: {error}"),
        };
        [one.path, one.project_id, result]
    });
    output::print(&table(["PATH", "PROJECT", "RESULT"], rows, "The file lists no projects."))
}
