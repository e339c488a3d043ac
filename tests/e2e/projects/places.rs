//! The project and the directory of a session that starts somewhere in a repository.

use std::fs;

use byleave_proto::v1::*;
use byleave_tests::{Agent, Cluster, Execute, HostSession, Sandbox, Server, permission};
use serde_json::json;

#[tokio::test]
async fn a_session_in_an_unregistered_repository_has_its_whole_work_tree() {
    let (cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    let (_server, local) = Server::local(&laptop).await;
    let (root, web) = (laptop.repository("mono").await, laptop.dir("mono/packages/web"));
    // The home is a repository too, and is reached through a link.
    let (home, notes) = (laptop.repository("real-home").await, laptop.dir("real-home/notes"));
    fs::remove_dir(laptop.path("home")).unwrap();
    laptop.link("home", &home);
    for admin in [&local, &cluster.admin] {
        for (cwd, dir) in [(&web, &root), (&notes, &notes)] {
            let host = HostSession::new(&laptop, cwd);
            let read = json!({"tool_input": {"file_path": format!("{dir}/README.md")}});
            let hook =
                host.hook().envs(admin.env()).start_with(host.payload("PreToolUse-Read", read));
            assert_eq!(permission(&hook.finish().await.json()).0, "allow");
            let run = admin.runs().await.remove(0);
            assert_eq!((run.topic, &run.dir, &run.sessions[0].cwd), (true, dir, cwd));
        }
    }
    let policy = laptop.write("policy.json", r#"{"permission": {"read": "allow"}}"#);
    for (cwd, path, decision) in
        [(&web, "../../README.md", "allow"), (&notes, "../README.md", "ask")]
    {
        let check = ["check", "--cwd", cwd, "--tool", "read", path, "--policy", &policy];
        for args in [&check[..6], &check] {
            assert_eq!(laptop.json(args).await["decision"], decision, "{args:?}");
        }
    }
    let mut agent = Agent::in_dir(&local, &notes).await;
    assert_eq!(agent.read("../README.md").await.verdict(), Verdict::Ask);
}

/// A project that denies `ls`, and a linked worktree of it.
async fn project_with_worktree(sandbox: &Sandbox) -> (String, String) {
    let (api, fix) = (sandbox.repository("api").await, sandbox.path("fix"));
    sandbox.git(&api, &["worktree", "add", "-q", &fix]).await;
    sandbox.json(&["project", "add", &api]).await;
    let rules = sandbox.write("rules.json", r#"{"permission": {"bash": {"ls": "deny"}}}"#);
    sandbox.json(&["policy", "set", &rules, "--project", "api"]).await;
    (api, fix)
}

async fn denial(sandbox: &Sandbox, cwd: &str) -> String {
    let host = HostSession::new(sandbox, cwd);
    let reply =
        sandbox.byleave(&["hook", "claude-code"]).start_with(host.bash("ls")).finish().await.json();
    assert_eq!(permission(&reply).0, "deny", "{cwd}: {reply}");
    permission(&reply).1.to_owned()
}

#[tokio::test]
async fn a_worktree_keeps_its_projects_denies_when_git_fails() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let (api, fix) = project_with_worktree(&sandbox).await;
    let lib = sandbox.repository("lib").await;
    sandbox.git(&fix, &["-c", "protocol.file.allow=always", "submodule", "-q", "add", &lib]).await;
    fs::remove_file(sandbox.path("bin/git")).unwrap();
    sandbox.script("git", "echo 'error: unknown switch' >&2; exit 129");
    fs::write(format!("{api}/.git/config"), "[broken").unwrap();
    for cwd in ["fix", "fix/lib", "fix/deleted/since"] {
        assert!(denial(&sandbox, &sandbox.path(cwd)).await.contains("bash rule `ls`"), "{cwd}");
    }
}

#[tokio::test]
async fn a_worktree_with_a_broken_link_is_denied_until_it_is_repaired() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let (api, fix) = project_with_worktree(&sandbox).await;
    let moved = sandbox.path("moved");
    fs::rename(fix, &moved).unwrap();
    assert!(denial(&sandbox, &moved).await.contains("git worktree repair"));
    sandbox.git(&api, &["worktree", "repair", &moved]).await;
    assert!(denial(&sandbox, &moved).await.contains("bash rule `ls`"));
    fs::remove_dir_all(format!("{api}/.git/worktrees")).unwrap();
    assert!(denial(&sandbox, &moved).await.contains("lost the link"));
}
