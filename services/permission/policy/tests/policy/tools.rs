//! The tool vocabulary, places, and the careful policy.

use byleave_policy::{Action, CAREFUL, CallRef, Facts, Place};
use serde_json::json;

use crate::world::{ALLOW_ALL, World, answer, compile, decide};

#[test]
fn the_careful_policy_allows_reading_denies_secrets_and_asks_for_the_rest() {
    World::new().expect(
        &compile(&[CAREFUL]),
        r#"
        allow @read {"path": "src/lib.rs"}
        allow @todo {}
        allow git status && git --no-pager diff src/lib.rs | head -20
        allow rg -n TODO src 2>/dev/null | sort | uniq -c
        allow sed -n 1,5p .env.example
        deny @read {"path": ".env"}
        deny @write {"path": ".env", "content": ""}
        deny cat keys/id_ed25519
        ask @read {"path": "../sibling/README.md"}
        ask @write {"path": "src/lib.rs", "content": ""}
        ask @task {}
        ask echo x > src/lib.rs
        ask sort -o notes.txt notes.txt
        ask uniq notes.txt out
        ask sed -n -i p notes.txt
        ask find . -delete
        ask git diff --output=x
        ask git branch -D main
        ask cargo test
    "#,
    );
}

#[test]
fn every_file_of_a_change_is_evaluated() {
    let world = World::new();
    world.expect(&world.policy("file-rules"), r#"
        allow @delete {"path": "src/env.rs"}
        deny @delete {"path": "Cargo.lock"}
        deny @rename {"path": "src/env.rs", "to": "src/x.lock"}
        deny @rename {"path": "src/x.pem", "to": "src/x.txt"}
        deny @notebook_edit {"path": "x.lock"}
        allow @patch {"files": [{"path": "README.md", "action": "update"}, {"path": "src/a.rs", "action": "add"}]}
        ask @patch {"files": [{"path": "README.md", "action": "update", "to": "x.md"}]}
        deny @patch {"files": [{}, {"path": "Cargo.lock", "action": "delete"}]}
        ask @write {"path": "src/../Cargo.toml", "content": ""}
        deny @grep {"pattern": "x", "path": "secrets"}
        deny @grep {"pattern": "x", "glob": "secrets/**"}
    "#);
}

#[test]
fn a_known_tool_with_a_bad_field_asks() {
    World::new().expect(
        &compile(&[ALLOW_ALL]),
        r#"
        ask @bash {"command": ["ls"]}
        ask @bash {"command": "ls", "workdir": 1}
        ask @read {}
        ask @write {"path": "x"}
        ask @edit {"path": "x", "edits": [{"oldText": "a"}]}
        ask @grep {"path": "src"}
        ask @patch {"patch": "", "files": []}
        ask @skill null
        ask @mcp {"tool": 1}
    "#,
    );
}

#[test]
fn mcp_tools_are_known_by_any_of_their_names() {
    let world = World::new();
    world.expect(
        &world.policy("integrations"),
        r#"
        allow @mcp__github__get_issue {}
        deny @mcp__github__delete_repo {}
        deny @mcp__files__read {"path": ".env"}
        deny @mcp {"tool": "query_prod"}
        ask @mcp {"tool": "wipe_docs"}
    "#,
    );
}

#[test]
fn the_runs_directory_says_what_is_inside() {
    let world = World::new();
    let policy = world.policy("everyday");
    let (source, outside) = (format!("{}/src", world.project), format!("{}/outside", world.root));
    let place = world.place();
    for (command, place, expected) in [
        ("cat ../README.md", Place { cwd: &source, ..place }, Action::Allow),
        ("cat ../secrets/token.txt", Place { cwd: &source, ..place }, Action::Ask),
        ("git status", Place { cwd: &outside, ..place }, Action::Allow),
        ("ls", Place { cwd: &outside, ..place }, Action::Ask),
        ("rg secret", Place { cwd: &outside, ..place }, Action::Ask),
        ("git status", Place { cwd: &world.state_dir, ..place }, Action::Deny),
        ("cat README.md", Place { run_dir: "", ..place }, Action::Ask),
        ("cat README.md", Place { run_dir: &world.home, ..place }, Action::Ask),
        ("cat ~/.ssh/config", Place { home: "", state_dir: "", ..place }, Action::Deny),
        ("cat $HOME/x", Place { home: "", ..place }, Action::Ask),
    ] {
        let verdict =
            decide(&policy, CallRef { tool: "bash", input: &json!({ "command": command }) }, place);
        assert_eq!(verdict.action, expected, "{command} at {place:?}: {}", verdict.reason);
    }
}

#[test]
fn a_glob_that_cannot_be_listed_asks() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    let input = json!({"command": "cat src/*.rs"});
    let analysis = policy.analyse(CallRef { tool: "bash", input: &input }, world.place()).unwrap();
    let mut facts = answer(policy.evaluate(&analysis, &Facts::default()).unwrap_err());
    facts.globs.values_mut().for_each(|matches| *matches = None);
    assert_eq!(policy.evaluate(&analysis, &facts).unwrap().action, Action::Ask);
}
