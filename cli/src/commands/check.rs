//! `byleave check`

use std::{
    collections::HashMap,
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use byleave_disk::git;
use byleave_domain::prelude::*;
use byleave_policy::{Layer, Policy, PolicyFile};
use byleave_proto::v1::{Call, CheckRequest, CheckResponse, Place, Safeguards, Stamp, Verdict};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, decision, json};
use byleave_state::{Home, Settings};
use byleave_undo::Conversation;

/// Explain the verdict that a call would get
///
/// The call is neither run nor recorded.
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave check 'git -C lib push --force'
  byleave check --tool read .env
  byleave check --tool edit --input '{\"path\": \"a.rs\", \"oldText\": \"a\", \"newText\": \"b\"}'
  byleave check --policy team.json --policy project.json --batch < calls.jsonl")]
pub struct Args {
    /// The shell command, quoted or after `--`; with --tool, the path, name or URL
    #[arg(required_unless_present_any = ["batch", "input"], conflicts_with_all = ["batch", "input"])]
    #[arg(value_name = "COMMAND")]
    subject: Vec<String>,
    /// The tool
    #[arg(long, default_value = "bash", conflicts_with = "batch")]
    tool: String,
    /// The tool's whole input
    #[arg(long, value_name = "JSON", conflicts_with = "batch")]
    input: Option<String>,
    /// The call's directory [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Judge by these files, weakest first, with no server
    #[arg(long, value_name = "FILE", conflicts_with_all = ["run", "project", "agent", "stage"])]
    policy: Vec<PathBuf>,
    /// Read lines of {"tool","input","cwd"}, and write a line with "decision" for each
    #[arg(long)]
    batch: bool,
    /// As a call of this run, with its project, directory and grants
    #[arg(long, conflicts_with = "project")]
    run: Option<String>,
    /// As a call in this project [default: the one that holds the directory]
    #[arg(long)]
    project: Option<String>,
    /// As a call by this agent or subagent
    #[arg(long)]
    agent: Option<String>,
    /// As a call in this stage [default: the run's, or dev]
    #[arg(long)]
    stage: Option<String>,
    #[command(flatten)]
    format: Format,
}

/// One line of a batch.
#[derive(Deserialize)]
struct Line {
    id: Option<Value>,
    tool: String,
    input: Option<Box<RawValue>>,
    cwd: Option<PathBuf>,
    agent: Option<String>,
}

enum Judge {
    Files(Box<Policy>, Place),
    Server(Client, Box<CheckRequest>),
}

/// A request without its call, by directory. Placing a directory runs git.
type Placed = HashMap<String, CheckRequest>;

pub async fn run(args: Args) -> Result<()> {
    let judge = if args.policy.is_empty() { server(&args).await? } else { files(&args.policy)? };
    if args.batch {
        return batch(&judge, &args).await;
    }
    let input = match &args.input {
        Some(input) => input.clone(),
        None => input_about(&args.tool, &args.subject)?.to_string(),
    };
    let checked = judge.check(call(&args, &args.tool, input, None)?, &mut Placed::new()).await?;
    if args.format.json {
        return json::print([
            ("decision", checked.verdict().to_string().into()),
            ("confined", checked.confined.into()),
            ("check", json::one(&checked)?),
        ]);
    }
    output::print(&decision::explanation(&checked))
}

/// A line that cannot be evaluated is denied, as a live call would be, so replies stay in step.
async fn batch(judge: &Judge, args: &Args) -> Result<()> {
    let (mut faults, mut placed) = (Vec::new(), Placed::new());
    for (bytes, number) in io::BufRead::split(io::stdin().lock(), b'\n').zip(1..) {
        let bytes = bytes.context("cannot read standard input")?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if bytes.is_empty() {
            continue;
        }
        let mut id = None;
        let checked: Result<CheckResponse> = async {
            let line: Line = serde_json::from_slice(bytes)?;
            id = line.id;
            let input = line.input.map(|input| input.get().to_owned()).unwrap_or_default();
            let call = call(args, &line.tool, input, line.cwd)?;
            judge
                .check(
                    Call { agent: line.agent.unwrap_or_else(|| call.agent.clone()), ..call },
                    &mut placed,
                )
                .await
        }
        .await;
        let (checked, error) = match checked {
            Ok(checked) => (checked, String::new()),
            Err(error) => {
                faults.push(format!("line {number}: {error:#}"));
                let reason = format!("{error:#}");
                (
                    CheckResponse {
                        verdict: Verdict::Deny.into(),
                        reason: reason.clone(),
                        ..Default::default()
                    },
                    reason,
                )
            }
        };
        json::print_line([
            ("id", id.unwrap_or_default()),
            ("decision", checked.verdict().to_string().into()),
            ("confined", checked.confined.into()),
            ("reason", checked.reason.into()),
            ("parts", json::list(&checked.parts)?),
            ("error", error.into()),
        ])?;
    }
    match faults.first() {
        Some(first) => bail!("{} of the lines could not be evaluated; fix {first}", faults.len()),
        None => Ok(()),
    }
}

fn call(args: &Args, tool: &str, input_json: String, cwd: Option<PathBuf>) -> Result<Call> {
    let here = env::current_dir().context("cannot read the current directory")?;
    let cwd = [args.cwd.as_ref(), cwd.as_ref()]
        .into_iter()
        .flatten()
        .fold(here, |base, next| base.join(next));
    let cwd = cwd.to_str().context("the directory is not UTF-8; rename it")?.to_owned();
    Ok(Call {
        tool: tool.to_owned(),
        input_json,
        cwd,
        agent: args.agent.clone().unwrap_or_default(),
        ..Call::default()
    })
}

/// The least input with which `tool` is about `subject`.
fn input_about(tool: &str, subject: &[String]) -> Result<Value> {
    let subject = match subject {
        [whole] => whole.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    Ok(match tool {
        "bash" => json!({"command": subject}),
        "write" => json!({"path": subject, "content": ""}),
        "edit" => json!({"path": subject, "oldText": "", "newText": ""}),
        "grep" | "find" => json!({"path": subject, "pattern": "*"}),
        "skill" => json!({"name": subject}),
        "mcp" => json!({"tool": subject}),
        "web_fetch" => json!({"url": subject}),
        "network" => {
            let endpoint = byleave_policy::Endpoint::of_url(&subject)
                .with_context(|| format!("`{subject}` is not a host; write it as docs.rs:443"))?;
            json!({"host": endpoint.host(), "port": endpoint.port()})
        }
        _ => json!({"path": subject}),
    })
}

fn files(paths: &[PathBuf]) -> Result<Judge> {
    let layer = |path: &PathBuf| {
        let scope = path.display().to_string();
        let bytes = fs::read(path).with_context(|| format!("cannot read {scope}"))?;
        let file = PolicyFile::parse(&bytes).with_context(|| format!("fix {scope}"))?;
        Ok(Layer { scope, version: 0, file })
    };
    let policy = Policy::compile(&paths.iter().map(layer).collect::<Result<Vec<_>>>()?);
    Ok(Judge::Files(policy.into(), this_machine(&Home::from_env()?)?))
}

fn this_machine(home: &Home) -> Result<Place> {
    let settings = Settings::in_force(home)?;
    let machine = Some(home.machine(settings.account.unusual_dirs(None))?);
    let sandbox = byleave_sandbox::probe(home, &settings).is_ok();
    let safeguards =
        Some(Safeguards { sandbox, path_dirs: byleave_sandbox::path_dirs(), ..Default::default() });
    Ok(Place { machine, safeguards, ..Place::default() })
}

/// Whether a hook would promise a snapshot for a call in `cwd`.
fn can_snapshot(cwd: &str) -> Result<bool> {
    let home = Home::from_env()?;
    Ok(Conversation::new(&home, "check").can_snapshot(&Settings::in_force(&home)?, cwd.as_ref()))
}

async fn server(args: &Args) -> Result<Judge> {
    let client = Client::admin()?;
    let mut place = this_machine(client.home())?;
    let bound_project_id = client.project_id(args.project.as_deref()).await?;
    let mut stamp = Stamp { bound_project_id, stage: "dev".into(), ..Stamp::default() };
    if let Some(run_id) = args.run.clone() {
        let run = client.run(&run_id).await?;
        stamp.stage = run.sessions.last().map_or(stamp.stage, |session| session.stage.clone());
        place.scratch = run.is_in_scratch();
        (stamp.run_id, stamp.owner, stamp.bound_project_id) =
            (run.id, run.owner, run.bound_project_id);
        (place.run_dir, place.inherited) = (run.dir, run.inherited);
    }
    stamp.stage = args.stage.clone().unwrap_or(stamp.stage);
    Ok(Judge::Server(
        client,
        CheckRequest { stamp: Some(stamp), place: Some(place), ..Default::default() }.into(),
    ))
}

/// The directory of a session that starts in `cwd` outside every project, or nothing if it is `cwd`.
fn work_tree_above(cwd: &str) -> String {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    let is_above = |root: &String| fs::canonicalize(cwd).is_ok_and(|cwd| cwd != Path::new(root));
    let root = git::repository(cwd).map(|found| found.root).filter(is_above);
    root.filter(|root| git::may_be_project(root, &home.to_string_lossy())).unwrap_or_default()
}

impl Judge {
    async fn check(&self, call: Call, placed: &mut Placed) -> Result<CheckResponse> {
        let template = match placed.get(&call.cwd) {
            Some(known) => known.clone(),
            None => {
                let template = self.place(&call.cwd).await?;
                placed.entry(call.cwd.clone()).or_insert(template).clone()
            }
        };
        Ok(match self {
            Self::Files(policy, _) => {
                byleave_permission::check_locally(policy, call, template.place.unwrap_or_default())
                    .await?
            }
            Self::Server(client, _) => {
                let request = CheckRequest { call: Some(call), ..template };
                client.call_with_facts(rpc!(permission.check), request).await?
            }
        })
    }

    /// The stamp and place of a session that starts in `cwd`, unless a run was named.
    async fn place(&self, cwd: &str) -> Result<CheckRequest> {
        let (client, mut template) = match self {
            Self::Files(_, place) => {
                (None, CheckRequest { place: Some(place.clone()), ..Default::default() })
            }
            Self::Server(client, template) => (Some(client), CheckRequest::clone(template)),
        };
        let (stamp, place) =
            (template.stamp.get_or_insert_default(), template.place.get_or_insert_default());
        place.safeguards.get_or_insert_default().snapshots = can_snapshot(cwd)?;
        if !stamp.run_id.is_empty() {
            return Ok(template);
        }
        place.run_dir = work_tree_above(cwd);
        if let Some(client) = client {
            let found = client.locate(cwd).await?;
            place.inherited = found.inherited;
            let is_wanted =
                |id: &String| stamp.bound_project_id.is_empty() || stamp.bound_project_id == *id;
            if let Some(id) = found.project.map(|project| project.id).filter(is_wanted) {
                (stamp.bound_project_id, place.run_dir) = (id, found.checkout_path);
            }
        }
        Ok(template)
    }
}
