//! `byleave grant`

use anyhow::Result;
use byleave_domain::records::Names;
use byleave_proto::v1::{Grant, GrantScope, ListGrantsRequest, RevokeGrantRequest};

use byleave_client::{Client, names, rpc};
use byleave_output::{
    self as output, Format, json,
    record::{short, time},
    table, text,
};

/// List and revoke remembered approvals
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave grant list\n  byleave grant revoke grant-1f8s0c4bq2mh7d9k"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the grants in force, newest first
    #[command(after_help = "Example:\n  byleave grant list --project billing")]
    List {
        /// Only those made in this run
        #[arg(long)]
        run: Option<String>,
        /// Only those made in this project: an id or a name
        #[arg(long)]
        project: Option<String>,
    },
    /// End grants, from the next call on
    #[command(after_help = "Example:\n  byleave grant revoke grant-1f8s0c4bq2mh7d9k")]
    Revoke {
        /// Ids, from `byleave grant list`
        #[arg(required = true, value_name = "GRANT")]
        grants: Vec<String>,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let (grants, are_revoked) = match args.action {
        Action::List { run, project } => {
            let project_id = client.project_id(project.as_deref()).await?;
            let request = ListGrantsRequest {
                run_id: client.run_id(run.as_deref()).await?,
                project_id,
                ..Default::default()
            };
            (client.list(rpc!(permission.list_grants), request).await?, false)
        }
        Action::Revoke { grants } => {
            let mut ended = Vec::new();
            let known =
                client.list(rpc!(permission.list_grants), ListGrantsRequest::default()).await?;
            for typed in grants {
                let request = RevokeGrantRequest {
                    grant_id: names::unique(&typed, known.iter().map(|grant| grant.id.clone()))?,
                };
                ended.extend(client.call(rpc!(permission.revoke_grant), request).await?.grant);
            }
            (ended, true)
        }
    };
    if args.format.json {
        return json::print([("grants", json::list(&grants)?)]);
    }
    if are_revoked {
        return output::print(&revoked(&grants));
    }
    let names = client.names(grants.iter().map(|grant| grant.run_id.clone())).await?;
    output::print(&listed(&grants, &names))
}

fn listed(grants: &[Grant], names: &Names) -> String {
    let rows = grants.iter().map(|grant| {
        let reach = match grant.scope() {
            GrantScope::Project => "the project".to_owned(),
            _ => format!("the run {}", short(names.run(&grant.run_id))),
        };
        let project = names.project(&grant.project_id).to_owned();
        let Grant { id, granted_by, surface, pattern, expires_at, .. } = grant.clone();
        [project, reach, surface, pattern, granted_by, time(expires_at), id]
    });
    let none = "No grants. `byleave answer GATE allow --remember run` makes one.";
    table(["PROJECT", "REACH", "SURFACE", "PATTERN", "BY", "EXPIRES", "GRANT"], rows, none)
}

fn revoked(grants: &[Grant]) -> String {
    let line = |grant: &Grant| {
        text::line(&format!("Revoked {} `{}` ({})", grant.surface, grant.pattern, grant.id))
    };
    grants.iter().map(line).collect::<Vec<_>>().join("\n")
}
