//! `byleave policy test`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use byleave_policy::{Layer, Policy, PolicyFile, STARTER};
use byleave_proto::v1::{Call, CheckResponse, Machine, Place, Safeguards, Verdict};
use serde_json::{Value, json};

use super::{
    cases::{self, Case},
    file,
};
use byleave_output::{self as output, Format, json, text};

// The machine that every case is judged on.
const HOME: &str = "/home/user";
const STATE_DIR: &str = "/home/user/.local/share/byleave";
const PROJECT: &str = "/home/user/project";

/// Check that calls get the verdicts that you expect; needs no server
///
/// Calls are judged in an empty git work tree, so the result is the same on every machine.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  byleave policy test cases.jsonl --policy policy.jsonc

A line of cases.jsonl:
  {"tool": "bash", "input": {"command": "git push"}, "expect": "ask"}

A case may also have "id", "cwd", "sandbox": false for a machine without one, and "confined"
to expect a command to run in the sandbox or outside it."#)]
pub struct Args {
    /// Lines of `check --batch`, each with "expect"; or `-` for standard input
    cases: PathBuf,
    /// Judge by these files, weakest first [default: the starter policy]
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Judge by this file too, as the managed policy
    #[arg(long, value_name = "FILE")]
    managed: Option<PathBuf>,
}

struct Outcome {
    case: Case,
    checked: CheckResponse,
}

pub async fn run(args: &Args, format: Format) -> Result<()> {
    let files = args.policy.iter().chain(&args.managed).chain([&args.cases]);
    let from_input = files.filter(|path| path.as_os_str() == "-").count();
    ensure!(from_input <= 1, "only one file can be `-`; name the others");
    let ((policy, policy_names), name) = (policy(args)?, args.cases.display());
    let mut outcomes = Vec::new();
    for case in cases::read(&args.cases)? {
        let checked = check(&policy, &case).await;
        let checked = checked.with_context(|| format!("{name}:{}", case.line))?;
        outcomes.push(Outcome { case, checked });
    }
    let failures = Vec::from_iter(outcomes.iter().filter(|outcome| !outcome.has_passed()));
    let (total, failed) = (outcomes.len(), failures.len());
    if format.json {
        let cases = outcomes.iter().map(Outcome::json).collect();
        json::print([
            ("passed", (total - failed).into()),
            ("failed", failed.into()),
            ("cases", cases),
        ])?;
    } else {
        for failure in failures {
            output::print(&text::line(&format!("{name}:{}", failure.mismatch())))?;
        }
        let summary = format!("{} of {total} cases pass under {policy_names}.", total - failed);
        output::print(&text::line(&summary))?;
    }
    ensure!(failed == 0, "{failed} of {total} cases failed; change the policy or their `expect`");
    Ok(())
}

/// The policy, and the names of its files.
fn policy(args: &Args) -> Result<(Policy, String)> {
    let read = |path: &PathBuf| layer(path.display().to_string(), &file::read(path)?);
    let mut layers = args.policy.iter().map(read).collect::<Result<Vec<_>>>()?;
    for Layer { scope, file, .. } in &layers {
        if let Some(key) = file.managed_key() {
            bail!("`{key}` holds only in the managed policy; name {scope} with --managed");
        }
    }
    if layers.is_empty() {
        layers.push(layer("the starter policy".to_owned(), STARTER)?);
    }
    let managed = args.managed.as_ref().map(read).transpose()?;
    let names = Vec::from_iter(layers.iter().chain(&managed).map(|layer| layer.scope.as_str()));
    Ok((managed.iter().fold(Policy::compile(&layers), Policy::with_managed), names.join(", ")))
}

fn layer(scope: String, text: &str) -> Result<Layer> {
    let file = PolicyFile::parse(text.as_bytes()).with_context(|| format!("fix {scope}"))?;
    Ok(Layer { scope, version: 0, file })
}

async fn check(policy: &Policy, case: &Case) -> Result<CheckResponse> {
    let given = case.cwd.as_deref().unwrap_or_default();
    let cwd = match Path::new(given).strip_prefix("~") {
        Ok(below) => Path::new(HOME).join(below),
        Err(_) => Path::new(PROJECT).join(given),
    };
    let cwd = PathBuf::from_iter(cwd.components());
    let run_dir = if cwd.starts_with(PROJECT) { Path::new(PROJECT) } else { &cwd };
    let machine = Machine { home: HOME.into(), state_dir: STATE_DIR.into(), ..Machine::default() };
    let sandbox = case.sandbox.unwrap_or(true);
    let place = Place {
        machine: Some(machine),
        run_dir: run_dir.to_string_lossy().into_owned(),
        safeguards: Some(Safeguards { sandbox, snapshots: true, ..Safeguards::default() }),
        ..Place::default()
    };
    let call = Call {
        tool: case.tool.clone(),
        input_json: case.input.get().to_owned(),
        cwd: cwd.to_string_lossy().into_owned(),
        agent: case.agent.clone().unwrap_or_default(),
        ..Call::default()
    };
    Ok(byleave_permission::check_in_empty_work_tree(policy, call, &place).await?)
}

impl Outcome {
    fn has_passed(&self) -> bool {
        self.checked.verdict() == Verdict::from(self.case.expect)
            && self.case.confined.is_none_or(|expected| expected == self.checked.confined)
    }

    /// Its line's number and what went wrong, in the form that editors jump from.
    fn mismatch(&self) -> String {
        let Self { case, checked } = self;
        let id = match &case.id {
            Some(Value::String(id)) => format!("{id}: "),
            Some(id) => format!("{id}: "),
            None => String::new(),
        };
        let side =
            |confined: bool| if confined { " in the sandbox" } else { " outside the sandbox" };
        format!(
            "{}: {id}expected {}{}, got {}{}: {}",
            case.line,
            Verdict::from(case.expect),
            case.confined.map_or("", side),
            checked.verdict(),
            case.confined.map_or("", |_| side(checked.confined)),
            checked.reason,
        )
    }

    fn json(&self) -> Value {
        json!({
            "line": self.case.line,
            "id": self.case.id,
            "passed": self.has_passed(),
            "expect": Verdict::from(self.case.expect).to_string(),
            "decision": self.checked.verdict().to_string(),
            "confined": self.checked.confined,
            "reason": self.checked.reason,
        })
    }
}
