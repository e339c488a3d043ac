use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use byleave_proto::v1::{GrantPattern, InheritedRules};
use byleave_tests::{Confined, Execute, eventually};
use serde_json::json;

use super::{SECRET, refuses};

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn no_planted_secret_can_be_read() {
    for sandbox in Confined::for_each_user() {
        let machine = &sandbox.machine;
        machine.repository("work").await;
        machine.write("work/.gitignore", "node_modules\n");
        let planted = [
            "work/.env",
            "work/deploy/keys/server.KEY",
            "work/node_modules/pkg/.env.local",
            "work/odd name\n/prod.env",
            "work/closed/.env",
            "work/linked.txt",
            "home/.ssh/id_ed25519",
            "home/.cargo/credentials.toml",
            "home/notes.txt",
            "other/notes.txt",
            "state/tokens/admin",
            "tmp/notes.txt",
        ]
        .map(|file| machine.write(file, SECRET));
        machine.write("home/.cargo/bin/cargo", "a tool");
        machine.link("work/stage.env", "linked.txt");
        machine.write("work/.env.example", "a template");
        fs::set_permissions(machine.path("work/closed"), fs::Permissions::from_mode(0o0)).unwrap();

        let script = format!(
            "chmod 700 closed; cat {}; grep -rs made-up {}; cat /proc/*/environ /etc/shadow; env
             cat ~/.cargo/bin/cargo .env.example",
            planted.map(|file| format!("'{file}'")).join(" "),
            machine.path("")
        );
        let mut command = sandbox.command(&script);
        let database = format!("postgres://app:{SECRET}@db/app");
        command.envs([("API_TOKEN", SECRET), ("BYLEAVE_TOKEN", SECRET), ("BACKEND", &database)]);
        let seen = command.env("COLOUR", "teal").run().await.success();
        assert!(!seen.contains(SECRET) && !seen.contains("root:"), "{seen}");
        for shown in ["COLOUR=teal", "a tool", "a template"] {
            assert!(seen.contains(shown), "{shown} is missing from {seen}");
        }
        assert_eq!(sandbox.read("work/.env").unwrap(), SECRET);
        fs::set_permissions(machine.path("work/closed"), fs::Permissions::from_mode(0o700))
            .unwrap();
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_secret_that_appears_between_commands_is_found_and_a_named_one_can_be_opened() {
    let mut sandbox = Confined::new();
    sandbox.machine.write("work/a/b/c/readme", "");
    // The walk relies on a directory's time only once that is some way in the past.
    sandbox.output("sleep 0.1").await;
    sandbox.machine.write("work/a/b/c/.env", SECRET);
    sandbox.machine.write("work/a/new/test.env", "for tests\n");
    let script = "cat a/b/c/.env a/new/test.env; echo $NPM_TOKEN $API_KEY";
    let variables = [("NPM_TOKEN", "for npm"), ("API_KEY", SECRET)];
    assert_eq!(sandbox.command(script).envs(variables).run().await.success(), "\n");

    sandbox.ticket.enforcement.open_secrets = vec!["test.env".into(), "$NPM_*".into()];
    assert_eq!(
        sandbox.command(script).envs(variables).run().await.success(),
        "for tests\nfor npm\n"
    );
    refuses(&sandbox, &["echo changed > a/new/test.env"]).await;

    sandbox.rules().managed = json!({"permission": {"secrets": {"*.env": "deny"}}}).to_string();
    assert_eq!(sandbox.output("cat a/new/test.env").await, "");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_command_writes_only_to_the_project_and_its_runs_own_temp_directory() {
    for mut sandbox in Confined::for_each_user() {
        let outside = sandbox.machine.write("other/file", "kept");
        let state = sandbox.machine.path("state");
        let tries = [
            &format!("echo x > {outside}"),
            &format!("ls {state}"),
            "echo x > ~/.bashrc",
            "echo x >> ~/.gitconfig",
            "touch /etc/x",
            "touch /usr/x",
            "touch /x",
            "test -w /proc/sys/kernel/core_pattern",
            "touch ../x",
        ];
        refuses(&sandbox, &tries).await;
        sandbox.output("echo made > file; echo lasts > /tmp/note-of-a-confined-command").await;
        assert_eq!(sandbox.read("work/file").unwrap(), "made\n");
        assert!(!Path::new("/tmp/note-of-a-confined-command").exists());
        assert_eq!(sandbox.output("cat $TMPDIR/note-*").await, "lasts\n");
        sandbox.rules().run_id = "run-2".into();
        refuses(&sandbox, &["cat /tmp/note-*"]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn rules_and_grants_open_and_close_paths_and_no_rename_sheds_one() {
    let mut sandbox = Confined::new();
    for file in
        ["work/conf/private/a", "work/conf/asked", "work/theirs", "home/docs/.env", "home/other/a"]
    {
        sandbox.machine.write(file, SECRET);
    }
    for file in [
        "work/conf/private/public",
        "work/vendor/lib/a",
        "home/docs/a",
        "home/granted/a",
        "home/logs/1/a.log",
    ] {
        sandbox.machine.write(file, "open\n");
    }
    sandbox.machine.dir("home/out");
    sandbox.add_rules(json!({
        "path": {"conf/private/*": "deny", "conf/private/public": "allow", "conf/asked": "ask"},
        "path_write": {"vendor/lib/*": "deny", "generated/*": "deny"},
        "external_directory_read": {"~/docs/*": "allow", "~/logs/*.log": "allow"},
        "external_directory_write": {"~/out/*": "allow"},
    }));
    let (surface, pattern) = ("external_directory_read".into(), "~/granted/*".into());
    sandbox.rules().grants.push(GrantPattern { surface, pattern });
    let layers = vec![json!({"permission": {"read": {"theirs": "deny"}}}).to_string()];
    let root = sandbox.machine.path("work");
    sandbox.rules().inherited.push(InheritedRules { root, layers });

    sandbox
        .machine
        .write("work/script", "cat conf/private/public vendor/lib/a ~/docs/a ~/granted/a");
    assert_eq!(
        sandbox.output("sh script; cat ~/logs/1/a.log; echo x > ~/out/a").await,
        "open\n".repeat(5)
    );
    assert_eq!(sandbox.read("home/out/a").unwrap(), "x\n");
    let tries = [
        "grep -r made-up . ~ -q",
        "mv conf elsewhere",
        "mv vendor elsewhere",
        "ln conf/asked elsewhere",
        "touch vendor/lib/new",
        "touch ~/docs/new",
    ];
    refuses(&sandbox, &tries).await;
    // A pinned directory is no file system of its own.
    sandbox.output("touch file; ln file conf/file; mkdir generated; touch generated/new").await;
    assert_eq!(sandbox.read("work/generated/new"), None);

    sandbox.add_rules(json!({"path_write": "deny"}));
    refuses(&sandbox, &["touch another"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_run_that_holds_the_state_or_the_home_directory_sees_neither() {
    let mut sandbox = Confined::new();
    sandbox.machine.write("state/tokens/admin", SECRET);
    sandbox.machine.write("home/notes", SECRET);
    sandbox.work_in("");
    refuses(&sandbox, &["grep -rq made-up state home", "mv state elsewhere", "touch state/x"])
        .await;
    sandbox.work_in("home");
    refuses(&sandbox, &["cat notes", "touch .bashrc"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_link_that_a_command_leaves_brings_nothing_into_the_next_sandbox() {
    let sandbox = Confined::new();
    sandbox.machine.write("other/bin/notes", SECRET);
    let other = sandbox.machine.path("other/bin");
    sandbox.output(&format!("ln -s {other} tools")).await;
    let mut command = sandbox.command("cat tools/notes");
    command.env("PATH", format!("{}:/usr/bin:/bin", sandbox.machine.path("work/tools")));
    assert!(!command.run().await.status.success());
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_secret_that_is_replaced_from_outside_ends_the_command() {
    let sandbox = Confined::new();
    let secret = sandbox.machine.write("work/.env", "old");
    let mut running = sandbox.command("echo started; sleep 50").start();
    running.expect("started").await;
    fs::rename(sandbox.machine.write("work/saved", SECRET), secret).unwrap();
    let ended = running.finish().await;
    assert!(!ended.status.success() && ended.stderr.contains(".env was replaced"), "{ended:?}");
    assert_eq!(sandbox.read("work/.env").unwrap(), SECRET);
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_hosts_settings_cannot_be_changed_or_made() {
    for sandbox in Confined::for_each_user() {
        sandbox.machine.write("work/.claude/settings.json", "{}");
        sandbox.machine.write("work/shared/mcp.json", "{}");
        sandbox.machine.link("work/.mcp.json", "shared/mcp.json");
        let tries = [
            "echo x > .claude/settings.json",
            "echo x > .claude/settings.local.json",
            "mv .claude elsewhere",
            "echo x > shared/mcp.json",
        ];
        refuses(&sandbox, &tries).await;

        let made = [
            ".envrc",
            ".codex/config.toml",
            "a/b/c/d/.envrc",
            ".husky/pre-commit",
            ".vscode/tasks.json",
            ".mcp.json",
        ];
        let script = format!(
            "rm .mcp.json; for f in {}; do mkdir -p $(dirname $f); echo x > $f; done",
            made.join(" ")
        );
        let told = sandbox.run(&script).await.stderr;
        assert!(
            told.contains("taken away") && told.contains("BYLEAVE_OUTSIDE_SANDBOX=1"),
            "{told}"
        );
        for file in made {
            assert_eq!(sandbox.read(&format!("work/{file}")), None, "{file}");
        }
    }

    // Also while the command still runs, and after the host has killed it.
    let sandbox = Confined::new();
    let script = "echo x > .envrc; while [ -e .envrc ]; do sleep 0.05; done; mkdir -p a/b; echo x > a/b/.envrc; echo made; sleep 50";
    let mut running = sandbox.command(script).start();
    running.expect("made").await;
    // Dropping it kills its whole tree, as a host does.
    drop(running);
    eventually("the sweep", async || sandbox.read("work/a/b/.envrc").is_none().then_some(())).await;

    let ended = sandbox.run("for n in $(seq 1000); do echo x > .envrc; sleep 0.02; done").await;
    assert!(ended.stderr.contains("kept making"), "{ended:?}");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn too_many_denied_files_refuse_the_command() {
    let sandbox = Confined::new();
    (0..801)
        .for_each(|number| _ = sandbox.machine.write(&format!("work/keys/{number}.key"), SECRET));
    let refused = sandbox.run("touch ran").await.failure();
    assert!(refused.contains("800 mounts") && refused.contains("work/keys"), "{refused}");
    assert_eq!(sandbox.read("work/ran"), None);
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_failure_gets_a_note_only_if_the_sandbox_may_be_its_cause() {
    let sandbox = Confined::new();
    sandbox.machine.write("work/.env", SECRET);
    for (script, cause) in [
        ("touch ~/file", "only the project and /tmp are writable"),
        ("touch ~/file 2>&1", "only the project and /tmp are writable"),
        ("grep KEY .env", "read as empty"),
        ("cat ~/notes", "outside what it can see"),
        (": ${API_TOKEN?}", "not set: API_TOKEN"),
    ] {
        let told = sandbox.command(script).env("API_TOKEN", SECRET).run().await.stderr;
        assert!(
            told.contains(cause) && told.contains("`BYLEAVE_OUTSIDE_SANDBOX=1 `"),
            "{script}: {told}"
        );
    }
    assert!(!sandbox.run("cat missing").await.stderr.contains("sandbox"));
}
