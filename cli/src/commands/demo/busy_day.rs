//! `byleave demo --console`: several scripted agents, some of them waiting for an answer.

use std::{fs, path::Path};

use anyhow::Result;
use byleave_proto::v1::*;
use serde_json::{Value, json};

use crate::commands::console;
use byleave_client::{Client, rpc};
use byleave_output::say;
use byleave_process::signals::Stop;
use byleave_state::{Home, TokenFile};

const OLD_TOTAL: &str = "def total(net, rate):\n    return int(net * (1 + rate))\n";
const NEW_TOTAL: &str = "def total(net, rate):\n    gross = Decimal(net) * (1 + rate)\n    return gross.quantize(CENT, ROUND_HALF_EVEN)\n";
const REPORT: &str = "```show-markdown\n# Where the cents went\nTotals were **truncated**, not rounded.\n\n\
    | Net | Before | After |\n|---|---|---|\n| 9.99 | 11 | 11.99 |\n| 0.45 | 0 | 0.54 |\n```";

pub async fn serve(home: &Home, root: &Path) -> Result<()> {
    let (mut stop, client) = (Stop::listen()?, Client::of_running(home, TokenFile::Person)?);
    for name in ["billing", "website", "mobile-api"] {
        fs::create_dir(root.join(name))?;
        let path = root.join(name).to_string_lossy().into_owned();
        client
            .call(
                rpc!(registry.register_project),
                RegisterProjectRequest { path, ..Default::default() },
            )
            .await?;
    }
    play(&client).await?;
    say(
        "The agents are scripted and the services real. This link works once; Ctrl-C ends the demo.",
    );
    say(&console::link(&client).await?);
    console::open_browser(&client).await?;
    stop.requested().await;
    Ok(())
}

async fn play(client: &Client) -> Result<()> {
    let docs =
        Scripted::start(client, "Update the API reference", "mobile-api", ["pi", "", "sonnet"])
            .await?;
    for command in ["git log --oneline", "rg TODO docs", "npm test", "npm test -- api", "cat .env"]
    {
        docs.settle(docs.bash(command, "").await?, "allow", None).await?;
    }
    docs.end_turn("```ready-for-merge\n```", 48_200).await?;
    client
        .call(
            rpc!(gateway.end_session),
            EndSessionRequest { session_id: docs.session_id, ..Default::default() },
        )
        .await?;

    let billing =
        Scripted::start(client, "Fix the rounding in billing", "", ["claude", "cc-work", "opus"])
            .await?;
    let project = client.project_id(Some("billing")).await?;
    billing
        .settle(billing.end_turn("```await-bind-project\n{}\n```", 12_400).await?, &project, None)
        .await?;
    billing.call("read", json!({"path": "invoice.py"}), "").await?;
    billing
        .settle(
            billing.bash("pytest -q", "Run the tests").await?,
            "allow",
            Some(GrantScope::Project),
        )
        .await?;
    billing.settle(billing.bash("pip install money", "Use a library").await?, "deny", None).await?;
    billing.end_turn(REPORT, 131_900).await?;

    let site =
        Scripted::start(client, "Ship the pricing page", "website", ["codex", "", "gpt-5.5"])
            .await?;
    site.end_turn("The page is built.", 76_300).await?;
    site.bash("git status && git push --force origin main", "Publish the rebased branch").await?;
    let edit = json!({"path": "invoice.py", "oldText": OLD_TOTAL, "newText": NEW_TOTAL});
    billing.call("edit", edit, "Round to cents instead of truncating").await?;

    let queue =
        Scripted::start(client, "Add a job queue", "mobile-api", ["gemini", "", "gemini-2.5-pro"])
            .await?;
    let question = json!({"title": "Which queue should the jobs use?", "recommended": "pg", "options": [
        {"id": "pg", "label": "PostgreSQL", "detail": "Already deployed"},
        {"id": "redis", "label": "Redis", "detail": "Faster, but one more server"},
    ]});
    queue.end_turn(&format!("```await-choices\n{question}\n```"), 33_700).await.map(drop)
}

struct Scripted<'a> {
    client: &'a Client,
    session_id: String,
    /// As its host would report it.
    model: &'static str,
}

impl<'a> Scripted<'a> {
    async fn start(
        client: &'a Client,
        prompt: &str,
        project: &str,
        identity: [&'static str; 3],
    ) -> Result<Self> {
        let reported = match identity {
            [.., "opus"] => "claude-opus-5-6",
            [.., "sonnet"] => "claude-sonnet-5-6",
            [.., model] => model,
        };
        let [name, binary, model] = identity.map(str::to_owned);
        let attendance =
            if project.is_empty() { Attendance::Attended } else { Attendance::Autopilot };
        let start = StartSessionRequest {
            topic: project.is_empty(),
            project: project.into(),
            prompt: prompt.into(),
            host: "demo".into(),
            adapter: Some(Adapter { name, binary, model }),
            attendance: attendance.into(),
            ..Default::default()
        };
        Ok(Self {
            client,
            session_id: client.call(rpc!(gateway.start_session), start).await?.session_id,
            model: reported,
        })
    }

    async fn bash(&self, command: &str, purpose: &str) -> Result<String> {
        self.call("bash", json!({"command": command}), purpose).await
    }

    /// Returns the id of the ask, if it raises one.
    async fn call(&self, tool: &str, input: Value, purpose: &str) -> Result<String> {
        let call = Call {
            tool: tool.into(),
            input_json: input.to_string(),
            purpose: purpose.into(),
            ..Call::default()
        };
        let request = DecideToolCallRequest {
            session_id: self.session_id.clone(),
            call: Some(call),
            ..Default::default()
        };
        Ok(self.client.call(rpc!(gateway.decide_tool_call), request).await?.gate_id)
    }

    /// Returns the id of the gate, if it opens one.
    async fn end_turn(&self, message: &str, input_tokens: u64) -> Result<String> {
        let usage =
            Some(Usage { input_tokens, output_tokens: input_tokens / 12, ..Usage::default() });
        let request = EndTurnRequest {
            session_id: self.session_id.clone(),
            message: message.into(),
            usage,
            model: self.model.into(),
            ..Default::default()
        };
        Ok(self.client.call(rpc!(gateway.end_turn), request).await?.gate.unwrap_or_default().id)
    }

    async fn settle(
        &self,
        gate_id: String,
        option: &str,
        remember: Option<GrantScope>,
    ) -> Result<()> {
        let remember =
            remember.map(|scope| Remember { scope: scope.into(), ..Remember::default() });
        if !gate_id.is_empty() {
            let answer = AnswerGateRequest {
                gate_id,
                options: vec![option.into()],
                remember,
                ..Default::default()
            };
            self.client.call(rpc!(gate.answer_gate), answer).await?;
        }
        Ok(())
    }
}
