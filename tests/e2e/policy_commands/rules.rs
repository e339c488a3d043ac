//! Changing the rules without a file.

use byleave_proto::v1::Verdict::{self, Allow, Ask, Deny};
use byleave_tests::{Execute, Finished};
use futures::future::join_all;
use serde_json::json;

use super::Shop;

impl Shop {
    async fn rule(&self, action: &str, surface: &str, pattern: &str, scope: &str) -> Finished {
        let mut command = self.sandbox.byleave(&["policy", action, surface, pattern]);
        command.args(scope.split_whitespace()).current_dir(self.sandbox.path("shop")).run().await
    }

    /// The verdicts on changing a file by each tool and by a command.
    async fn changing(&mut self, path: &str) -> Vec<Verdict> {
        let mut verdicts = vec![self.bash(&format!("echo x > {path}")).await];
        for (tool, input) in [
            ("write", json!({"path": path, "content": "x"})),
            ("edit", json!({"path": path, "oldText": "a", "newText": "b"})),
            ("delete", json!({"path": path})),
        ] {
            let request = self.agent.request(tool, input);
            verdicts.push(self.agent.decide(request).await.verdict());
        }
        verdicts
    }
}

#[tokio::test]
async fn edits_are_fine_except_in_migrations_in_either_order_and_any_scope() {
    let mut shop = Shop::new().await;
    shop.sandbox.dir("shop/migrations");
    let forms = [
        ("starter", "", "migrations/"),
        ("careful", "", "migrations"),
        ("careful", "--project shop", "./migrations/**"),
    ];
    for (built_in, scope, migrations) in forms {
        for (exception, verdict, is_first) in [("ask", Ask, false), ("deny", Deny, true)] {
            shop.policy(&format!("reset --to {built_in}"), "").await.success();
            shop.set("--project shop", json!({})).await;
            let mut rules = [("allow", "*"), (exception, migrations)];
            rules.rotate_left(is_first.into());
            for (action, pattern) in rules {
                shop.rule(action, "edit", pattern, scope).await.success();
            }
            let case = format!("{rules:?} on {built_in} {scope}");
            assert_eq!(shop.changing("src/a.rs").await, [Allow; 4], "{case}");
            assert_eq!(shop.changing("migrations/1.sql").await, [verdict; 4], "{case}");
            assert_eq!(shop.changing(".env").await, [Deny; 4], "{case}");
            assert_eq!(shop.changing("../elsewhere").await, [Ask; 4], "{case}");
            assert_eq!(shop.bash("cat migrations/1.sql").await, Allow, "{case}");
        }
    }
}

#[tokio::test]
async fn a_rule_overrides_wider_ones_and_an_allow_leaves_narrower_ones_standing() {
    let mut shop = Shop::new().await;
    shop.rule("deny", "bash", "git push --force *", "").await.success();
    let said = shop.rule("allow", "bash", "git *", "").await.success();
    assert!(said.contains("These stricter rules still hold: `git push *`"), "{said}");
    assert_eq!([shop.bash("git gc").await, shop.bash("git push").await], [Allow, Ask]);
    shop.rule("allow", "bash", "git push *", "").await.success();
    assert_eq!([shop.bash("git push").await, shop.bash("git push -f").await], [Allow, Deny]);
    shop.rule("ask", "bash", "git *", "").await.success();
    assert_eq!([shop.bash("git status").await, shop.bash("git push -f").await], [Ask, Deny]);

    shop.rule("deny", "path", "private/", "").await.success();
    shop.rule("allow", "edit", "*", "").await.success();
    assert_eq!(shop.changing("private/a").await, [Deny; 4]);
    shop.rule("deny", "read", "notes/", "").await.success();
    shop.rule("allow", "read", "notes/open.txt", "").await.success();
    assert_eq!(
        [shop.bash("cat notes/a").await, shop.bash("cat notes/open.txt").await],
        [Deny, Allow]
    );

    let before = shop.json("show").await;
    assert!(before["policy"]["text"].as_str().unwrap().starts_with("// The starter policy"));
    assert!(
        shop.rule("deny", "read", "notes/", "--default")
            .await
            .success()
            .contains("`notes/*` is denied")
    );
    assert!(shop.rule("deny", "read", "notes/", "").await.success().starts_with("As before"));
    for (surface, pattern, hint) in
        [("Bash", "ls", "did you mean `bash`"), ("bash", "a | b", "a rule for each")]
    {
        let refused = shop.rule("deny", surface, pattern, "").await;
        assert!(!refused.status.success() && refused.stderr.contains(hint), "{}", refused.stderr);
    }
}

#[tokio::test]
async fn rules_that_are_added_at_once_all_stay() {
    let mut shop = Shop::new().await;
    let programs = ["one", "two", "three", "four", "five"];
    for added in join_all(programs.map(|it| shop.rule("deny", "bash", it, "--project shop"))).await
    {
        added.success();
    }
    for program in programs {
        assert_eq!(shop.bash(program).await, Deny);
    }
}

#[tokio::test]
async fn the_editor_sets_what_is_valid_and_keeps_what_is_not() {
    let mut shop = Shop::new().await;
    let edit = async |shop: &Shop, script: &str| {
        let editor = shop.sandbox.write("editor", script);
        let mut edit = shop.sandbox.byleave(&["policy", "edit"]);
        edit.env("EDITOR", format!("/bin/sh {editor}")).run().await
    };
    assert_eq!(edit(&shop, "").await.success().trim(), "Nothing changed.");
    let denying = r#"echo '{"permission": {"bash": {"make": "deny"}}}' > "$1""#;
    assert!(edit(&shop, denying).await.success().contains("version 1"));
    assert_eq!(shop.bash("make").await, Deny);

    let meanwhile = r#"byleave policy deny bash cmake; echo '{"yoloMode": true}' > "$1""#;
    for (script, text) in [(r#"echo '{"oops' > "$1""#, "oops"), (meanwhile, "yoloMode")] {
        let failed = edit(&shop, script).await.stderr;
        let kept = failed.split_once("your text is in ").unwrap().1.split(':').next().unwrap();
        assert!(std::fs::read_to_string(kept).unwrap().contains(text), "{failed}");
    }
    assert_eq!([shop.bash("make").await, shop.bash("cmake").await], [Deny, Deny]);
}
