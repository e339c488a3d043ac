//! The options that choose a scope.

use anyhow::Result;
use byleave_proto::v1::Scope;
use clap::builder::NonEmptyStringValueParser as Name;

use byleave_client::Client;

// An empty name, such as an unset variable, must not fall back to the default scope.
#[derive(clap::Args)]
#[command(next_help_heading = "Scope (the default one unless given)")]
pub struct ScopeArgs {
    /// One project, by id or name
    #[arg(long, value_parser = Name::new())]
    project: Option<String>,
    /// One agent or subagent, by name
    #[arg(long, value_parser = Name::new(), conflicts_with = "stage")]
    agent: Option<String>,
    /// The sessions of one stage
    #[arg(long, value_parser = Name::new())]
    stage: Option<String>,
    /// The managed policy, which nothing can loosen
    #[arg(long, conflicts_with_all = ["project", "agent", "stage"])]
    managed: bool,
    /// The default scope
    #[arg(long, conflicts_with_all = ["project", "agent", "stage", "managed"])]
    default: bool,
}

impl ScopeArgs {
    /// The scope, if any option was given.
    pub async fn resolve(&self, client: &Client) -> Result<Option<Scope>> {
        let scope = Scope {
            project_id: client.project_id(self.project.as_deref()).await?,
            agent: self.agent.clone().unwrap_or_default(),
            stage: self.stage.clone().unwrap_or_default(),
            managed: self.managed,
        };
        Ok((self.default || scope != Scope::default()).then_some(scope))
    }
}
