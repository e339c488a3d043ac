//! OpenCode's config and agent files.

use byleave_hosts::import::Source;
use serde_json::{Value, json};

use super::{above, check, import, notes, read};

pub fn config(config: Value) -> Source {
    read("/x/opencode.json", &config.to_string())
}

const WRITE: &str = r#"@write {"path": "src/a.rs", "content": ""}"#;
const FETCH: &str = r#"@web_fetch {"url": "https://example.org"}"#;

#[test]
fn what_no_rule_names_is_allowed_but_secrets_stay_closed() {
    let converted = import(&[&config(json!({"$schema": "https://opencode.ai/config.json"}))]);
    assert!(notes(&converted).contains("no rule names: allowed, as in OpenCode"));
    let table = r#"
        allow make
        ask @read {"path": "../x"}
        deny @read {"path": ".env"}
        deny echo x > .env
    "#;
    check(&[&converted], &format!("{table}allow {WRITE}\nallow {FETCH}"));
}

#[test]
fn tools_are_known_by_opencodes_names() {
    for rules in [
        json!({"permission": {"edit": "deny", "webfetch": "deny", "glob": "deny", "prod_db_*": "deny"}}),
        json!({"tools": {"write": false, "web*": false, "glob": false, "prod*": false, "bash": false},
            "permission": {"bash": "allow"}}),
    ] {
        let table = r#"
            deny @edit {"path": "a", "oldText": "a", "newText": "b"}
            deny @patch {"files": [{"path": "a", "action": "add"}]}
            deny @find {"pattern": "*.rs"}
            deny @mcp {"server": "prod_db", "tool": "query"}
            allow @mcp {"server": "docs", "tool": "search"}
            allow make all
        "#;
        check(&[&import(&[&config(rules)])], &format!("{table}deny {WRITE}\ndeny {FETCH}"));
    }
}

#[test]
fn the_last_match_wins_and_a_star_is_a_rule_like_any_other() {
    let converted = import(&[&config(json!({"permission": {
        "webfetch": "allow",
        "*": "ask",
        "bash": {"git *": "allow", "git push *": "deny", "git push origin docs": "allow"},
        "edit": {"*": "deny", "src/*": "allow", "*/project/*": "allow", "~/notes/*": "allow"},
        "external_directory": {"~/notes/*": "allow"},
        "skill": {"review-*": "allow"},
        "docs_*": "allow",
    }}))]);
    let table = r#"
        allow git status
        deny git push origin main
        allow git push origin docs
        ask ls
        ask @read {"path": "README.md"}
        deny @write {"path": "README.md", "content": ""}
        deny @write {"path": "~/notes/a", "content": ""}
        allow @skill {"name": "review-pr"}
        allow @mcp {"server": "docs", "tool": "search"}
        ask @mcp {"server": "other", "tool": "docs_search"}
    "#;
    check(&[&converted], &format!("{table}allow {WRITE}\nask {FETCH}"));
    assert!(notes(&converted).contains("allow edit `~/notes/*`: left out"));
    check(&[&import(&[&config(json!({"permission": "deny"}))])], "deny ls\ndeny @other {}");
}

#[test]
fn a_widened_ask_never_lowers_a_deny() {
    let converted = import(&[&config(json!({"permission": {
        "task": {"*": "deny", "explore": "ask", "general": "allow"},
        "bash": {"sh *": "deny", "curl * | sh": "ask"},
    }}))]);
    check(&[&converted], "deny @task {}\ndeny sh");
    assert!(notes(&converted).contains("ask task `explore`: widened"));
}

#[test]
fn a_projects_keys_keep_the_places_of_the_users() {
    let user =
        config(json!({"permission": {"bash": {"*": "ask", "git push *": "deny", "rm *": "deny"}}}));
    let default = import(&[&user]);
    for (bash, table) in [
        (json!({"*": "allow", "rm *": "allow"}), "allow make\ndeny git push\nallow rm x"),
        (json!({"make *": "allow"}), "allow make\ndeny git push\nask just"),
        (json!("allow"), "allow git push"),
    ] {
        let project = config(json!({"permission": {"bash": bash}}));
        check(&[&default, &above(&[&project], &[&default], &[&user])], table);
    }
}

#[test]
fn an_agents_rules_follow_those_for_all() {
    let user = config(json!({
        "permission": {"bash": {"git push *": "deny"}},
        "agent": {
            "release": {"mode": "subagent", "permission": {"bash": {"git push *": "allow"}}},
            "review": {"tools": {"write": false}, "permission": {"bash": {"*": "ask", "git diff *": "allow"}}},
            "plan": {"permission": {"webfetch": "deny"}},
            "writer": {"model": "a/b"},
        },
    }));
    let (default, agents) = (import(&[&user]), user.agents());
    let tables = [
        ("release", format!("allow git push\nallow {WRITE}")),
        ("review", format!("allow git diff\nask make\ndeny {WRITE}")),
        ("plan", format!("deny git push\ndeny {FETCH}\ndeny {WRITE}")),
    ];
    assert_eq!(agents.len(), tables.len());
    for ((name, source), (expected, table)) in agents.iter().zip(tables) {
        assert_eq!(name, expected);
        check(&[&default, &above(&[source], &[&default], &[&user])], &table);
    }
    let markdown = "---\ntools:\n  edit: false\npermission:\n  webfetch: deny\n---\nReview.";
    let agent = above(&[&read("/x/.opencode/agent/a.md", markdown)], &[&default], &[]);
    check(&[&default, &agent], &format!("deny {WRITE}\ndeny {FETCH}\nallow make"));
}
