//! The rules that are advised in place of an ask.

use byleave_policy::*;
use serde_json::json;

use crate::{
    grant_reach::call,
    world::{World, answer, compile},
};

/// The rules that are advised for a call under the policy `text`.
fn advised(world: &World, text: &str, asked: &str) -> String {
    let (policy, call) = (compile(&[text]), call(asked));
    let files = [("scope0".to_owned(), PolicyFile::parse(text.as_bytes()).unwrap())].into();
    let call = CallRef { tool: call["tool"].as_str().unwrap(), input: &call["input"] };
    let analysis = policy.analyse(call, world.place()).unwrap();
    let facts = policy.evaluate(&analysis, &Facts::default()).err().map(answer);
    let rules = policy.advise(&analysis, &facts.unwrap_or_default(), &files);
    let rules = rules.iter().map(|rule| format!("{} {}", rule.surface, rule.pattern));
    Vec::from_iter(rules).join(", ").replace(&world.project, ".")
}

#[test]
fn advice_is_exact_and_leaves_out_what_is_risky_or_named_by_a_deny() {
    let world = World::new();
    let policy = r#"{"permission": {
        "bash": {"echo *": "allow", "make ship": "deny", "make *": "ask"},
        "path_write": {"*.lock": "deny", "*": "ask"}}}"#;
    for (text, expected) in [
        ("git stash list", "bash git stash list"),
        ("git commit -m 'a b'", "bash git commit -m 'a b'"),
        ("echo x > notes.txt", "path_write ./notes.txt"),
        ("@mcp github:get_issue", "mcp github:get_issue"),
        ("git stash drop", ""),
        ("ls *.md", ""),
        ("make ship", ""),
        ("echo x > Cargo.lock", ""),
        ("echo x > .husky/pre-push", ""),
        ("sudo make", ""),
    ] {
        assert_eq!(advised(&world, policy, text), expected, "{text}");
    }
}

#[test]
fn advice_never_replaces_a_whole_surfaces_ask_with_an_allow() {
    let world = World::new();
    for (permission, expected) in [
        (json!({"*": "ask", "write": "ask"}), "write ./notes.txt"),
        (json!({"*": "allow", "write": {"*": "ask"}}), "write ./notes.txt"),
        (json!({"*": "allow", "write": "ask"}), ""),
        (json!({"*": "ask", "path_write": "ask"}), ""),
    ] {
        let policy = json!({"permission": permission}).to_string();
        assert_eq!(advised(&world, &policy, "@write notes.txt"), expected, "{policy}");
    }
}
