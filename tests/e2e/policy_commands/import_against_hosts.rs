//! An imported policy decides as the real host does with the same file.

use std::path::Path;

use byleave_proto::v1::Verdict::{self, Allow, Ask, Deny};
use byleave_tests::{Execute, Model, RealHost, Step};
use serde_json::{Value, json};
use tokio::process::Command;

use super::Shop;

impl Shop {
    /// Imports the host's file, and gives a command that runs the host alone in the project.
    async fn host_with(&self, host: RealHost, model: &Model, path: &str, rules: &str) -> Command {
        host.set_up(&self.sandbox, model);
        self.policy(&format!("import {}", self.sandbox.write(path, rules)), "").await.success();
        self.host(host, model)
    }

    fn host(&self, host: RealHost, model: &Model) -> Command {
        let mut command =
            self.sandbox.command(self.sandbox.path(&format!("bin/{}", host.profile())));
        command.current_dir(self.sandbox.path("shop"));
        host.environ(command, model)
    }

    /// A host with nobody to ask writes exactly the files that the policy allows.
    async fn assert_same_writes(&mut self, expected: &[(&str, Verdict)]) {
        for (path, verdict) in expected {
            let write = self.agent.request("write", json!({"path": path, "content": "x"}));
            assert_eq!(self.agent.decide(write).await.verdict(), *verdict, "{path}");
            let was_written = Path::new(&self.sandbox.path("shop")).join(path).exists();
            assert_eq!(was_written, *verdict == Allow, "{path}");
        }
    }
}

fn writing(shop: &Shop, tool: &'static str, paths: &[(&str, Verdict)]) -> Vec<Step> {
    let write = |(path, _): &(&str, _)| {
        let file_path = shop.sandbox.path(&format!("shop/{path}"));
        Step::Call(tool, json!({"file_path": file_path, "content": "x"}))
    };
    paths.iter().map(write).chain([Step::Say("Done.".to_owned())]).collect()
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn claude_code_writes_the_same_files() {
    let mut shop = Shop::new().await;
    let expected = [
        ("src/a.rs", Allow),
        (".gitignore", Allow),
        ("local.ini", Deny),
        ("src/gen/a.rs", Deny),
        ("a.lock", Ask),
        (".git/hooks/pre-commit", Ask),
        (".husky/pre-commit", Ask),
        ("web/.vscode/tasks.json", Ask),
        (".pre-commit-config.yaml", Ask),
    ];
    let rules = json!({"permissions": {"allow": ["Edit(**)"], "ask": ["Edit(*.lock)"],
        "deny": ["Read(./local.ini)", "Edit(gen/**)"]}});
    let model = Model::start(writing(&shop, "Write", &expected)).await;
    let mut claude = shop
        .host_with(RealHost::Claude, &model, "home/.claude/settings.json", &rules.to_string())
        .await;
    claude.args(["--permission-mode", "manual", "-p", "Go"]).run().await.success();
    shop.assert_same_writes(&expected).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn gemini_cli_writes_the_same_files() {
    let mut shop = Shop::new().await;
    let expected = [
        ("src/a.rs", Allow),
        ("gen/a.rs", Deny),
        ("gen/keep.rs", Allow),
        ("a.lock", Ask),
        ("Makefile", Ask),
    ];
    let rule = |decision, priority, path| {
        format!(
            "[[rule]]\ntoolName = 'write_file'\ndecision = '{decision}'\npriority = {priority}\n\
             argsPattern = '\"file_path\":\"{path}'\n"
        )
    };
    let rules = [
        rule("allow", 30, r#"[^"]*/keep\.rs""#),
        rule("deny", 20, r#"[^"]*/gen/"#),
        rule("ask_user", 10, r#"[^"]*\.lock""#),
        rule("allow", 10, ""),
    ];
    let model = Model::start(writing(&shop, "write_file", &expected)).await;
    let mut gemini = shop
        .host_with(RealHost::Gemini, &model, "home/.gemini/policies/mine.toml", &rules.concat())
        .await;
    gemini
        .args(["--skip-trust", "--model", RealHost::Gemini.model(), "-p", "Go"])
        .run()
        .await
        .success();
    shop.assert_same_writes(&expected).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn opencode_writes_the_same_files() {
    let mut shop = Shop::new().await;
    let expected = [
        ("src/a.rs", Allow),
        ("src/gen/a.rs", Deny),
        ("a.md", Allow),
        ("a.txt", Deny),
        ("shop/a.rs", Deny),
    ];
    let edit = json!({"*": "deny", "src/*": "allow", "*.md": "allow", "*/gen/*": "deny", "*/shop/*": "allow"});
    let rules = json!({"tools": {"write": false}, "permission": {"edit": edit}}).to_string();
    let write =
        |(path, _): &(&str, _)| Step::Call("write", json!({"filePath": path, "content": "x"}));
    let model =
        Model::start(expected.iter().map(write).chain([Step::Say("Done.".to_owned())])).await;
    shop.sandbox.git(&shop.sandbox.path("shop"), &["init"]).await;
    let mut opencode =
        shop.host_with(RealHost::OpenCode, &model, "shop/opencode.json", &rules).await;
    opencode
        .args(["run", "--title", "Go", "--model", RealHost::OpenCode.model(), "Go"])
        .run()
        .await
        .success();
    shop.assert_same_writes(&expected).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn codex_gives_the_same_decisions() {
    let (mut shop, model) = (Shop::new().await, Model::start([]).await);
    let rules = r#"
REMOTE = ["push", "fetch"]
prefix_rule(pattern = ["git", REMOTE], decision = "prompt")
prefix_rule(pattern = ["git"])
prefix_rule(["git", "push", "upstream"], "forbidden", justification = "Use a fork.")
prefix_rule(pattern = ["git", "push", "origin"], decision = "allow")
prefix_rule(pattern = [["make", "just"], 'a\x20b' + "c"])
"#;
    let path = "home/.codex/rules/default.rules";
    shop.host_with(RealHost::Codex, &model, path, rules).await;
    for words in [
        "git,gc",
        "git,fetch",
        "git,push,origin",
        "git,push,upstream,main",
        "just,a bc,d",
        "just,a,bc",
        "gitk",
    ] {
        let mut check = shop.host(RealHost::Codex, &model);
        check
            .args(["execpolicy", "check", "--rules", &shop.sandbox.path(path)])
            .args(words.split(','));
        let checked: Value = check.run().await.json();
        let verdict = match checked["decision"].as_str() {
            Some("allow") => Allow,
            Some("forbidden") => Deny,
            _ => Ask,
        };
        assert_eq!(
            shop.bash(&format!("'{}'", words.replace(',', "' '"))).await,
            verdict,
            "{words}"
        );
    }
}
