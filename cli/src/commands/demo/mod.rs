//! `byleave demo`: the main job through the real services, with the agent and the person scripted.

mod busy_day;
mod merge;
mod safeguards;

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use byleave_proto::v1::{self, Verdict};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use byleave_client::{Client, rpc};
use byleave_output::{decision, gate, record, say, text};
use byleave_runner::progress;
use byleave_server::{Options, Server};
use byleave_state::{Home, Settings, TokenFile};

use self::safeguards::Protection;

const PROMPT: &str = "Fix the rounding in billing";

/// A script of the project's, whose text no rule sees.
const CHECK: &str = r#"grep -q round invoice.py && echo "rounding: ok"
grep STRIPE_KEY .env || echo "STRIPE_KEY: not visible"
"#;

/// Show the main job with a scripted agent
///
/// It needs no account, and leaves nothing behind.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave demo\n  byleave demo --console")]
pub struct Args {
    /// Fill the web console with scripted runs, and serve it until Ctrl-C
    #[arg(long)]
    console: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("byleave-demo-").tempdir()?;
    let root = scratch.path().canonicalize()?;
    let home = Home::open(&root.join("state"))?;
    let settings = Settings::parse("desktop_notifications = false\nautopilot_seconds = 600")?;
    let options = Options {
        listen: "127.0.0.1:0".into(),
        roles: Default::default(),
        database: settings.database(&home),
        database_connections: byleave_db::CONNECTIONS,
        peers: Default::default(),
        tls: None,
        allow_plaintext: false,
        settings,
        autostarted: false,
        health: Default::default(),
    };
    let shutdown = CancellationToken::new();
    let server = Server::start(&home, options, shutdown.clone()).await?;
    let played =
        if args.console { busy_day::serve(&home, &root).await } else { play(&home, &root).await };
    shutdown.cancel();
    server.finished().await?;
    played
}

async fn play(home: &Home, root: &Path) -> Result<()> {
    let (website, billing) = (root.join("website"), root.join("billing"));
    fs::create_dir(&website)?;
    fs::create_dir(&billing)?;
    fs::write(billing.join("invoice.py"), "total = int(net * 1.2)\n")?;
    fs::write(billing.join(".env"), "STRIPE_KEY=made-up\n")?;
    fs::write(billing.join("check.sh"), CHECK)?;
    fs::write(billing.join(".gitignore"), ".env\n")?;
    // Without git, nothing can be undone or merged, and the demo shows the asks instead.
    let has_git = merge::first_commit(&billing);
    say("This agent is scripted, and so are the answers. The services are the real ones, in a");
    say("temporary directory.");

    say("\n1. An agent starts with no project, and is told which ones are registered.\n");
    let demo = Demo::start(home, &website).await?;

    say(
        "\n2. None fits, so it ends its turn on a question. A person answers, and the run is bound.\n",
    );
    demo.bind(&billing).await?;
    let billing = if has_git { demo.enter_worktree(&billing).await? } else { billing };

    say(
        "\n3. It edits and runs commands unasked. Secrets stay hidden, and a push needs a person.\n",
    );
    let protection = Protection::new(home);
    let (old, new) = ("int(net * 1.2)", "round(net * 1.2, 2)");
    let tool =
        async |tool, input, purpose| demo.tool(&protection, &billing, tool, input, purpose).await;
    tool("read", json!({"path": "invoice.py"}), "").await?;
    tool("bash", json!({"command": "ls && cat .env"}), "Look around").await?;
    tool("edit", json!({"path": "invoice.py", "oldText": old, "newText": new}), "Round to cents")
        .await?;
    fs::write(billing.join("invoice.py"), format!("total = {new}\n"))?;
    tool("bash", json!({"command": "sh check.sh"}), "Run the checks").await?;
    tool("bash", json!({"command": "git push --force"}), "Publish the fix").await?;

    say("\n4. The record says which project, which agent, and who allowed what.\n");
    demo.show_record().await?;
    if has_git {
        say("5. It says that it is ready. A person sees the change, and merges it.\n");
        demo.merge().await?;
    }
    Ok(())
}

struct Demo {
    agent: Client,
    person: Client,
    session_id: String,
    run_id: String,
}

impl Demo {
    async fn start(home: &Home, project: &Path) -> Result<Self> {
        let agent = Client::of_running(home, TokenFile::Agent)?;
        let person = Client::of_running(home, TokenFile::Person)?;
        let (machine, path) = (home.machine(Vec::new())?, project.to_string_lossy().into_owned());
        let register = v1::RegisterProjectRequest {
            path: path.clone(),
            machine: machine.id.clone(),
            ..Default::default()
        };
        person.call_with_facts(rpc!(registry.register_project), register).await?;
        let start = v1::StartSessionRequest {
            topic: true,
            host: "demo".into(),
            adapter: Some(v1::Adapter { name: "scripted".into(), ..Default::default() }),
            machine: Some(machine),
            prompt: PROMPT.into(),
            ..Default::default()
        };
        let started = agent.call_with_facts(rpc!(gateway.start_session), start).await?;
        progress::user_message(PROMPT);
        for listed in started.context.lines().filter(|line| line.contains(&path)) {
            say(&format!("  in its context: {}", text::line(listed)));
        }
        let run_id = started.run.unwrap_or_default().id;
        Ok(Self { agent, person, session_id: started.session_id, run_id })
    }

    async fn bind(&self, dir: &Path) -> Result<()> {
        let block =
            json!({"title": "Register billing as a project?", "path": dir.to_string_lossy()});
        let message =
            format!("Billing is not registered yet.\n```await-create-project\n{block}\n```");
        let asked = self.end_turn(message).await?.gate.context("the turn opened no gate")?;
        let outcome = self.answer(&asked.id, "approve").await?;
        ensure!(!outcome.project_id.is_empty(), "the run was not bound: {}", outcome.message);
        progress::bound(&outcome.project_id);
        progress::user_message(&outcome.message);
        Ok(())
    }

    async fn tool(
        &self,
        protection: &Protection,
        dir: &Path,
        tool: &str,
        input: Value,
        purpose: &str,
    ) -> Result<()> {
        let call = v1::Call {
            tool: tool.into(),
            input_json: input.to_string(),
            cwd: dir.to_string_lossy().into_owned(),
            purpose: purpose.into(),
            ..Default::default()
        };
        progress::tool_call(&call);
        let request = v1::DecideToolCallRequest {
            session_id: self.session_id.clone(),
            call: Some(call),
            safeguards: Some(protection.safeguards(dir)),
            ..Default::default()
        };
        let decided = self.agent.call_with_facts(rpc!(gateway.decide_tool_call), request).await?;
        match decided.verdict() {
            Verdict::Allow => {
                let command = input.get("command").and_then(Value::as_str).unwrap_or_default();
                protection.apply(decided.enforcement.unwrap_or_default(), command, dir).await?;
            }
            Verdict::Ask => {
                // The scripted person approves the fix and nothing else.
                self.answer(&decided.gate_id, if tool == "edit" { "allow" } else { "deny" })
                    .await?;
            }
            Verdict::Deny | Verdict::Unspecified => progress::tool_error(&decided.reason),
        }
        Ok(())
    }

    async fn end_turn(&self, message: String) -> Result<v1::EndTurnResponse> {
        progress::agent_text(&message);
        let request = v1::EndTurnRequest {
            session_id: self.session_id.clone(),
            message,
            ..Default::default()
        };
        Ok(self.agent.call_with_facts(rpc!(gateway.end_turn), request).await?)
    }

    /// Shows a gate and answers it as the person, then returns what the waiting agent is told.
    async fn answer(&self, gate_id: &str, option: &str) -> Result<v1::Outcome> {
        let get = v1::GetGateRequest { gate_id: gate_id.into() };
        say(&gate::full(
            &self.person.call(rpc!(gate.get_gate), get).await?.gate.unwrap_or_default(),
        ));
        say(&format!("$ byleave answer {gate_id} {option}"));
        let answer = v1::AnswerGateRequest {
            gate_id: gate_id.into(),
            options: vec![option.into()],
            ..Default::default()
        };
        let answered = self.person.call(rpc!(gate.answer_gate), answer).await?;
        say(&gate::settlement(&answered.gate.unwrap_or_default()));
        Ok(self.agent.wait(gate_id, "").await?.outcome.unwrap_or_default())
    }

    async fn show_record(&self) -> Result<()> {
        let run = self.person.run(&self.run_id).await?;
        let events = v1::ListEventsRequest {
            run_id: self.run_id.clone(),
            with_text: true,
            ..Default::default()
        };
        let events = self.person.list(rpc!(session.list_events), events).await?;
        let decisions = v1::ListDecisionsRequest::default();
        let decisions = self.person.list(rpc!(permission.list_decisions), decisions).await?;
        let names = self.person.names([run.id.clone()]).await?;
        let entries = Vec::from_iter(events.iter().filter_map(|event| record::entry(&run, event)));
        say(&format!("$ byleave log last\n{}\n{}\n", record::heading(&run), entries.join("\n")));
        say(&format!("$ byleave decisions\n{}\n", decision::list(&decisions, &names)));
        say(&format!("$ byleave status\n{}\n", record::runs(&[run])));
        Ok(())
    }
}
