//! Gemini CLI's policy files.

use byleave_hosts::import::{Converted, Source};

use super::{above, check, import, notes, read, try_read};

const PATH: &str = "/home/me/.gemini/policies/mine.toml";
const SHELL: &str = "toolName = 'run_shell_command'";

/// Each rule is its decision, its priority, and its other keys with `; ` between them.
pub fn policy(rules: &[(&str, u16, &str)]) -> Source {
    let rule = |(decision, priority, keys): &(&str, u16, &str)| {
        let keys = keys.replace("SHELL", SHELL).replace("; ", "\n");
        format!("[[rule]]\n{keys}\ndecision = '{decision}'\npriority = {priority}\n")
    };
    read(PATH, &rules.iter().map(rule).collect::<String>())
}

fn convert(rules: &[(&str, u16, &str)]) -> Converted {
    import(&[&policy(rules)])
}

#[test]
fn the_highest_priority_wins_and_then_the_first() {
    let converted = convert(&[
        ("allow", 300, "SHELL; commandPrefix = 'git push origin docs'"),
        (
            "deny",
            200,
            "SHELL; commandPrefix = ['git push', 'npm publish']; denyMessage = 'CI does that.'",
        ),
        ("ask_user", 100, "SHELL; commandPrefix = 'git commit'"),
        ("allow", 100, "SHELL; commandPrefix = 'git'"),
        ("allow", 50, "toolName = ['write_file', 'replace']"),
        ("deny", 50, "toolName = 'google_web_search'"),
        ("allow", 10, "mcpName = 'jira'; toolName = '*'"),
        ("deny", 20, "toolName = 'mcp_jira_delete_issue'"),
    ]);
    let table = r#"
        allow git fetch
        ask gitk
        ask git commit -m x
        deny git push origin main
        allow git push origin docs
        deny npm publish
        allow ls
        ask make
        allow @write {"path": "src/a.rs", "content": ""}
        ask @write {"path": "web/package.json", "content": ""}
        deny @write {"path": ".env", "content": ""}
        deny @web_search {}
        allow @mcp {"server": "jira", "tool": "search"}
        deny @mcp {"server": "jira", "tool": "delete_issue"}
        ask @mcp {"server": "other", "tool": "search"}
    "#;
    check(&[&converted], table);
    assert!(converted.text.contains("CI does that."));
}

#[test]
fn a_rule_for_every_tool_keeps_its_rank() {
    let converted = convert(&[
        ("allow", 1, "toolName = 'web_fetch'"),
        ("deny", 5, "toolName = '*'"),
        ("allow", 9, "SHELL"),
    ]);
    let table = "deny @web_fetch {\"url\": \"a\"}\ndeny @other {}\nallow make\nask rm -rf";
    check(&[&converted], table);
}

#[test]
fn regular_expressions_become_patterns() {
    for (decision, keys, noted, table) in [
        (
            "allow",
            r"SHELL; commandRegex = 'npm (test|run lint)'",
            false,
            "allow npm run lint -- x\nask npm run x",
        ),
        (
            "allow",
            r#"SHELL; commandRegex = 'make\s+all"'"#,
            false,
            "allow make  all\nask make all x",
        ),
        ("allow", r"SHELL; commandRegex = 'make [a-z]+'", true, "ask make all"),
        ("allow", r"SHELL; commandRegex = '^make'", true, "ask make"),
        (
            "deny",
            r"SHELL; commandRegex = '(mkfs|rm)\b'",
            false,
            "deny mkfs.ext4 x\ndeny rm x\nask rmdir x",
        ),
        ("deny", r"SHELL; commandRegex = 'kill -\d+'", true, "deny kill -9 1\nask kill 1"),
        (
            "deny",
            r#"SHELL; argsPattern = '\x00"command":"(?:git|npm) p'"#,
            false,
            "deny git push\nallow git log",
        ),
        (
            "deny",
            r"toolName = '*'; argsPattern = 'vault\.db'",
            true,
            "deny cat a/vault.db\nallow cat README.md",
        ),
        (
            "allow",
            r#"toolName = 'write_file'; argsPattern = '"file_path":"docs/[^"]*\.md"'"#,
            false,
            r#"allow @write {"path": "docs/a.md", "content": ""}
            ask @write {"path": "docs/a.rs", "content": ""}"#,
        ),
        (
            "deny",
            r#"toolName = 'write_file'; argsPattern = '"content":".*TODO'"#,
            true,
            r#"deny @write {"path": "a", "content": "TODO"}"#,
        ),
    ] {
        let converted = convert(&[(decision, 1, keys)]);
        assert_eq!(notes(&converted).contains("mine.toml line 1"), noted, "{keys}");
        check(&[&converted], table);
    }
}

#[test]
fn a_condition_that_a_policy_lacks_never_loosens() {
    for (decision, condition, verdict) in [
        ("allow", "modes = ['yolo']", "ask"),
        ("allow", "interactive = true", "ask"),
        ("allow", "toolAnnotations = { readOnlyHint = true }", "ask"),
        ("allow", "commandprefix = 'git'", "ask"),
        ("deny", "modes = ['yolo']", "deny"),
        ("deny", "modes = ['plan']", "ask"),
    ] {
        let converted = convert(&[(decision, 1, &format!("SHELL; {condition}"))]);
        assert!(notes(&converted).contains("line 1"), "{condition}");
        check(&[&converted], &format!("{verdict} make"));
    }
    check(&[&convert(&[("allow", 1, "SHELL; modes = ['default', 'yolo']")])], "allow make");
}

#[test]
fn a_subagents_rules_go_to_its_scope_and_keep_their_rank() {
    let user = policy(&[
        ("allow", 5, "SHELL; subagent = 'builder'"),
        ("deny", 9, "SHELL; commandPrefix = 'git push'"),
        ("deny", 1, "SHELL; commandPrefix = 'make'"),
    ]);
    let default = import(&[&user]);
    check(&[&default], "deny make\nask just");
    let [(name, own)] = &user.agents()[..] else { panic!() };
    assert_eq!(name, "builder");
    check(&[&default, &above(&[own], &[&default], &[&user])], "allow make\ndeny git push");
}

#[test]
fn an_invalid_rule_refuses_the_file_at_its_line() {
    for (keys, line, said) in [
        ("decision = 'block'\npriority = 1", 4, "ask_user"),
        ("decision = 'deny'", 2, "priority"),
        ("decision = 'deny'\npriority = 1000", 2, "0 to 999"),
        ("decision = deny", 4, "TOML"),
    ] {
        let text = format!("\n[[rule]]\n{SHELL}\n{keys}");
        let refusal = try_read(PATH, &text).unwrap_err().to_string();
        assert!(
            refusal.starts_with(&format!("line {line},")) && refusal.contains(said),
            "{refusal}"
        );
    }
}

#[test]
fn a_deny_that_may_match_what_is_written_makes_writes_ask() {
    let converted = convert(&[
        ("allow", 10, "toolName = 'write_file'"),
        ("deny", 20, "toolName = 'write_file'; argsPattern = 'DROP TABLE'"),
    ]);
    check(&[&converted], r#"ask @write {"path": "a.sql", "content": "DROP TABLE a"}"#);
    assert!(notes(&converted).contains("an ask on every `write`"));
}
