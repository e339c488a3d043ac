//! Projects and runs on a byleave server, and the ways to have a command judged there.

use byleave_disk as facts;
use byleave_domain::ids;
use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Sandbox, Server};

use crate::{
    commands::{self, Command, DIRS, WORDS},
    drive,
};

const PROJECTS: usize = 10;

/// One process with all roles on SQLite, and work for it.
pub struct Laptop {
    pub server: Server,
    pub work: Workload,
    pub home: Sandbox,
}

impl Laptop {
    pub async fn start(runs: usize, more_rules: usize) -> Self {
        let home = Sandbox::new();
        let (server, admin) = Server::local(&home).await;
        let machine = Machine { id: home.state("machine-id"), ..home.remote_machine() };
        let work = Workload::prepare(admin, &home, machine, runs, more_rules).await;
        Self { server, work, home }
    }

    pub fn pid(&self) -> u32 {
        self.server.process.id()
    }
}

pub struct Workload {
    pub admin: Client,
    pub agent: Client,
    pub machine: Machine,
    pub projects: Vec<Project>,
    pub runs: Vec<Run>,
}

impl Workload {
    /// Sets the policy, and starts Claude Code sessions in projects that have real files.
    pub async fn prepare(
        admin: Client,
        disk: &Sandbox,
        machine: Machine,
        runs: usize,
        more_rules: usize,
    ) -> Self {
        admin.set_policy(&commands::policy(more_rules)).await;
        let mut projects = Vec::new();
        for name in &WORDS[..PROJECTS] {
            let root = format!("home/code/{name}");
            for (dir, word) in DIRS.iter().flat_map(|dir| WORDS.map(|word| (dir, word))) {
                disk.write(&format!("{root}/{dir}/{word}.rs"), "");
            }
            projects.push(admin.register_as(&disk.path(&root), "", &machine.id).await);
        }
        let agent = admin.issue(Role::Agent, "").await;
        let mut work = Self { admin, agent, machine, projects, runs: Vec::new() };
        work.add_runs(runs).await;
        work
    }

    pub async fn add_runs(&mut self, count: usize) {
        drive::repeat(count, async |index| {
            let (dir, id) = (&self.projects[index % PROJECTS].checkouts[0].path, ids::random("host"));
            let start = format!(r#"{{"session_id":"{id}","cwd":"{dir}","hook_event_name":"SessionStart","source":"startup"}}"#);
            self.send(start).await;
        })
        .await;
        self.runs.clear();
        let mut list = ListRunsRequest { page_size: 1000, ..Default::default() };
        loop {
            let page = self.admin.session().list_runs(list.clone()).await.unwrap().into_inner();
            self.runs.extend(page.runs);
            list.page_token = page.next_page_token;
            if list.page_token.is_empty() {
                break;
            }
        }
    }

    /// Starts sessions in which an ask is denied at once, and so opens no gate.
    pub async fn start_headless(&self, count: usize) -> Vec<Agent> {
        drive::repeat(count, async |index| {
            let project = &self.projects[index % PROJECTS];
            let start = StartSessionRequest {
                project: project.id.clone(),
                cwd: project.checkouts[0].path.clone(),
                attendance: Attendance::Headless.into(),
                ..Default::default()
            };
            Agent::start(&self.agent, start).await
        })
        .await
    }

    /// Has the gateway decide the next command of one of those sessions.
    pub async fn decide_tool_call(&self, session: &Agent) {
        let command = commands::next();
        let request = DecideToolCallRequest {
            request_id: ids::request_id(),
            session_id: session.session_id.clone(),
            call: Some(bash(&session.run, &command.json)),
            ..Default::default()
        };
        let reply = self.agent.gateway().decide_tool_call(request).await.unwrap().into_inner();
        let would_ask = reply.verdict() == Verdict::Deny && reply.reason.contains("headless");
        let verdict = if would_ask { Verdict::Ask } else { reply.verdict() };
        assert_eq!(verdict, command.verdict, "{}: {}", command.text, reply.reason);
    }

    pub fn any_run(&self) -> &Run {
        &self.runs[rand::random_range(0..self.runs.len())]
    }

    /// Has `PermissionService` judge the next command. As with the peer, an ask is only a verdict.
    pub async fn decide(&self) {
        let (run, command) = (self.any_run(), commands::next());
        let session = &run.sessions[0];
        let stamp = Stamp {
            run_id: run.id.clone(),
            session_id: session.id.clone(),
            owner: run.owner.clone(),
            bound_project_id: run.bound_project_id.clone(),
            adapter: session.adapter.clone(),
            stage: session.stage.clone(),
            ..Default::default()
        };
        let request = DecideRequest {
            request_id: ids::request_id(),
            stamp: Some(stamp),
            call: Some(bash(run, &command.json)),
            place: Some(Place {
                machine: run.machine.clone(),
                run_dir: run.dir.clone(),
                ..Default::default()
            }),
            ask_in_host: true,
            ..Default::default()
        };
        let decision =
            self.admin.permission().decide(request).await.unwrap().into_inner().decision.unwrap();
        assert_eq!(decision.verdict(), command.verdict, "{}: {}", command.text, decision.reason);
    }

    /// The same through the gateway, from Claude Code's own payload and with an agent's token.
    pub async fn host_event(&self) {
        let command = commands::next();
        verify(&self.send(payload(self.any_run(), command)).await.host_reply, command);
    }

    /// Opens a gate, with the lease that a hook gives it.
    pub async fn ask(&self, run: &Run) -> String {
        let mut request = DecideToolCallRequest {
            request_id: ids::request_id(),
            session_id: run.sessions[0].id.clone(),
            call: Some(bash(run, &commands::next_with(Verdict::Ask).json)),
            lease_seconds: 60,
            ..Default::default()
        };
        loop {
            let reply =
                self.agent.gateway().decide_tool_call(request.clone()).await.unwrap().into_inner();
            let Some(need) = &reply.need_facts else {
                assert_eq!(reply.verdict(), Verdict::Ask);
                return reply.gate_id;
            };
            facts::gather(need, request.facts.get_or_insert_default());
        }
    }

    async fn send(&self, payload: String) -> HandleHostEventResponse {
        let mut request = HandleHostEventRequest {
            request_id: ids::request_id(),
            host: "claude-code".into(),
            payload: payload.into(),
            machine: Some(self.machine.clone()),
            ask_in_host: true,
            ..Default::default()
        };
        loop {
            let reply =
                self.agent.gateway().handle_host_event(request.clone()).await.unwrap().into_inner();
            let Some(need) = &reply.need_facts else { return reply };
            facts::gather(need, request.facts.get_or_insert_default());
        }
    }
}

fn bash(run: &Run, command_json: &str) -> Call {
    let input_json = format!(r#"{{"command":{command_json}}}"#);
    Call { tool: "bash".into(), input_json, cwd: run.dir.clone(), ..Default::default() }
}

/// What Claude Code gives its hook before it runs `command`.
pub fn payload(run: &Run, command: &Command) -> String {
    let (id, dir, command) = (&run.sessions[0].host_session_id, &run.dir, &command.json);
    format!(
        r#"{{"session_id":"{id}","transcript_path":"/home/dev/.claude/projects/code/{id}.jsonl","cwd":"{dir}","permission_mode":"default","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{{"command":{command},"description":"Check the work so far"}},"tool_use_id":"toolu_01"}}"#
    )
}

pub fn verify(host_reply: &str, command: &Command) {
    let expected = format!(r#""permissionDecision":"{}""#, command.verdict);
    assert!(host_reply.contains(&expected), "{}: {host_reply}", command.text);
}
