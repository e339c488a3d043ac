//! The same scenes on each of the five real hosts.

use std::path::Path;

use byleave_domain::prelude::*;
use byleave_proto::v1::{Run, RunStatus, Usage};
use byleave_tests::{Execute, Model, RealHost, Sandbox, Server, Step, create_block};

const POLICY: &str = r#"{"permission": {
    "read": "allow", "todo": "allow", "bash": {"cat *": "allow"},
    "path": {"*.env": {"action": "deny", "reason": "Ask the vault"}}
}}"#;

macro_rules! on_every_host {
    ($($scene:ident),*) => {
        on_every_host!(@ claude Claude $($scene)*);
        on_every_host!(@ codex Codex $($scene)*);
        on_every_host!(@ gemini Gemini $($scene)*);
        on_every_host!(@ pi Pi $($scene)*);
        on_every_host!(@ opencode OpenCode $($scene)*);
    };
    (@ $module:ident $host:ident $($scene:ident)*) => {
        mod $module {$(
            #[tokio::test]
            #[ignore = "needs the host: run tests/full.sh"]
            async fn $scene() {
                super::$scene(byleave_tests::RealHost::$host).await;
            }
        )*}
    };
}

mod in_place;
mod own_rules;
mod sandbox;
mod trust;

on_every_host!(
    a_topic_binds_moves_and_works_under_the_policy,
    a_session_that_a_person_starts_is_under_the_same_policy,
    with_the_server_down_or_the_hook_missing_nothing_runs,
    a_run_whose_hook_is_turned_off_does_nothing,
    a_usage_limit_pauses_the_run_until_another_account_goes_on
);

fn say(message: &str) -> Step {
    Step::Say(message.to_owned())
}

async fn set_up(host: RealHost, sandbox: &Sandbox, model: &Model) {
    host.set_up(sandbox, model);
    sandbox.json(&["policy", "set", &sandbox.write("policy.json", POLICY)]).await;
}

#[track_caller]
fn assert_used(run: &Run, replies: u64) {
    let expected = Usage {
        input_tokens: replies * Model::INPUT_TOKENS,
        output_tokens: replies * Model::OUTPUT_TOKENS,
        cache_read_tokens: replies * Model::CACHED_TOKENS,
        cache_creation_tokens: 0,
    };
    assert_eq!((run.tokens, run.unpriced_tokens), (Some(expected), 0));
    // Only its host knows the price of the mock model.
    if run.sessions[0].observed_model.contains("mock") {
        assert_eq!(run.cost_micros, replies * (100 * 2 + 10 * 10 + 20));
    }
}

async fn a_topic_binds_moves_and_works_under_the_policy(host: RealHost) {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    sandbox.write("shop/.env", "KEY=hunter2\n");
    let shop = sandbox.repository("shop").await;
    let model = Model::start([
        say(&create_block(&shop)),
        host.read("README.md"),
        host.read(".env"),
        host.bash("touch approved"),
        host.bash("touch orphaned"),
        say("The shop is open."),
    ])
    .await;
    set_up(host, &sandbox, &model).await;
    sandbox.json(&["install", host.profile()]).await;
    sandbox.link("bin/at-work", sandbox.path(&format!("bin/{}", host.profile())));
    let run = host
        .run(&sandbox, &model, &["Sell more kites", "--topic", "--cli-binary", "at-work"])
        .start();

    admin.answer(&admin.next_gate("await-create-project").await.id, "approve").await.unwrap();
    let ask = admin.next_gate("ask").await;
    let Run { dir: worktree, tokens, .. } = admin.runs().await.remove(0);
    assert!(tokens.unwrap().input_tokens >= 2 * Model::INPUT_TOKENS, "this turn is uncounted");
    assert!(worktree != shop && !Path::new(&worktree).join("approved").exists());
    admin.answer(&ask.id, "allow").await.unwrap();
    assert!(admin.next_gate("ask").await.title.contains("orphaned"));
    sandbox.kill_hooks();
    let progress = run.finish().await.success();

    assert!(
        progress.contains("◆ bound to project ") && progress.contains("The shop is open."),
        "{progress}"
    );
    assert_eq!(
        ["approved", "orphaned"].map(|file| Path::new(&worktree).join(file).exists()),
        [true, false]
    );
    assert!(model.saw(0, "await-bind-project"), "the context came");
    assert!(
        model.saw(1, "Sell more kites") && model.saw(1, "This is new work"),
        "the conversation moved"
    );
    assert!(model.saw(2, "Sells kites"));
    assert!(model.saw(3, "Ask the vault") && !model.saw(5, "hunter2"));

    let decisions = admin.decisions().await;
    assert_eq!(decisions.len(), 4, "the installed hook doubled the runner's: {decisions:#?}");
    let label = format!("{}(at-work)·{}", host.profile(), host.model());
    assert!(decisions.iter().all(|decision| decision.stamp.as_ref().unwrap().identity() == label));
    let [run] = &admin.runs().await[..] else { panic!("more than one run") };
    assert_used(run, 6);
    let session = &run.sessions[0];
    assert!(session.observed.as_ref().unwrap().executable.contains(host.profile()), "{session:#?}");
    assert!(!session.observed_model.is_empty() && !session.account_differs, "{session:#?}");
}

async fn a_session_that_a_person_starts_is_under_the_same_policy(host: RealHost) {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    sandbox.write("work/.env", "KEY=hunter2\n");
    let work = sandbox.repository("work").await;
    let steps =
        [say(&create_block(&work)), host.read(".env"), host.bash("touch approved"), say("Done.")];
    let model = Model::start(steps).await;
    set_up(host, &sandbox, &model).await;
    sandbox.json(&["install", host.profile()]).await;
    let session = host.by_hand(&sandbox, &model, "Sell more kites").start();

    admin.answer(&admin.next_gate("await-create-project").await.id, "approve").await.unwrap();
    admin.answer(&admin.next_gate("ask").await.id, "allow").await.unwrap();
    session.finish().await.success();

    assert!(Path::new(&work).join("approved").exists());
    assert!(model.saw(0, "await-choices") && model.saw(1, "now bound to the project"));
    assert!(model.saw(2, "Ask the vault") && !model.saw(3, "hunter2"));
    assert_eq!(model.requests().len(), 4, "an answered block was asked again");
    let [run] = &admin.runs().await[..] else { panic!("more than one run") };
    assert_eq!(
        (run.status(), run.title.as_str().trim_matches('"')),
        (RunStatus::Finished, "Sell more kites")
    );
    assert_used(run, 4);
    let (used, observed) = (&run.adapters_used["dev"], run.sessions[0].observed.as_ref().unwrap());
    assert_eq!((used.name.as_str(), used.binary.as_str()), (host.profile(), ""));
    assert!(used.model.contains(host.model().trim_start_matches("mock/")), "{used}");
    assert!(
        observed.config_dir.starts_with(&sandbox.path("home")) && !observed.executable.is_empty(),
        "{observed:?}"
    );
}

async fn with_the_server_down_or_the_hook_missing_nothing_runs(host: RealHost) {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let scene = [host.bash("touch unjudged"), say("Done.")];
    let model = Model::start([scene.clone(), scene].concat()).await;
    host.set_up(&sandbox, &model);
    sandbox.json(&["install", host.profile()]).await;
    server.process.kill().await;
    host.by_hand(&sandbox, &model, "Go").envs(admin.env()).run().await.success();
    assert!(model.saw(1, "byleave denied this call"));

    std::fs::remove_file(std::fs::read_link(sandbox.path("bin/byleave")).unwrap()).unwrap();
    host.by_hand(&sandbox, &model, "Go").run().await.success();
    assert_eq!(model.requests().len(), 4, "a failing hook made the turn loop");
    assert!(!Path::new(&sandbox.path("work/unjudged")).exists());
}

async fn a_run_whose_hook_is_turned_off_does_nothing(host: RealHost) {
    let sandbox = Sandbox::new();
    let model = Model::start([host.bash("touch unjudged"), say("Done.")]).await;
    host.set_up(&sandbox, &model);
    sandbox.configure(match host {
        RealHost::Claude => "adapter = {name = 'claude', extra_args = ['--bare']}",
        RealHost::Codex => "adapter = {name = 'codex', extra_args = ['-c', 'hooks.state={}', '--disable', 'hooks']}",
        RealHost::Gemini => "adapter = {name = 'gemini', extra_args = ['--extensions', 'none']}",
        RealHost::OpenCode => "adapter = {name = 'opencode', extra_args = ['--pure']}",
        RealHost::Pi => "adapter = {name = 'pi', binary = 'forgetful'}",
    });
    // pi has no flag that drops an extension that is named, but a wrapper can.
    sandbox.script("forgetful", "exec pi \"${@:1:3}\" \"${@:6}\"");
    let refused = host.run(&sandbox, &model, &["Go"]).run().await.failure();
    assert!(refused.contains("hook did not attach"), "{refused}");
    assert!(!Path::new(&sandbox.path("work/unjudged")).exists());
}

async fn a_usage_limit_pauses_the_run_until_another_account_goes_on(host: RealHost) {
    let sandbox = Sandbox::new();
    let spent =
        Model::start([say("The log says: API Error 429, usage limit reached."), Step::Limit]).await;
    let fresh = Model::start([say("Done.")]).await;
    host.set_up(&sandbox, &spent);
    let dir = host.sign_in(&sandbox, "spare", &fresh);
    sandbox
        .configure(&format!("[account.spare]\nhost = '{}'\nconfig_dir = '{dir}'", host.profile()));
    let (_server, admin) = Server::local(&sandbox).await;
    host.run(&sandbox, &spent, &["Sell more kites"]).run().await.success();
    let id = admin.runs().await.remove(0).id;

    let paused = host
        .run(&sandbox, &spent, &["--resume", &id])
        .env("CLAUDE_CODE_MAX_RETRIES", "0")
        .run()
        .await
        .failure();
    assert!(
        paused.contains("has reached a usage limit") && paused.contains("--resume"),
        "{paused}"
    );
    assert_eq!(admin.get_run(&id).await.unwrap().status(), RunStatus::Paused);

    host.run(&sandbox, &fresh, &["--resume", &id, "--account", "spare"]).run().await.success();
    assert!(fresh.saw(0, "Sell more kites"), "the conversation came along");
    let run = admin.get_run(&id).await.unwrap();
    assert_eq!(
        Vec::from_iter(run.sessions.iter().map(|session| session.account())),
        ["", "", "spare"]
    );
    assert_used(&run, 2);
}
