//! `byleave init`
//!
//! `plan` looks and changes nothing, `report` words the plan, and this module carries it out.

mod plan;
mod report;
mod rule_files;
mod rules;

use anyhow::{Context, Result, bail, ensure};
use byleave_domain::ids;
use byleave_proto::v1::{Scope, SetPolicyRequest};

use super::{install, project, shutdown};
use byleave_client::{Client, local, rpc};
use byleave_output::{self as output, Format};
use byleave_runner::terminal;
use byleave_state::Settings;
use plan::Plan;

/// Set this machine up
///
/// Installs the hooks, brings in your hosts' own rules, registers this repository and checks
/// the sandbox.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave init\n  byleave init --dry-run")]
pub struct Args {
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Show what it would do, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let (home, settings) = (client.home(), Settings::load(client.home())?);
    let starts_server = client.given_url().is_none() && !local::is_running(home).await?;
    let plan = Plan::make(&client, &settings, !args.yes).await;
    let mut plan = plan.context("nothing was changed")?;
    if !args.format.json {
        output::print(&report::plan(&plan))?;
    }
    let agreed = match args.dry_run || args.yes || !plan.changes_anything() {
        true => Ok(()),
        false => ask(args.format).await,
    };
    let goes_ahead = agreed.is_ok() && !args.dry_run;
    if goes_ahead {
        carry_out(&mut plan, &client, &settings).await?;
    } else if starts_server {
        shutdown::end_local(home).await?;
    }
    if args.format.json {
        report::print_json(&plan, goes_ahead)?;
    } else if goes_ahead {
        output::print(&report::ending(&plan))?;
    } else if args.dry_run {
        output::print("\nNothing was changed.")?;
    }
    agreed?;
    let problems = Vec::from_iter(plan.problems());
    problems.iter().filter(|_| goes_ahead).for_each(|problem| output::complain(problem));
    ensure!(
        problems.is_empty() || !goes_ahead,
        "the rest is set up; mend the above, and run `byleave init` again"
    );
    Ok(())
}

/// Fails unless the person agrees.
async fn ask(format: Format) -> Result<()> {
    if format.json || !terminal::is_attended() {
        bail!("nothing was changed, since nobody is here to agree; run it again with --yes");
    }
    ensure!(terminal::agrees("\nGo ahead?", true).await?, "nothing was changed");
    Ok(())
}

/// The hooks come last, so that no call is decided before the person's denies are in force.
async fn carry_out(plan: &mut Plan, client: &Client, settings: &Settings) -> Result<()> {
    if let Some(repository) = plan.repository.as_mut().filter(|it| it.project.is_none()) {
        match project::register(client, repository.path.clone(), String::new()).await {
            Ok(registered) => repository.project = registered.project,
            Err(error) => repository.problem = Some(format!("{error:#}")),
        }
    }
    let project = plan.repository.as_ref().and_then(|repository| repository.project.as_ref());
    for update in &plan.rules.updates {
        let Some(text) = update.text.clone() else { continue };
        let project_id = match project {
            _ if !update.scope.in_project => String::new(),
            Some(project) => project.id.clone(),
            None => continue,
        };
        let request = SetPolicyRequest {
            request_id: ids::request_id(),
            text,
            scope: Some(Scope {
                project_id,
                agent: update.scope.agent.clone(),
                ..Scope::default()
            }),
            replaces_version: Some(update.replaces_version),
            ..Default::default()
        };
        let stored = client.call(rpc!(permission.set_policy), request).await;
        stored.context("the rules were not added, so no hooks were installed")?;
    }
    for found in plan.hosts.iter_mut().filter(|found| !found.changes.is_empty()) {
        let installed = install::record_dirs(found.host, client.home(), settings)
            .and_then(|()| found.changes.iter().try_for_each(install::Change::make));
        found.problem = installed.err().map(|error| format!("{error:#}"));
    }
    Ok(())
}
