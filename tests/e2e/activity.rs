//! Who needs a person, what was said, and the names that lists give to things.

use byleave_db::{Db, sql};
use byleave_disk::process;
use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, HostSession, Model, RealHost, Sandbox, Server, Step, eventually,
    postgres_database, tools,
};
use prost::Message;
use serde_json::{Value, json};

use crate::{notifications::Receiver, questions::databases};

const SECRET: &str = "ghp_madeup0123456789abcdef";

async fn shown(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.byleave(args).run().await.success()
}

async fn newest(sandbox: &Sandbox) -> Value {
    sandbox.json(&["status"]).await["runs"][0].take()
}

async fn prompt(host: &HostSession<'_>, text: &str) {
    host.reply(host.payload("UserPromptSubmit", json!({"prompt": text}))).await;
}

async fn end_as(agent: &Agent, status: RunStatus) {
    let (session_id, status) = (agent.session_id.clone(), status.into());
    let request = EndSessionRequest { session_id, status, ..Default::default() };
    agent.client.gateway().end_session(request).await.unwrap();
}

#[tokio::test]
async fn a_session_is_idle_working_waiting_or_silent_and_calls_are_signs_of_life() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let activity = async || newest(&sandbox).await["activity"].take();
    host.reply(host.payload("SessionStart", json!({}))).await;
    assert_eq!(activity().await, "idle");
    prompt(&host, "Fix it").await;
    let began = newest(&sandbox).await;
    assert_eq!(json!([began["activity"], began["silent"]]), json!(["working", false]));
    host.reply(host.bash("ls")).await;
    assert_eq!(newest(&sandbox).await["active_at"], began["active_at"], "a call wrote to its run");

    let hook = host.fire(host.bash("git push"));
    let ask = admin.next_gate("ask").await;
    eventually("waiting", async || (activity().await == "waiting").then_some(())).await;
    admin.answer(&ask.id, "deny").await.unwrap();
    hook.finish().await;
    assert_eq!(activity().await, "working");
    host.reply(host.stop("Done.")).await;
    assert!(shown(&sandbox, &["status"]).await.contains(" idle "));
    // As when a background task ends, and the host goes on with no prompt.
    host.reply(host.bash("ls")).await;
    assert_eq!(activity().await, "working");

    server.process.kill().await;
    sandbox.configure("silent_seconds = 1");
    server.restart().await;
    let silent = async || Some(newest(&sandbox).await).filter(|run| run["silent"] == true);
    let before = eventually("silence", silent).await;
    assert!(shown(&sandbox, &["status"]).await.contains(", silent "));
    host.reply(host.bash("ls")).await;
    let after = newest(&sandbox).await;
    assert_ne!(after["active_at"], before["active_at"]);
    assert_eq!(after["activity_since"], before["activity_since"]);
}

#[tokio::test]
async fn prompts_and_replies_are_masked_private_and_pruned() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    prompt(&host, &format!("Deploy with {SECRET}\nThe password is hunter2")).await;
    let view = format!("```show-markdown\n# Keys\n{SECRET}\n```");
    host.reply(host.stop(&format!("{view}\nDeployed\u{1b}[2J."))).await;
    prompt(&host, "Now tidy up").await;

    let log = shown(&sandbox, &["log", "last"]).await;
    assert!(log.starts_with("Deploy with REDACTED · run-"), "{log}");
    for said in ["> The password is REDACTED", r"│ Deployed\u{1b}[2J.", "> Now tidy up"] {
        assert!(log.contains(said), "{said}: {log}");
    }
    sandbox.byleave(&["top"]).start_at_terminal().shows("│ Deployed").await;
    for file in ["state/byleave.db", "state/byleave.db-wal"] {
        let stored =
            String::from_utf8_lossy(&std::fs::read(sandbox.path(file)).unwrap()).into_owned();
        assert!(!stored.contains(SECRET) && !stored.contains("hunter2"), "{file}");
    }
    let run = admin.runs().await.remove(0);
    let listed = format!("{run:?}{:?}", admin.events(&run.id).await);
    assert!(!listed.contains("Deployed") && !listed.contains("tidy"), "{listed}");
    let stranger = admin.issue(Role::Member, "bob").await;
    let refused = sandbox.byleave(&["log", &run.id]).envs(stranger.env()).run().await.failure();
    assert!(refused.contains("there is no run"), "{refused}");

    let prune = ["prune", "--evidence-only", "--older-than"];
    assert_eq!(sandbox.json(&[&prune[..], &["1d"]].concat()).await["evidence"], 0);
    assert_eq!(sandbox.json(&[&prune[..], &["2100-01-01"]].concat()).await["evidence"], 3);
    let left = sandbox.json(&["log", "last"]).await.to_string();
    assert!(!left.contains("Deployed") && !left.contains("tidy"), "{left}");
    assert!(shown(&sandbox, &["log", "last"]).await.contains("no longer kept"));
}

#[tokio::test]
async fn with_keep_text_off_only_the_title_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.configure("keep_text = false");
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    prompt(&host, "Fix it\nprivately").await;
    host.reply(host.stop("Fixed privately")).await;
    prompt(&host, "Again, privately").await;
    let log = sandbox.json(&["log", "last"]).await.to_string();
    assert!(log.contains("Fix it") && !log.contains("privately"), "{log}");
}

#[tokio::test]
async fn every_list_names_the_work_and_its_project_before_any_id() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let project = admin.register_as(&sandbox.dir("shop"), "Kite Shop", "").await.id;
    let start = StartSessionRequest { project, prompt: "Add refunds".into(), ..Default::default() };
    let mut agent = Agent::start(&admin, start).await;
    let ask = agent.bash("git push").await.gate_id;
    shown(&sandbox, &["answer", &ask, "allow", "--remember", "run"]).await;
    let (session_id, usage) =
        (agent.session_id.clone(), Usage { input_tokens: 7, ..Usage::default() });
    let end = EndTurnRequest {
        session_id,
        usage: Some(usage),
        message: databases(),
        ..Default::default()
    };
    let question = admin.gateway().end_turn(end).await.unwrap().into_inner().gate.unwrap().id;

    for args in ["status", "status last", "inbox", "log last", "decisions", "grant list"]
        .map(str::to_owned)
        .into_iter()
        .chain([&ask, &question].map(|id| format!("show {id}")))
    {
        let text = shown(&sandbox, &Vec::from_iter(args.split(' '))).await;
        let ids = ["run-", "ask-", "gate-", "grant-", "kite-shop-"].map(|id| text.find(id));
        let named = text.get(..ids.into_iter().flatten().min().unwrap_or(text.len())).unwrap();
        assert!(named.contains("Add refunds") && named.contains("Kite Shop"), "{args}: {text}");
    }
    assert!(shown(&sandbox, &["usage"]).await.contains("Kite Shop"));
    let log = shown(&sandbox, &["log", "last"]).await;
    assert!(log.contains("Allowed by") && log.contains(&question), "{log}");
    assert!(!log.contains(&ask) && !log.contains("gate-settle"), "{log}");
}

/// Each run does one thing, through both `replicas`. Returns the types that were posted, in order.
async fn notifications(receiver: &Receiver, replicas: [&Client; 2]) -> Vec<Value> {
    let start = async |attendance: Attendance, lease_seconds| {
        let (prompt, attendance) = ("Private words".into(), attendance.into());
        let request = StartSessionRequest {
            topic: true,
            prompt,
            attendance,
            lease_seconds,
            ..Default::default()
        };
        Agent::start(replicas[0], request).await
    };
    let mut watched = start(Attendance::Attended, 0).await;
    watched.end_turn("Private answer").await;
    watched.end().await;
    for message in ["Private answer", "Private\n```ready-for-merge\n```"] {
        let session_id = start(Attendance::Headless, 0).await.session_id;
        let (request_id, message) = ("once".into(), message.into());
        let end = EndTurnRequest { request_id, session_id, message, ..Default::default() };
        for replica in replicas {
            replica.gateway().end_turn(end.clone()).await.unwrap();
        }
    }
    let paused = start(Attendance::Attended, 0).await;
    for replica in replicas {
        end_as(&paused.through(replica), RunStatus::Paused).await;
    }
    start(Attendance::Attended, 1).await;

    let mut posts = Vec::new();
    for (headers, body) in receiver.wait_for("all", 4).await {
        assert!(!format!("{headers:?}{body}").contains("Private"), "{body}");
        posts.push(serde_json::from_str::<Value>(&body).unwrap()["type"].take());
    }
    posts.sort_by_key(Value::to_string);
    posts
}

const TYPES: [&str; 4] = ["run.lost", "run.paused", "run.ready_for_merge", "run.turn_finished"];

#[tokio::test]
async fn a_run_that_needs_someone_notifies_and_only_the_desktop_gets_its_title() {
    let sandbox = Sandbox::new();
    let (receiver, settings) = Receiver::start(&[("all", "json"), ("some", "slack")]).await;
    sandbox.write("state/config.toml", settings + "events = ['run.lost']");
    let told = sandbox.path("told");
    sandbox.script("notify-send", &format!("echo \"$@\" >> {told}"));
    let (_server, admin) = Server::local(&sandbox).await;
    assert_eq!(notifications(&receiver, [&admin, &admin]).await, TYPES);
    assert!(receiver.wait_for("some", 1).await[0].1.contains("was lost"));
    let desktop = async || std::fs::read_to_string(&told).ok().filter(|it| it.contains("was lost"));
    let desktop = eventually("the desktop", desktop).await;
    assert!(desktop.contains("Private words") && !desktop.contains("Private answer"), "{desktop}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn replicas_notify_of_a_run_once_between_them() {
    let (receiver, settings) = Receiver::start(&[("all", "json")]).await;
    let (home, database) = ([Sandbox::new(), Sandbox::new()], postgres_database().await);
    let (token, mut servers) = ("made-up-".repeat(5), Vec::new());
    for home in &home {
        home.configure(&settings);
        let mut serve = home.byleave(&["serve", "--database", &database]);
        serve.env("BYLEAVE_ADMIN_TOKEN", &token);
        servers.push(Server::start(serve).await);
    }
    let [one, other] = [0, 1].map(|index| Client::new(&servers[index].url, &token));
    assert_eq!(notifications(&receiver, [&one, &other]).await, TYPES);

    let run = one.runs().await.pop().unwrap();
    let log = home[0].byleave(&["log", &run.id]).envs(other.env()).run().await.success();
    assert!(log.contains("> Private words") && log.contains("│ Private answer"), "{log}");
    let prune = ["prune", "--json", "--evidence-only", "--older-than", "2100-01-01"];
    assert_eq!(home[0].byleave(&prune).envs(one.env()).run().await.json()["evidence"], 8);
}

#[tokio::test]
async fn a_server_that_starts_loses_the_dead_runs_at_once_and_no_live_one() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let mut host = sandbox.command(sandbox.path("bin/sleep")).arg("600").start();
    let [alive, dying] =
        [std::process::id(), host.id()].map(|pid| process::identify(Some(pid)).unwrap());
    let processes = [
        (alive.clone(), RunStatus::Running),
        (dying.clone(), RunStatus::Lost),
        // Its id has gone to another process.
        (Process { start_ticks: 1, ..alive.clone() }, RunStatus::Lost),
        // In a container, or in a virtual machine that shares the state directory.
        (Process { pid_namespace: "other".into(), ..dying }, RunStatus::Running),
        (Process { boot_id: "other".into(), ..alive.clone() }, RunStatus::Running),
    ];
    let mut runs = Vec::new();
    for (process, expected) in processes {
        let (topic, lease_seconds, process) = (true, 60, Some(process));
        let start = StartSessionRequest { topic, lease_seconds, process, ..Default::default() };
        runs.push((Agent::start(&admin, start).await.run.id, expected));
    }
    host.kill().await;
    server.process.kill().await;
    server.restart_elsewhere().await;
    let admin = Client::new(&server.url, &admin.token);
    for (index, (id, expected)) in runs.iter().enumerate() {
        assert_eq!(admin.get_run(id).await.unwrap().status(), *expected, "process {index}");
    }
    let before_the_reboot = admin.get_run(&runs[0].0).await.unwrap();

    // After a reboot, the same id and start time belong to another process.
    server.process.kill().await;
    let mut run = before_the_reboot;
    run.sessions[0].process = Some(Process { boot_id: "earlier".into(), ..alive });
    let db = Db::connect(&format!("sqlite://{}", sandbox.path("state/byleave.db"))).await.unwrap();
    let store = sql!("UPDATE session_runs SET body = ? WHERE id = ?", run.encode_to_vec(), &run.id);
    db.execute(store).await.unwrap();
    db.close().await;
    let log = shown(&sandbox, &["log", &run.id]).await;
    assert!(log.contains("was lost: its machine has restarted"), "{log}");
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_run_that_died_with_or_without_its_server_resumes_at_once() {
    let sandbox = Sandbox::new();
    sandbox.link("bin/claude", tools::pinned("claude"));
    let steps = [databases(), databases(), "All done.".into()];
    let model = Model::start(steps.map(Step::Say)).await;
    let start = |args: &[&str]| RealHost::Claude.run(&sandbox, &model, args).start();
    let mut runner = start(&["--topic", "Pick a database"]);
    runner.expect("answer with").await;
    runner.kill().await;
    let mut runner = start(&["--resume", "last"]);
    runner.expect("answer with").await;

    sandbox.kill_byleave();
    runner.finish().await;
    eventually("the server's end", async || (sandbox.byleave_processes() == 0).then_some(())).await;
    let run = newest(&sandbox).await;
    assert_eq!(json!([run["status"], run["activity"]]), json!(["lost", "idle"]));
    let progress = start(&["--resume", "last", "Just pick"]).finish().await.success();
    assert!(progress.contains("◆ resumed \"Pick a database\""), "{progress}");
    let log = shown(&sandbox, &["log", "last"]).await;
    for said in ["> Pick a database", "> Just pick", "│ All done."] {
        assert_eq!(log.matches(said).count(), 1, "{said}: {log}");
    }
}

#[tokio::test]
async fn top_without_a_server_does_not_say_that_nothing_waits() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    Agent::topic(&admin).await.bash("git push").await;
    server.process.kill().await;
    let mut top = sandbox.byleave(&["top"]).envs(admin.env()).start_at_terminal();
    top.press("\t").await;
    let screen = top.shows("No answer from the server").await;
    assert!(screen.contains("Inbox (?)") && !screen.contains("Nothing waits"), "{screen}");
    server.restart().await;
    top.shows("Inbox (1)").await;
}
