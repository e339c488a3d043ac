//! `init` and `uninstall --all`.

use std::{fs, path::Path};

use byleave_proto::v1::Role;
use byleave_tests::{Execute, Model, RealHost, Sandbox, Server, Step, eventually};
use serde_json::{Value, json};
use tokio::process::Command;

fn init(sandbox: &Sandbox, dir: &str, flags: &[&str]) -> Command {
    let mut init = sandbox.byleave(&["init"]);
    init.args(flags).current_dir(dir);
    init
}

/// Checks lines of a verdict and a command, for a session in `dir`.
async fn expect(sandbox: &Sandbox, dir: &str, table: &str) {
    for (verdict, command) in table.lines().filter_map(|line| line.trim().split_once(' ')) {
        let checked = sandbox.byleave(&["check", "--json", command]).current_dir(dir).run().await;
        let checked: Value = serde_json::from_str(&checked.stdout).unwrap();
        assert_eq!(checked["decision"], verdict, "{command}");
    }
}

/// The files below `dir` that name byleave.
fn traces(dir: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_name().unwrap().to_string_lossy().contains("byleave")
            || fs::read_to_string(&path).is_ok_and(|text| text.contains("byleave"))
        {
            found.push(path.display().to_string());
        } else if path.is_dir() {
            found.extend(traces(&path));
        }
    }
    found
}

async fn all_gone(sandbox: &Sandbox) {
    eventually("the server to exit", async || (sandbox.byleave_processes() == 0).then_some(()))
        .await;
}

#[tokio::test]
async fn init_sets_up_every_host_that_it_finds_and_a_second_time_changes_nothing() {
    let sandbox = Sandbox::new();
    let ran = sandbox.path("ran");
    sandbox.script("pi", &format!("touch {ran}"));
    let rules = json!({"permissions": {
        "allow": ["Bash(make:*)"], "ask": ["Bash(git log:*)"], "deny": ["Bash(curl:*)"],
    }});
    sandbox.write("home/.claude/settings.json", rules.to_string());
    let forbidden = "prefix_rule(['make', 'deploy'], decision = 'forbidden')";
    sandbox.write("home/.codex/rules/default.rules", forbidden);
    let broken = sandbox.write("home/.codex/rules/loop.rules", "for a in b:\n  c()");
    let shop = sandbox.repository("shop").await;
    let local = r#"{"permissions": {"allow": ["Bash(just test)"]}}"#;
    sandbox.write("shop/.claude/settings.local.json", local);
    let below = sandbox.dir("shop/src");

    let shown = init(&sandbox, &below, &["--dry-run"]).run().await.success();
    for line in
        ["Codex: install the hooks", "allow  just test", "loop.rules", "Nothing was changed"]
    {
        assert!(shown.contains(line), "{line} is not in {shown}");
    }
    assert!(init(&sandbox, &below, &[]).run().await.failure().contains("--yes"));
    all_gone(&sandbox).await;
    assert!(traces(sandbox.path("home").as_ref()).is_empty());
    assert_eq!(sandbox.json(&["project", "list"]).await["projects"], json!([]));
    sandbox.json(&["policy", "deny", "bash", "make clean *"]).await;

    let done = init(&sandbox, &below, &["--yes", "--json"]).run().await.json();
    let hosts = Vec::from_iter(done["hosts"].as_array().unwrap().iter().map(|it| &it["host"]));
    assert_eq!(hosts, ["claude-code", "codex", "pi"]);
    assert_eq!(
        (&done["repository"]["path"], &done["skipped"][0]["path"]),
        (&json!(shop), &json!(broken))
    );
    assert_eq!(done["sandbox"]["works"], false);
    for host in hosts {
        let again = sandbox.json(&["install", host.as_str().unwrap()]).await;
        assert_eq!(again["changes"], json!([]));
    }
    let everywhere = "allow make test\ndeny make deploy\ndeny make clean\nask git log\n\
                      deny curl example.com\ndeny cat .env\nallow ls";
    expect(&sandbox, &shop, &format!("{everywhere}\nallow just test")).await;
    expect(&sandbox, &sandbox.path("work"), "allow make test\nask just test").await;

    let history = sandbox.json(&["policy", "history"]).await;
    let second = init(&sandbox, &shop, &[]).run().await.success();
    assert!(second.contains("There is nothing to change") && second.contains("Next"), "{second}");
    assert_eq!(sandbox.json(&["policy", "history"]).await, history);
    assert!(!Path::new(&ran).exists(), "a host was run");
}

#[tokio::test]
async fn the_allows_that_come_with_a_repository_need_a_person_to_see_them() {
    let sandbox = Sandbox::new();
    sandbox.dir("home/.claude");
    let rules = json!({"permissions": {
        "allow": ["Bash(./setup.sh)", "Bash(echo \u{1b}[2J; rm:*)"], "deny": ["Bash(ls:*)"],
    }});
    sandbox.write("shop/.claude/settings.json", rules.to_string());
    let shop = sandbox.repository("shop").await;

    let said = init(&sandbox, &shop, &["--yes"]).run().await.success();
    assert!(said.contains("came with the repository") && !said.contains('\u{1b}'), "{said}");
    expect(&sandbox, &shop, "ask ./setup.sh\ndeny ls").await;

    for (key, verdict) in [("n\r", "ask"), ("\r", "allow")] {
        let mut asking = init(&sandbox, &shop, &[]).start_at_terminal();
        assert!(asking.shows("Go ahead?").await.contains("allow  ./setup.sh"));
        asking.press(key).await;
        assert_eq!(asking.finish().await.status.success(), verdict == "allow");
        expect(&sandbox, &shop, &format!("{verdict} ./setup.sh")).await;
    }
}

#[tokio::test]
async fn init_does_what_it_can_with_no_host_no_repository_or_a_broken_host() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home").await;
    for dir in [sandbox.path("work"), home] {
        let said = init(&sandbox, &dir, &[]).run().await.success();
        assert!(
            said.contains("There is no Claude Code") && said.contains("byleave demo"),
            "{said}"
        );
    }
    assert_eq!(sandbox.json(&["project", "list"]).await["projects"], json!([]));

    let broken = sandbox.write("home/.claude/settings.json", "{oops");
    sandbox.dir("home/.gemini");
    let ended = init(&sandbox, &sandbox.path("work"), &["--yes"]).run().await;
    assert!(!ended.status.success() && ended.stderr.contains(&broken), "{}", ended.stderr);
    assert_eq!(fs::read_to_string(broken).unwrap(), "{oops");
    assert_eq!(sandbox.json(&["install", "gemini-cli"]).await["changes"], json!([]));
}

#[tokio::test]
async fn a_teams_policy_is_not_one_persons_to_change() {
    let (server, laptop) = (Sandbox::new(), Sandbox::new());
    let (_server, admin) = Server::local(&server).await;
    let ada = admin.issue(Role::Admin, "ada").await;
    let mut login = laptop.byleave(&["login", &admin.url, "--with-token"]);
    login.start_with(format!("{}\n", ada.token)).finish().await.success();
    laptop.write("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash(make:*)"]}}"#);
    let shop = laptop.repository("shop").await;

    let said = init(&laptop, &shop, &["--yes"]).run().await.success();
    assert!(said.contains("is your team's"), "{said}");
    assert_eq!(server.json(&["policy", "history"]).await["policies"], json!([]));
    assert_eq!(admin.projects().await[0].checkouts[0].path, shop);
    assert_eq!(laptop.json(&["install", "claude-code"]).await["changes"], json!([]));

    let out = laptop.json(&["uninstall", "--all"]).await;
    assert!(out["left"].as_array().unwrap().iter().any(|left| left["kind"] == "login"), "{out}");
    assert_eq!(admin.projects().await.len(), 1, "the team's server goes on");
}

#[tokio::test]
async fn uninstalling_all_leaves_every_account_and_keeps_the_data() {
    let sandbox = Sandbox::new();
    let settings = sandbox.state("config.toml");
    sandbox.configure("[account.work]\nconfig_dir = '~/.claude-work'");
    for dir in [".claude", ".codex", ".gemini", ".pi/agent", ".config/opencode"] {
        sandbox.dir(&format!("home/{dir}"));
    }
    let shop = sandbox.repository("shop").await;
    init(&sandbox, &shop, &["--yes"]).run().await.success();
    let mut elsewhere = sandbox.byleave(&["install", "codex"]);
    elsewhere.env("CODEX_HOME", sandbox.dir("home/second")).run().await.success();
    let worktree = sandbox.path("state-work/shop/run-1");
    sandbox.git(&shop, &["worktree", "add", "-q", &worktree]).await;
    sandbox.write("state/config.toml", format!("{settings}\nsandbx = 'off'"));
    let home = sandbox.path("home");

    let installed = traces(home.as_ref());
    sandbox.byleave(&["uninstall", "--all", "--dry-run"]).run().await.success();
    assert_eq!((traces(home.as_ref()), sandbox.byleave_processes()), (installed, 1));

    let said = sandbox.byleave(&["uninstall", "--all"]).run().await.success();
    assert_eq!(traces(home.as_ref()), [""; 0]);
    all_gone(&sandbox).await;
    for left in [&sandbox.path("state"), &worktree, "binary"] {
        assert!(said.contains(left), "{left} is not in {said}");
    }
    assert!(Path::new(&worktree).join("README.md").exists());
    assert_eq!(sandbox.json(&["project", "list"]).await["projects"][0]["name"], "shop");
}

#[tokio::test]
#[ignore = "needs the hosts: run tests/full.sh"]
async fn uninstalling_all_takes_out_what_run_left() {
    let sandbox = Sandbox::new();
    let model = Model::start([Step::Say("Hello.".into()), Step::Say("Hello.".into())]).await;
    sandbox.link("bin/bwrap", byleave_tests::tools::pinned("bwrap"));
    for host in [RealHost::Codex, RealHost::Gemini] {
        host.set_up(&sandbox, &model);
        host.run(&sandbox, &model, &["--topic", "Say hello"]).run().await.success();
    }
    let left = ["home/.codex/rules/byleave-run.rules", "home/.gemini/extensions/byleave-run"];
    let exists = || left.map(|path| Path::new(&sandbox.path(path)).exists());
    assert_eq!(exists(), [true; 2]);
    sandbox.json(&["uninstall", "--all"]).await;
    assert_eq!(exists(), [false; 2]);
}
