//! What users of other tools run into: needless prompts, idle denies, text taken for a command.

use byleave_policy::{Action, CallRef, Place};
use serde_json::json;

use crate::world::{World, compile, decide};

#[test]
fn an_allowed_command_does_not_prompt() {
    let world = World::new();
    let policy =
        compile(&[r#"{"permission": {"write": {"logs/*": "allow"}, "bash": {"cd *": "allow",
        "git log *": "allow", "git show *": "allow", "wc *": "allow", "cargo check *": "allow",
        "npm test *": "allow", "go test *": "allow", "make *": "allow"}}}"#]);
    world.expect(
        &policy,
        "
        allow cd lib && git log -3
        allow git show HEAD | wc -l
        allow zsh -lc 'cargo check'
        allow NO_COLOR=1 npm test
        ask PATH=. npm test
        allow go test ./... > logs/7.txt 2>&1
        allow make lint
    ",
    );
    let verdict = world.bash(&policy, "git show HEAD | wc -l | tee out.txt");
    assert_eq!(verdict.action, Action::Ask);
    assert_eq!(verdict.reason, "`tee out.txt` needs approval, as no bash rule covers it.");
}

#[test]
fn a_deny_rule_does_something() {
    let world = World::new();
    let policy =
        |rules: &str| compile(&[&format!(r#"{{"permission": {{"*": "allow", {rules}}}}}"#)]);
    world.expect(&policy(r#""bash": {"git commit": "deny"}"#), "deny git -C ../lib commit -m x");
    world.expect(&policy(r#""bash": {"git": "deny"}"#), "deny git status");
    let reads = policy(&world.fill(r#""read": {"{ROOT}/hr/**": "deny", "**/.env": "deny"}"#));
    world.expect(&reads, r#"deny @read {"path": "{ROOT}/hr/a.csv"}"#);
    let input = json!({"path": format!("{}/packages/web/.env", world.project)});
    let verdict = decide(
        &reads,
        CallRef { tool: "read", input: &input },
        Place { run_dir: "", ..world.place() },
    );
    assert_eq!(verdict.action, Action::Deny);
}

#[test]
fn text_is_not_taken_for_a_command() {
    let policy = compile(&[r#"{"permission": {"*": "allow",
        "bash": {"git restore *": "deny", "git clean *": "deny", "rm -rf *": "deny"}}}"#]);
    World::new().expect(
        &policy,
        "
        allow git commit -F - <<E␤git restore the footer␤E
        allow cat > NOTES.md <<'E'␤Run `git clean`.␤E
        allow rg 'rm -rf' docs
    ",
    );
}
