//! `byleave project`

mod import;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use byleave_domain::ids;
use byleave_proto::v1::*;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, table, text};

/// Register, list and change the projects that runs can bind to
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
    /// Record that a project's folder has moved; it keeps its id, runs, rules and grants
    #[command(
        after_help = "Example:\n  mv ~/src/shop-old ~/src/shop && byleave project move shop-old ~/src/shop"
    )]
    Move {
        /// The project's id or name
        project: String,
        /// Where the folder is now
        path: String,
        /// Where it was, if the project has several checkouts on this machine
        #[arg(long, value_name = "PATH")]
        from: Option<String>,
    },
    /// Make a second clone, or one on this machine, part of a project
    #[command(after_help = "Example:\n  byleave project attach billing ~/src/billing-hotfix")]
    Attach {
        /// The project's id or name
        project: String,
        /// An existing directory
        path: String,
    },
    /// Remove a project; its files and its history stay
    #[command(after_help = "Example:\n  byleave project remove billing")]
    Remove {
        /// The project's id or name
        project: String,
        /// Remove only this checkout
        #[arg(long, value_name = "PATH")]
        checkout: Option<String>,
    },
    /// Declare a project's git remotes, so that its clones attach by themselves
    #[command(
        after_help = "Example:\n  byleave project remotes billing git@git.example:acme/billing.git"
    )]
    Remotes {
        /// The project's id or name
        project: String,
        /// The remotes, which replace the earlier ones
        #[arg(value_name = "URL", required_unless_present = "none")]
        remotes: Vec<String>,
        /// Declare none
        #[arg(long, conflicts_with = "remotes")]
        none: bool,
    },
    /// Require an account: a session under another is refused, and cannot bind
    #[command(after_help = "Example:\n  byleave project account client-a work")]
    Account {
        /// The project's id or name
        project: String,
        /// The accounts, as [account.NAME] names them, which replace the earlier ones
        #[arg(value_name = "NAME", required_unless_present = "none")]
        accounts: Vec<String>,
        /// Require none
        #[arg(long, conflicts_with = "accounts")]
        none: bool,
    },
    /// Free a machine from its owner, so that it belongs to whoever reports it next
    #[command(after_help = "Example:\n  byleave project release machine-1f8s0c4bq2mh7d9k")]
    Release {
        /// The machine's id
        machine: String,
    },
    /// Register the projects in the-framework's registry file
    #[command(after_help = "Example:\n  byleave project import ~/.the-framework.json")]
    Import {
        /// The file [default: where the-framework keeps it]
        file: Option<PathBuf>,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let (machine, format) = (client.home().machine_id()?, args.format);
    let changed = match args.action {
        Action::Add { path, name } => return add(&client, &path, name, format).await,
        Action::List => return list(&client, format).await,
        Action::Import { file } => return import::run(&client, file, format).await,
        Action::Release { machine } => {
            let request = ReleaseMachinesRequest { machine, ..Default::default() };
            let freed = client.call(rpc!(registry.release_machines), request).await?.machines;
            ensure!(freed > 0, "that machine has no owner; check its id");
            return match format.json {
                true => json::print([("machines", freed.into())]),
                false => output::print("The machine now belongs to whoever reports it next."),
            };
        }
        Action::Move { project, path, from } => {
            let (path, from_path) =
                (absolute(&path)?, from.as_deref().map(absolute).transpose()?.unwrap_or_default());
            let request = MoveCheckoutRequest {
                project,
                from_path,
                path: path.clone(),
                machine,
                facts: None,
            };
            let moved = client.call_with_facts(rpc!(registry.move_checkout), request).await?;
            if let Err(error) = byleave_worktree::repair(Path::new(&path)) {
                output::complain(&format!("its worktrees need `git worktree repair`: {error:#}"));
            }
            moved.project
        }
        Action::Attach { project, path } => {
            let request =
                AttachCheckoutRequest { project, path: absolute(&path)?, machine, facts: None };
            client.call_with_facts(rpc!(registry.attach_checkout), request).await?.project
        }
        Action::Remove { project, checkout } => {
            let path = checkout.as_deref().map(absolute).transpose()?;
            let checkout = path.map(|path| Checkout { machine, path, ..Checkout::default() });
            client
                .call(rpc!(registry.remove_project), RemoveProjectRequest { project, checkout })
                .await?
                .project
        }
        Action::Account { project, accounts, .. } => {
            client
                .call(rpc!(registry.set_accounts), SetAccountsRequest { project, accounts })
                .await?
                .project
        }
        Action::Remotes { project, remotes, .. } => {
            client
                .call(rpc!(registry.set_remotes), SetRemotesRequest { project, remotes })
                .await?
                .project
        }
    };
    match changed.unwrap_or_default() {
        project if format.json => json::print([("project", json::one(&project)?)]),
        Project { id, removed_at: Some(_), .. } => output::print(&text::line(&format!(
            "Removed project {id}. Its files and its history stay."
        ))),
        project => print(&client, vec![project]),
    }
}

/// A typed path as the registry spells it, as far as it still exists.
fn absolute(path: &str) -> Result<String> {
    ensure!(!path.is_empty(), "the path is empty; name a directory, such as `.`");
    let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    let path: PathBuf = path.context("cannot read the current directory")?.iter().collect();
    Ok(path.to_str().context("the path is not UTF-8; rename the directory")?.to_owned())
}

/// Registers the directory at the absolute `path`. An empty `name` stands for the directory's.
pub async fn register(
    client: &Client,
    path: String,
    name: String,
) -> Result<RegisterProjectResponse> {
    let machine = client.home().machine_id()?;
    let request = RegisterProjectRequest {
        request_id: ids::request_id(),
        path,
        name,
        machine,
        ..Default::default()
    };
    Ok(client.call_with_facts(rpc!(registry.register_project), request).await?)
}

async fn add(client: &Client, path: &str, name: Option<String>, format: Format) -> Result<()> {
    let response = register(client, absolute(path)?, name.unwrap_or_default()).await?;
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
    print(client, projects)
}

fn print(client: &Client, projects: Vec<Project>) -> Result<()> {
    let here = client.home().machine_id()?;
    let rows = projects.into_iter().map(|project| {
        let places = project.checkouts.into_iter().map(|checkout| match checkout.machine == here {
            true => checkout.path,
            false => format!("{}:{}", checkout.machine, checkout.path),
        });
        [
            project.id,
            project.name,
            places.collect::<Vec<_>>().join(", "),
            project.remotes.join(", "),
            project.required_accounts.join(", "),
        ]
    });
    let none = "No projects yet. Register one with `byleave project add PATH`.";
    output::print(&table(["PROJECT", "NAME", "CHECKOUTS", "REMOTES", "ACCOUNTS"], rows, none))
}
