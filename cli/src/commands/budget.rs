//! `byleave budget`

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_domain::{ids, records::Names};
use byleave_proto::v1::{
    Budget, BudgetPeriod, BudgetUnit, ListBudgetsRequest, RemoveBudgetRequest, SetBudgetRequest,
};

use super::values::not_blank;
use byleave_client::{Client, names, rpc};
use byleave_output::{self as output, Format, json, table, text};

/// Limit what agents spend, in tokens or dollars
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave budget set --usd 20\n  byleave budget list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set a budget, in place of one for the same work, period and unit
    ///
    /// It covers the work that matches every flag that you give. Below admin, it covers only your own.
    #[command(after_help = "Example:
  byleave budget set --usd 5 --per run
  byleave budget set --project billing --usd 400 --per month
  byleave budget set --owner ada@example.com --account work --tokens 20M")]
    Set(Set),
    /// List the budgets, with what is used of each
    #[command(after_help = "Example:\n  byleave budget list")]
    List,
    /// Remove budgets, which lets the calls that they hold go on
    #[command(after_help = "Example:\n  byleave budget remove bud-1f8s0c4bq2mh7d9k")]
    Remove {
        /// Ids, from `byleave budget list`
        #[arg(required = true, value_name = "BUDGET")]
        budgets: Vec<String>,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("limit").required(true).args(["tokens", "usd"]))]
struct Set {
    /// Only this project's runs: an id or a name
    #[arg(long, value_parser = not_blank)]
    project: Option<String>,
    /// Only this person's runs
    #[arg(long, value_parser = not_blank)]
    owner: Option<String>,
    /// Only work under this account, as `byleave usage` names it
    #[arg(long, value_parser = not_blank)]
    account: Option<String>,
    /// The limit in tokens, cached ones included, such as 500k or 20M
    #[arg(long, value_name = "N", value_parser = |typed: &str| amount(BudgetUnit::Tokens, typed))]
    tokens: Option<u64>,
    /// The limit in US dollars, as estimated
    #[arg(long, value_name = "X", value_parser = |typed: &str| amount(BudgetUnit::UsdMicros, typed))]
    usd: Option<u64>,
    /// For each run, or for all of them together by day or month, in UTC
    #[arg(long, default_value = "day")]
    per: Per,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Per {
    Run,
    Day,
    Month,
}

fn amount(unit: BudgetUnit, typed: &str) -> Result<u64, String> {
    unit.parse(typed).map_err(|problem| problem.to_string())
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let all = async || client.list(rpc!(session.list_budgets), ListBudgetsRequest::default()).await;
    let (budgets, verb) = match args.action {
        Action::Set(wanted) => (Vec::from_iter(set(&client, wanted).await?), Some("Set")),
        Action::List => (all().await?, None),
        Action::Remove { budgets } => {
            let (known, mut removed) = (all().await?, Vec::new());
            for typed in budgets {
                let budget_id = names::unique(&typed, known.iter().map(|it| it.id.clone()))?;
                let request = RemoveBudgetRequest { budget_id };
                removed.extend(client.call(rpc!(session.remove_budget), request).await?.budget);
            }
            (removed, Some("Removed"))
        }
    };
    if args.format.json {
        return json::print([("budgets", json::list(&budgets)?)]);
    }
    let names = client.names([]).await?;
    match verb {
        Some(verb) => budgets.iter().try_for_each(|it| output::print(&changed(verb, it, &names))),
        None => output::print(&listed(&budgets, &names)),
    }
}

async fn set(client: &Client, wanted: Set) -> Result<Option<Budget>> {
    let unit = if wanted.usd.is_some() { BudgetUnit::UsdMicros } else { BudgetUnit::Tokens };
    let period = match wanted.per {
        Per::Run => BudgetPeriod::Run,
        Per::Day => BudgetPeriod::Day,
        Per::Month => BudgetPeriod::Month,
    };
    let request = SetBudgetRequest {
        request_id: ids::request_id(),
        project_id: client.project_id(wanted.project.as_deref()).await?,
        owner: wanted.owner.unwrap_or_default(),
        account: wanted.account.unwrap_or_default(),
        period: period.into(),
        unit: unit.into(),
        limit: wanted.usd.or(wanted.tokens).unwrap_or_default(),
    };
    Ok(client.call(rpc!(session.set_budget), request).await?.budget)
}

/// Nothing for a budget per run, of which each run has its own.
fn used(budget: &Budget) -> Option<String> {
    (budget.period() != BudgetPeriod::Run)
        .then(|| format!("{}%: {}", budget.percent(), budget.standing()))
}

fn changed(verb: &str, budget: &Budget, names: &Names) -> String {
    let (allowance, coverage) =
        (budget.allowance(), budget.coverage(names.project(&budget.project_id)));
    let used = used(budget).map(|used| format!(" It is at {used}.")).unwrap_or_default();
    text::line(&format!("{verb} the budget of {allowance} for {coverage} ({}).{used}", budget.id))
}

fn listed(budgets: &[Budget], names: &Names) -> String {
    let rows = budgets.iter().map(|budget| {
        [
            budget.coverage(names.project(&budget.project_id)),
            budget.allowance(),
            used(budget).unwrap_or_default(),
            format!("{}{}", budget.set_by, if budget.by_admin { " (admin)" } else { "" }),
            budget.id.clone(),
        ]
    });
    let none = "No budgets. `byleave budget set --usd 20` sets one for each day.";
    table(["COVERS", "LIMIT", "USED", "SET BY", "BUDGET"], rows, none)
}
