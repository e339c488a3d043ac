//! `byleave project`

use anyhow::{Context, Result, ensure};
use byleave_proto::v1::{ListProjectsRequest, RegisterProjectRequest};
use byleave_runtime::ids;

use crate::{
    client::{Client, rpc},
    output::{self, Format, json, table, text},
};

/// Register and list the projects that runs can bind to
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave project add .\n  byleave project list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Register a directory
    #[command(after_help = "Example:\n  byleave project add ~/src/billing --name billing")]
    Add {
        /// An existing directory
        path: String,
        /// The project's name [default: the directory's]
        #[arg(long)]
        name: Option<String>,
    },
    /// List projects, most recently used first
    #[command(after_help = "Example:\n  byleave project list --json")]
    List,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    match args.action {
        Action::Add { path, name } => add(&client, &path, name, args.format).await,
        Action::List => list(&client, args.format).await,
    }
}

async fn add(client: &Client, path: &str, name: Option<String>, format: Format) -> Result<()> {
    ensure!(!path.is_empty(), "the path is empty; name a directory, such as `.`");
    let path = std::path::absolute(path).context("cannot read the current directory")?;
    let request = RegisterProjectRequest {
        request_id: ids::request_id(),
        path: path.to_str().context("the path is not UTF-8; rename the directory")?.to_owned(),
        name: name.unwrap_or_default(),
        machine: client.home().machine()?.id,
        ..Default::default()
    };
    let response = client.call_with_facts(rpc!(registry.register_project), request).await?;
    let (project, existed) = (response.project.unwrap_or_default(), response.already_existed);
    if format.json {
        return json::print([
            ("project", json::one(&project)?),
            ("already_existed", existed.into()),
        ]);
    }
    let verb = if existed { "Already registered:" } else { "Registered" };
    output::print(&text::line(&format!("{verb} {} as project {}", project.name, project.id)))
}

async fn list(client: &Client, format: Format) -> Result<()> {
    let projects =
        client.list(rpc!(registry.list_projects), ListProjectsRequest::default()).await?;
    if format.json {
        return json::print([("projects", json::list(&projects)?)]);
    }
    let here = client.home().machine()?.id;
    let rows = projects.into_iter().map(|project| {
        let places = project.checkouts.into_iter().map(|checkout| match checkout.machine == here {
            true => checkout.path,
            false => format!("{}:{}", checkout.machine, checkout.path),
        });
        [project.id, project.name, places.collect::<Vec<_>>().join(", ")]
    });
    let none = "No projects yet. Register one with `byleave project add PATH`.";
    output::print(&table(["PROJECT", "NAME", "CHECKOUTS"], rows, none))
}
