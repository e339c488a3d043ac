//! `byleave policy replay`

use std::path::PathBuf;

use anyhow::{Context, Result};
use byleave_domain::limits::clip;
use byleave_proto::v1::{ListDecisionsRequest, ReplayPolicyRequest, Replayed, Verdict};

use super::{ScopeArgs, file};
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record::time, table};

/// Evaluating is slower than listing, and each page must come back within a call's deadline.
const PAGE_SIZE: u32 = 200;

/// Show which past decisions a file would change, without setting it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave policy replay stricter.jsonc --project billing")]
pub struct Args {
    /// JSON with comments, or `-` for standard input
    file: PathBuf,
    /// Only this run's decisions
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub async fn run(args: Args, format: Format) -> Result<()> {
    let (client, text) = (Client::admin()?, file::read(&args.file)?);
    let scope = args.scope.resolve(&client).await?;
    let mut decisions = ListDecisionsRequest {
        run_id: client.run_id(args.run.as_deref()).await?,
        project_id: scope.clone().unwrap_or_default().project_id,
        page_size: PAGE_SIZE,
        ..Default::default()
    };
    let (mut changes, mut examined) = (Vec::new(), 0);
    loop {
        let (text, scope) = (text.clone(), scope.clone());
        let request = ReplayPolicyRequest { text, scope, decisions: Some(decisions.clone()) };
        let page = client.call(rpc!(permission.replay_policy), request).await;
        let page = page.with_context(|| format!("{} was not replayed", args.file.display()))?;
        changes.extend(page.changes);
        examined += u64::from(page.examined);
        decisions.page_token = page.next_page_token;
        if decisions.page_token.is_empty() {
            break;
        }
    }
    if format.json {
        return json::print([("examined", examined.into()), ("changes", json::list(&changes)?)]);
    }
    let unknown = changes.iter().filter(|change| change.verdict() == Verdict::Unspecified).count();
    let mut summary = format!("{} of {examined} decisions would change.", changes.len() - unknown);
    if unknown > 0 {
        summary.push_str(&format!(" {unknown} could not be evaluated again."));
    }
    let header = ["TIME", "WAS", "WOULD BE", "TOOL", "SUBJECT", "WHY"];
    let table = table(header, changes.into_iter().map(row), "");
    output::print(format!("{table}\n{summary}").trim_start())
}

fn row(change: Replayed) -> [String; 6] {
    let verdict = match change.verdict() {
        Verdict::Unspecified => "unknown".to_owned(),
        verdict => placed(verdict, change.confined),
    };
    let decision = change.decision.unwrap_or_default();
    let (was, subject) = (
        placed(decision.policy_verdict(), decision.confined),
        clip(&decision.subject, 60).into_owned(),
    );
    [time(decision.created_at), was, verdict, decision.tool, subject, change.reason]
}

fn placed(verdict: Verdict, confined: bool) -> String {
    if confined { format!("{verdict} (sandbox)") } else { verdict.to_string() }
}
