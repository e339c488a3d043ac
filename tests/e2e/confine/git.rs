use byleave_tests::Confined;
use serde_json::json;

use super::{SECRET, refuses};

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_commit_works_and_neither_changes_nor_adds_a_masked_file() {
    for mut sandbox in Confined::for_each_user() {
        sandbox.add_rules(json!({"path": {"private/*": "deny"}}));
        sandbox.machine.write("home/.config/git/ignore", "*.swp\n");
        for file in ["work/prod [1].env", "work/private/notes"] {
            sandbox.machine.write(file, SECRET);
        }
        sandbox.machine.write("work/tests/fixture.pem", "public\n");
        sandbox.machine.repository("work").await;
        sandbox.machine.write("work/.env", SECRET);

        let script = "cat tests/fixture.pem; git status --short; echo new > new; touch a.swp
            echo more >> README.md; git stash -uq; git stash pop -q
            git add -A; git commit -qam Change; git reset -q --hard; git status --short";
        assert_eq!(sandbox.output(script).await, "public\n");
        assert_eq!(
            sandbox.git("work", &["show", "--name-only", "--format="]).await,
            "README.md\nnew"
        );
        assert_eq!(sandbox.git("work", &["status", "--short"]).await, "?? .env");
        assert_eq!(sandbox.read("work/prod [1].env").unwrap(), SECRET);
        refuses(&sandbox, &["git add --force .env", "grep -rq made-up --exclude-dir=.git ."]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_mask_under_the_repositorys_own_filter_is_not_committed() {
    let sandbox = Confined::new();
    sandbox.machine.write("work/.env", SECRET);
    sandbox.machine.write("work/.gitattributes", ".env filter=crypt\n");
    sandbox.machine.repository("work").await;
    refuses(&sandbox, &["git commit -am Blank"]).await;
    assert_eq!(sandbox.git("work", &["show", "HEAD:.env"]).await, SECRET);
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_key_does_not_become_a_fixture_by_being_put_in_the_index() {
    let sandbox = Confined::new();
    sandbox.machine.repository("work").await;
    sandbox.machine.write("work/server.key", SECRET);
    let script =
        "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:README.md),server.key";
    sandbox.output(script).await;
    refuses(&sandbox, &["grep made-up server.key"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn what_git_would_run_outside_is_read_only() {
    for sandbox in Confined::for_each_user() {
        let library = sandbox.machine.repository("library").await;
        sandbox.machine.write("work/tools/hooks/pre-push", "");
        sandbox.machine.write("work/tools/check", "");
        sandbox.machine.write("work/project.gitconfig", "");
        sandbox.machine.repository("work").await;
        sandbox.git("work", &["submodule", "add", "-q", &library, "lib"]).await;
        sandbox.git("work", &["config", "core.hooksPath", "tools/hooks"]).await;
        sandbox.git("work", &["config", "include.path", "../project.gitconfig"]).await;
        sandbox.machine.link("work/tools/hooks/pre-commit", "../check");
        let tries = [
            "echo x > .git/hooks/pre-commit",
            "git config core.pager x",
            "echo x > tools/hooks/pre-push",
            "echo x > tools/check",
            "echo x > project.gitconfig",
            "echo x > .git/modules/lib/hooks/pre-commit",
            "git -C lib config core.pager x",
            "echo x > lib/.git",
            "mv .git elsewhere",
            "mv .git/modules elsewhere",
            "mv tools elsewhere",
        ];
        refuses(&sandbox, &tries).await;
        sandbox
            .output("cd lib; git commit -q --allow-empty -m Inner; cd ..; git commit -qam Outer")
            .await;
        sandbox.output("echo /tmp > .git/commondir").await;
        assert_eq!(sandbox.read("work/.git/commondir"), None);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_new_repository_stays_but_loses_what_git_would_run() {
    let sandbox = Confined::new();
    let script = "git init -q plain; git -C plain config user.name Ann; git -C plain commit -q --allow-empty -m One
        git clone -q plain copy; git -C copy worktree add -q ../linked";
    let ran = sandbox.run(script).await;
    assert_eq!(ran.stderr, "");
    sandbox.output("git -C linked commit -q --allow-empty -m Two").await;
    sandbox.output("git -C plain config core.pager x").await;
    assert_eq!(sandbox.read("work/plain/.git/config"), None);
    sandbox.output("git init -q brief").await;
    sandbox.output("rm -r brief").await;

    let script = "git init -q a/b/new; cd a/b/new; git config core.fsmonitor x; echo x > .git/hooks/pre-commit
        mkdir ../link; echo 'gitdir: /tmp/elsewhere' > ../link/.git; chmod 100 ..";
    sandbox.output(script).await;
    for file in ["new/.git/config", "new/.git/hooks/pre-commit", "link/.git"] {
        assert_eq!(sandbox.read(&format!("work/a/b/{file}")), None, "{file}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_commit_works_in_a_linked_worktree_and_in_a_folder_of_a_work_tree() {
    for mut sandbox in Confined::for_each_user() {
        sandbox.machine.write("main/app/file", "");
        sandbox.machine.repository("main").await;
        sandbox.machine.write("main/untracked", SECRET);
        sandbox.machine.write("main/.env", SECRET);
        for name in ["linked", "other"] {
            sandbox.git("main", &["worktree", "add", "-q", &format!("../{name}")]).await;
        }
        sandbox.work_in("linked");
        sandbox.machine.write("linked/.env", SECRET);
        let script = "echo x > new; git add -A; git commit -qm New; git pack-refs --all";
        assert_eq!(sandbox.run(script).await.stderr, "");
        assert_eq!(
            sandbox.git("main", &["show", "--name-only", "--format=", "linked"]).await,
            "new"
        );
        let tries = [
            "cat ../main/untracked",
            "echo x > .git",
            "echo x > ../main/.git/hooks/pre-commit",
            "echo x > ../main/.git/config",
            "echo x > ../main/.git/HEAD",
            "echo x > ../main/.git/worktrees/linked/commondir",
            "echo x > ../main/.git/worktrees/other/HEAD",
        ];
        refuses(&sandbox, &tries).await;

        sandbox.work_in("main/app");
        sandbox.output("echo x > file; git commit -qam Edit").await;
        assert_eq!(sandbox.git("main", &["show", "--name-only", "--format="]).await, "app/file");
        refuses(&sandbox, &["echo x > ../README.md", "grep made-up ../.env"]).await;

        // Naming a repository gives no way into it.
        sandbox
            .machine
            .write("work/.git", format!("gitdir: {}\n", sandbox.machine.path("main/.git")));
        sandbox.work_in("work");
        refuses(&sandbox, &["git log"]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn what_would_steer_git_outside_is_taken_away() {
    let sandbox = Confined::new();
    sandbox.machine.repository("work").await;
    let script = "cd .git; ln -s ../README.md FETCH_HEAD; mkdir -p remotes rebase-merge
        echo 'URL: ../hidden' > remotes/other; echo ../hidden > objects/info/alternates
        echo ' x true' > rebase-merge/git-rebase-todo; echo own > rebase-merge/strategy";
    sandbox.output(script).await;
    let plan = "rebase-merge/git-rebase-todo";
    for file in
        ["FETCH_HEAD", "remotes/other", "objects/info/alternates", plan, "rebase-merge/strategy"]
    {
        assert_eq!(sandbox.read(&format!("work/.git/{file}")), None, "{file}");
    }

    // The person's own steps stay, and a rebase may run its own to the end.
    sandbox.machine.write(&format!("work/.git/{plan}"), "exec make\n");
    sandbox.output(&format!("echo break >> .git/{plan}")).await;
    assert_eq!(sandbox.read(&format!("work/.git/{plan}")).unwrap(), "exec make\nbreak\n");
    let script = "rm -r .git/rebase-merge; echo x > new; git add new; git commit -qm New
        git rebase -q -x 'sleep 0.2' -x 'touch done' HEAD~1";
    sandbox.output(script).await;
    assert!(sandbox.read("work/done").is_some());
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn the_agent_is_told_how_to_restore_a_guarded_file_that_git_brought_in() {
    let sandbox = Confined::new();
    sandbox.machine.write("work/mise.toml", "");
    sandbox.machine.repository("work").await;
    sandbox.git("work", &["rm", "-q", "mise.toml"]).await;
    sandbox.git("work", &["commit", "-qm", "Remove"]).await;
    let ran = sandbox.run("git switch -qd HEAD~1; echo $npm_config_update_notifier").await;
    assert!(ran.stderr.contains("do not commit its deletion"), "{}", ran.stderr);
    assert_eq!(ran.stdout, "false\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn in_a_runs_worktree_a_command_commits_but_moves_none_of_the_persons_branches() {
    let mut sandbox = Confined::new();
    sandbox.machine.repository("main").await;
    sandbox.git("main", &["branch", "packed"]).await;
    sandbox.git("main", &["worktree", "add", "-q", "-b", "byleave/run-1", "../run-1"]).await;
    sandbox.git("main", &["pack-refs", "--all"]).await;
    sandbox.work_in("run-1");
    assert_eq!(sandbox.run("echo x > new; git add -A; git commit -qm New").await.stderr, "");
    let tries = [
        "git update-ref refs/heads/packed HEAD",
        "echo > ../main/.git/packed-refs",
        "mv ../main/.git/refs ../main/.git/old",
    ];
    refuses(&sandbox, &tries).await;
}
