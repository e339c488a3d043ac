//! What each kind of record adds to the database, indexes and audit trail included.

use std::fs;

use byleave_proto::v1::{
    DecideToolCallRequest, EndTurnRequest, Machine, Safeguards, StartTurnRequest, Usage, Verdict,
};
use byleave_tests::{Agent, Client, Postgres, Sandbox, Server};
use serde_json::json;
use sqlx::{Connection, PgConnection, SqliteConnection};

use crate::{
    Effort, commands, drive,
    report::{Report, Target::AtMost},
    workload::Workload,
};

/// A developer's `PATH`, which a hook sends with each call.
const PATH: &str = "/home/dev/.local/bin:/home/dev/.cargo/bin:/home/dev/.nvm/versions/node/v22.11.0/bin:\
    /usr/local/go/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub async fn run(effort: Effort, report: &mut Report) {
    let home = Sandbox::new();
    let sqlite = format!("sqlite://{}", home.path("state/byleave.db"));
    measure("SQLite", &sqlite, &home, effort, report).await;
    let postgres = Postgres::start("", &[]).await;
    measure("PostgreSQL", &postgres.url, &Sandbox::new(), effort, report).await;
}

async fn measure(name: &str, url: &str, home: &Sandbox, effort: Effort, report: &mut Report) {
    let server = Server::start(home.byleave(&["serve", "--database", url])).await;
    let admin = Client::new(&server.url, &home.state("tokens/admin"));
    let machine = Machine { id: home.state("machine-id"), ..home.remote_machine() };
    let work = Workload::prepare(admin, home, machine, 0, 0).await;
    for project in &work.projects {
        home.git(&project.checkouts[0].path, &["init", "-q"]).await;
    }
    let (runs, decisions) = (effort.pick(500, 10), effort.pick(10_000, 20));
    let mut before = bytes_used(url).await;
    let mut add = async |record: &str, count: usize, target| {
        let now = bytes_used(url).await;
        let each = (now - before) as f64 / count as f64;
        report.figure(&format!("{name}, bytes for {record}"), each, target);
        before = now;
    };

    let start = async |index: usize| {
        Agent::bound(&work.agent, &work.projects[index % work.projects.len()]).await
    };
    let agents = drive::repeat(runs, start).await;
    let agent = |index: usize| agents[index % runs].clone();
    add("a run", runs, None).await;

    let allow = async |index: usize, command: &str| {
        let mut agent = agent(index);
        let call = with_safeguards(agent.request("bash", json!({"command": command})));
        assert_eq!(agent.decide(call).await.verdict(), Verdict::Allow, "{command}");
    };
    let allow_next = async |index| allow(index, &commands::next_with(Verdict::Allow).text).await;
    drive::repeat(runs, allow_next).await;
    add("a run's first allowed command", runs, None).await;
    drive::repeat(decisions, allow_next).await;
    add("each later one", decisions, Some(AtMost(500.0))).await;

    for project in &work.projects {
        fill_with_files(&format!("{}/gen", project.checkouts[0].path));
    }
    drive::repeat(runs, async |index| allow(index, "wc -l gen/*.rs").await).await;
    add("one whose glob has 500 files", runs, Some(AtMost(5000.0))).await;

    drive::repeat(runs, async |index| {
        let mut agent = agent(index);
        let write = agent.request("write", json!({"path": "notes.txt", "content": text(2000)}));
        let gate_id = agent.decide(with_safeguards(write)).await.gate_id;
        work.admin.answer(&gate_id, "allow").await.unwrap();
        assert_eq!(agent.wait(&gate_id).await.verdict(), Verdict::Allow);
    })
    .await;
    add("an answered ask about 2 kB", runs, None).await;

    drive::repeat(runs, async |index| turn(&agent(index)).await).await;
    add("a turn with 2 kB of text", runs, None).await;
}

/// With names such as `refund_parser_81f3.rs`, whose number does not compress.
fn fill_with_files(dir: &str) {
    fs::create_dir(dir).unwrap();
    for _ in 0..500 {
        let [one, other] = [(); 2].map(|()| commands::WORDS[rand::random_range(0..12)]);
        fs::write(format!("{dir}/{one}_{other}_{:04x}.rs", rand::random::<u16>()), "").unwrap();
    }
}

fn with_safeguards(request: DecideToolCallRequest) -> DecideToolCallRequest {
    let path_dirs = PATH.split(':').map(String::from).collect();
    let safeguards = Some(Safeguards { snapshots: true, path_dirs, ..Default::default() });
    DecideToolCallRequest { safeguards, ..request }
}

async fn turn(Agent { client, session_id, .. }: &Agent) {
    let (id, prompt) = (session_id.clone(), text(300));
    let start = StartTurnRequest { session_id: id, prompt, ..Default::default() };
    client.gateway().start_turn(start).await.unwrap();
    let end = EndTurnRequest {
        session_id: session_id.clone(),
        message: text(1700),
        usage: Some(Usage { input_tokens: 40_000, output_tokens: 900, ..Default::default() }),
        model: "opus".into(),
        ..Default::default()
    };
    client.gateway().end_turn(end).await.unwrap();
}

/// Varied, so that it compresses about as code does.
fn text(bytes: usize) -> String {
    let lines = std::iter::repeat_with(commands::next).flat_map(|it| it.text.chars().chain(['\n']));
    lines.take(bytes).collect()
}

/// Without the write-ahead log, which does not grow with the data.
async fn bytes_used(url: &str) -> i64 {
    if url.starts_with("sqlite:") {
        let pages = "SELECT (page_count - freelist_count) * page_size
                     FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let mut database = SqliteConnection::connect(url).await.unwrap();
        return sqlx::query_scalar(pages).fetch_one(&mut database).await.unwrap();
    }
    let size = "SELECT pg_database_size(current_database())";
    let mut database = PgConnection::connect(url).await.unwrap();
    sqlx::query_scalar(size).fetch_one(&mut database).await.unwrap()
}
