//! From an idea to a merged change: worktrees, the background, review, merging and tidying.

mod safety;
mod three_hosts;

use std::{fs, path::Path};

use byleave_proto::v1::Gate;
use byleave_tests::{Client, Execute, Model, RealHost, Sandbox, Server, Step, eventually};
use serde_json::Value;

const HOST: RealHost = RealHost::Claude;

fn ready(summary: &str) -> Step {
    Step::Say(format!("{summary}\n\n```ready-for-merge\n```"))
}

/// A registered project in `work`, and a host that may do anything in it.
struct Shop {
    sandbox: Sandbox,
    admin: Client,
    model: Model,
    dir: String,
    _server: Server,
}

impl Shop {
    async fn new(settings: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.configure(settings);
        let (_server, admin) = Server::local(&sandbox).await;
        admin.set_policy(r#"{"permission": {"*": "allow"}}"#).await;
        let model = Model::start(steps).await;
        HOST.set_up(&sandbox, &model);
        let dir = sandbox.repository("work").await;
        let shop = Self { sandbox, admin, model, dir, _server };
        for (key, value) in [("user.name", "Owner"), ("user.email", "owner@example.com")] {
            shop.git(&["config", key, value]).await;
        }
        shop.commit(&[(".gitignore", ".env\nnode_modules/\n*.log\n"), ("price.txt", "10\n")]).await;
        shop.sandbox.json(&["project", "add", &shop.dir]).await;
        shop
    }

    async fn git(&self, args: &[&str]) -> String {
        self.sandbox.git(&self.dir, args).await
    }

    async fn commit(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            self.sandbox.write(&format!("work/{name}"), text);
            self.git(&["add", name]).await;
        }
        self.git(&["commit", "-qm", "By hand"]).await;
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(Path::new(&self.dir).join(name)).unwrap_or_default()
    }

    /// Starts a run in a worktree and in the background, and returns its id.
    async fn detach(&self, host: RealHost, model: &Model, prompt: &str) -> String {
        let started = host
            .run(&self.sandbox, model, &["--worktree", "--detach", "--json", prompt])
            .run()
            .await;
        started.json()["run"]["id"].as_str().unwrap().to_owned()
    }

    async fn card(&self, run_id: &str, kind: &str) -> Gate {
        let is_it =
            |gate: &Gate| gate.kind == kind && gate.stamp.as_ref().unwrap().run_id == run_id;
        eventually(&format!("a {kind} card"), async || {
            self.admin.inbox().await.into_iter().find(is_it)
        })
        .await
    }

    async fn run_with(&self, run_id: &str, key: &str, value: &str) -> Value {
        let run = async || Some(self.sandbox.json(&["status", run_id]).await["runs"][0].take());
        eventually(&format!("{key} to be {value}"), async || {
            run().await.filter(|run| run[key] == value)
        })
        .await
    }

    async fn byleave(&self, args: &[&str]) -> byleave_tests::Finished {
        self.sandbox.byleave(args).run().await
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_failed_set_up_reaches_the_person_and_the_agent_and_an_idle_run_takes_a_follow_up() {
    let settings =
        "[project.work]\ncopy = ['.env', 'price.txt']\nsetup = 'echo No registry; exit 3'";
    let steps =
        [HOST.bash("/bin/cp .env seen.log"), Step::Say("First".into()), Step::Say("Second".into())];
    let shop = Shop::new(settings, steps).await;
    shop.sandbox.write("work/.env", "KEY=made-up");
    let id = shop.detach(HOST, &shop.model, "Look around").await;

    let run = shop.run_with(&id, "activity", "idle").await;
    let seen = Path::new(run["dir"].as_str().unwrap()).join("seen.log");
    assert_eq!(fs::read_to_string(seen).unwrap(), "KEY=made-up");
    let told = shop.model.heard(0);
    assert!(told.contains("No registry") && told.contains("copying price.txt"), "{told}");
    assert!(shop.byleave(&["status"]).await.success().contains("set-up failed"));
    assert!(shop.byleave(&["log", "last"]).await.success().contains("No registry"));
    let runner = run["sessions"][0]["process"]["pid"].as_u64().unwrap();
    let threads = fs::read_dir(format!("/proc/{runner}/task")).unwrap();
    let children =
        threads.map(|it| fs::read_to_string(it.unwrap().path().join("children")).unwrap());
    assert_eq!(String::from_iter(children), "", "an idle run holds no host");

    shop.byleave(&["send", "last", "And now?"]).await.success();
    let replied =
        async || shop.byleave(&["log", "last"]).await.success().contains("Second").then_some(());
    eventually("the follow-up's reply", replied).await;
    assert!(shop.model.heard(2).contains("And now?"));
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn at_a_terminal_a_busy_checkout_offers_a_worktree_and_a_turn_offers_a_follow_up() {
    let say = |text: &str| Step::Say(text.into());
    let steps =
        [say("Waiting"), say("Which price?"), HOST.bash("echo 12 > price.txt"), ready("Raised")];
    let shop = Shop::new("", steps).await;
    shop.commit(&[("package-lock.json", "{}")]).await;
    let first =
        HOST.run(&shop.sandbox, &shop.model, &["--detach", "--json", "Wait"]).run().await.json();
    shop.run_with(first["run"]["id"].as_str().unwrap(), "activity", "idle").await;

    let mut terminal =
        HOST.run(&shop.sandbox, &shop.model, &["Raise the price"]).start_at_terminal();
    terminal.shows("\"Wait\" is already at work").await;
    terminal.press("\r").await;
    assert!(terminal.shows("Follow up").await.contains(r#"setup = "npm ci""#));
    terminal.press("Twelve\r").await;
    assert!(terminal.shows("or type an option").await.contains("+12"));
    terminal.press("merge\r").await;
    assert!(terminal.finish().await.success().contains("Merged into"));
    assert!(shop.model.heard(2).contains("Twelve"));
    assert_eq!(shop.read("price.txt"), "12\n");
}
