//! Which files are secrets, and what overrides the deny on one.

use byleave_policy::{CAREFUL, lint};

use crate::machine::{Machine, careful, careful_with, policy};

#[tokio::test]
async fn a_name_a_template_and_a_source_file_are_no_secret() {
    Machine::new()
        .expect(
            &careful_with(r#""bash": {"npm test *": "allow"}"#),
            r#"
        deny cat .env
        deny cat .envrc
        deny cat .ENV
        deny cat build/tls.key
        deny @read {"path": "config/../.Env.production"}
        deny git add .env
        deny echo x > .env
        deny cp .env notes.txt
        deny cp README.md ~/.ssh/authorized_keys
        allow ls -la .env && stat .env && test -f .env && git check-ignore .env
        allow find . -name '*.env' -exec ls -l {} +
        allow @find {"pattern": "**/.env*"}
        allow cat src/config.env.ts .env.example
        allow npm test -- config.env.test.js process.env
        allow @read {"path": ".env.local.example"}
        allow cat my.env.d/notes.txt
        ask cp .env.example .env
        ask cat tests/fixture.pem
        ask cat tests/*
    "#,
        )
        .await;
}

#[tokio::test]
async fn only_a_rule_that_names_a_secret_overrides_its_deny() {
    let machine = Machine::new();
    for broad in [
        r#""path_write": {"./*": "allow"}"#,
        r#""path": "allow", "path_write": "allow", "external_directory": "allow""#,
        r#""*": {"*.*": "allow"}, "path": {"~/*": "allow", "config/*": "allow"}"#,
    ] {
        machine
            .expect(
                &careful_with(broad),
                r#"
            deny echo x > .env
            deny cat config/prod.env
            deny @read {"path": "~/.ssh/config"}
        "#,
            )
            .await;
    }
    machine
        .expect(
            &careful_with(r#""path_read": {"config/*.env": "allow", "./.env": "ask"}"#),
            "
        allow cat config/prod.env && grep -r KEY config
        deny echo x > config/prod.env
        ask cat .env
    ",
        )
        .await;
    machine
        .expect(&careful_with(r#""secrets": {"build/*": "allow"}"#), "allow cat build/tls.key")
        .await;

    let weaker = r#"{"permission": {"*": "allow", "path": {".env": "allow"}}}"#;
    let stronger = r#"{"permission": {"secrets": {".env": "deny"}}}"#;
    machine.expect(&policy(&[weaker, stronger]), "deny cat .env").await;
}

#[tokio::test]
async fn a_file_in_pis_style_keeps_its_meaning_and_lint_names_what_it_opens() {
    let file = r#"{"permission": {"*": "allow", "path": {"*.env": "deny"}, "path_write": {"./*": "allow"}}}"#;
    Machine::new()
        .expect(
            &policy(&[file]),
            "
        allow echo x > .env
        allow cat build/tls.key
        deny ls .env
    ",
        )
        .await;
    let said = |file: &str| {
        Vec::from_iter(lint(file.as_bytes()).unwrap().into_iter().map(|it| it.message))
    };
    assert_eq!(said(file), ["`./*` lifts the deny on the secret `*.env`"]);
    assert_eq!(
        said(r#"{"permission": {"path_read": {"src/*": "allow", ".env": "allow"}}}"#),
        ["`.env` lifts the deny on the secret `*.env`"]
    );
    assert_eq!(said(CAREFUL), [""; 0]);
}

#[tokio::test]
async fn a_deny_holds_whatever_its_spaces_dashes_and_case() {
    let file = "{\"permission\": {\"*\": \"allow\", \"path\": {\"my\u{a0}Docs/*\": \"deny\"}, \"bash\": {
        \"git *\": \"allow\", \"git\u{a0}push\u{a0}*\": \"deny\", \"git\u{200b} reset \u{2013}hard *\": \"deny\"}}}";
    Machine::new()
        .expect(
            &policy(&[file]),
            "
        deny git push origin main
        deny git reset --hard HEAD
        deny cat 'MY docs/a'
        allow git reset HEAD
    ",
        )
        .await;
    let warnings = lint(file.as_bytes()).unwrap();
    assert!(warnings.iter().any(|it| it.message.contains("U+00A0")), "{warnings:?}");
}

#[tokio::test]
async fn any_field_that_looks_like_a_path_meets_the_denies() {
    let file = r#"{"permission": {"*": "allow", "path": {"config/*": "deny", "*.env": "deny"},
        "read": {"docs/*": "deny"}, "external_directory": "ask"}}"#;
    Machine::new()
        .expect(
            &policy(&[file]),
            r#"
        deny @Workflow {"scriptPath": "config/app.toml"}
        deny @Artifact {"file_path": "{HOME}/shop/.env"}
        deny @Artifact {"file_paths": ["README.md", "docs/guide.md"]}
        deny @Projects {"items": [{"local_path": "config/new.toml"}]}
        deny @mcp {"server": "files", "tool": "send", "arguments": {"what": "config/app.toml"}}
        allow @Artifact {"file_path": "README.md"}
        allow @api {"route": "/v1/users", "query": "process.env", "url": "https://example.com/.env"}
    "#,
        )
        .await;
}

#[tokio::test]
async fn the_careful_policy_lets_known_read_only_forms_run() {
    Machine::new()
        .expect(
            &careful(),
            r#"
        allow command -v cargo && date +%F && tree -L 2 && node --version
        allow git branch -a && git ls-tree -r HEAD && git stash list && git tag -l 'v*'
        allow @read {"path": "~/.claude/projects/-shop/1/tool-results/a.txt"}
        allow @write {"path": "~/.claude/plans/idea.md", "content": ""}
        ask @read {"path": "~/.claude/projects/-shop/1.jsonl"}
        ask git branch -a -m main old
        ask git branch --list --no-list -f main HEAD
        ask git tag --points-at HEAD --no-points-at v1
        ask git stash list --output=README.md
        ask date +%F -s tomorrow
        ask tree -o README.md
    "#,
        )
        .await;
}

#[tokio::test]
async fn a_rule_that_spells_out_a_wrapped_command_allows_it() {
    let rules = r#""bash": {"timeout * make *": "allow", "nice *": "allow"}"#;
    Machine::new()
        .expect(
            &careful_with(rules),
            "
        allow timeout 5 make all
        ask timeout 5 rm make all
        ask make all
        ask nice make all
    ",
        )
        .await;
}
