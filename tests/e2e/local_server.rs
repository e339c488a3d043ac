//! The server that clients start when they find none.

use byleave_tests::{Execute, HostSession, Sandbox, eventually, permission};

async fn all_gone(sandbox: &Sandbox) {
    eventually("the server to exit", async || (sandbox.byleave_processes() == 0).then_some(()))
        .await;
}

#[tokio::test]
async fn twenty_racing_hooks_start_one_server() {
    let sandbox = Sandbox::new();
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let hooks = Vec::from_iter((0..20).map(|_| host.fire(host.bash("ls"))));
    for hook in hooks {
        let reply = hook.finish().await.json();
        assert_eq!(permission(&reply).0, "allow", "{reply}");
    }
    assert_eq!(sandbox.byleave_processes(), 1);
    assert_eq!(sandbox.json(&["decisions"]).await["decisions"].as_array().unwrap().len(), 20);
    assert_eq!(sandbox.json(&["status"]).await["runs"].as_array().unwrap().len(), 1);

    sandbox.byleave(&["shutdown"]).run().await.success();
    all_gone(&sandbox).await;
}

#[tokio::test]
async fn a_stale_address_does_not_lock_agents_out() {
    let sandbox = Sandbox::new();
    let added = sandbox.json(&["project", "add", &sandbox.dir("shop")]).await;
    sandbox.kill_byleave();
    all_gone(&sandbox).await;

    let host = HostSession::new(&sandbox, &sandbox.path("shop"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    let status = sandbox.json(&["status"]).await;
    assert_eq!(status["runs"][0]["bound_project_id"], added["project"]["id"].as_str().unwrap());
}

#[tokio::test]
async fn shutdown_starts_no_server() {
    let sandbox = Sandbox::new();
    sandbox.byleave(&["shutdown"]).run().await.success();
    assert!(!std::path::Path::new(&sandbox.path("state/tokens")).exists());
    assert_eq!(sandbox.byleave_processes(), 0);
}

#[tokio::test]
async fn broken_settings_deny_and_say_where() {
    let sandbox = Sandbox::new();
    sandbox.write("state/config.toml", "listen = [\n");
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let reply = host.reply(host.bash("ls")).await;
    assert!(matches!(permission(&reply), ("deny", why) if why.contains("config.toml")), "{reply}");
    assert!(sandbox.byleave(&["status"]).run().await.failure().contains("config.toml"));
    sandbox.json(&["uninstall", "--all"]).await;
}

#[tokio::test]
async fn a_mistake_in_the_settings_leaves_the_last_good_ones_in_force() {
    let sandbox = Sandbox::new();
    sandbox.configure("[account.work]\nhost = 'claude-code'\nconfig_dir = '~/office'");
    let good = sandbox.state("config.toml");
    sandbox.json(&["install", "claude-code"]).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    for mistake in ["listen = [", "sandbx = 'off'", "max_rounds = 'five'"] {
        sandbox.write("state/config.toml", format!("{mistake}\n{good}"));
        assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow", "{mistake}");

        let hook = host.fire(host.bash("make"));
        let gate = eventually("the ask", async || {
            Some(sandbox.json(&["inbox"]).await["gates"][0]["id"].as_str()?.to_owned())
        })
        .await;
        sandbox.json(&["answer", &gate, "allow"]).await;
        assert_eq!(permission(&hook.finish().await.json()).0, "allow");

        let notice = host.reply(host.stop("Done.")).await;
        assert!(
            notice["systemMessage"].as_str().unwrap().contains("config.toml: line"),
            "{notice}"
        );
        let status = sandbox.byleave(&["status"]).run().await;
        assert!(status.status.success() && status.stderr.contains("config.toml: line"));
        // The next hook starts a server again.
        sandbox.byleave(&["shutdown"]).run().await.success();
    }
    assert!(sandbox.byleave(&["serve"]).run().await.failure().contains("max_rounds"));
    let removed = sandbox.json(&["uninstall", "claude-code"]).await["changes"].to_string();
    assert!(removed.contains("office/settings.json"), "{removed}");

    sandbox.write("state/config.toml", good);
    assert_eq!(host.reply(host.stop("Done.")).await, serde_json::json!({}));
}
