//! Reading policy files, and merging them.

use byleave_policy::PolicyFile;

use crate::world::{World, compile, fixture};

pub const EVERY_KEY: &str = r#"{"$schema": "x", "debugLog": true, "yoloMode": false, /* a comment */
    "permissionReviewLog": true, "doublePressToConfirm": false, "piInfrastructureReadPaths": ["~/x"],
    "shellTools": {"run": {"commandArgument": "c"}}, "toolInputPreviewMaxLength": 1,
    "toolTextSummaryMaxLength": 2, "authorizerChain": ["judge"], "forwardingTimeoutMs": 6e5,
    "commandEffects": {"x": {"subcommands": {"y": {"effects": ["read", "write"]}}}},
    "promptTimeoutMs": 1500, "promptMaxRows": 3, "promptFieldMaxWidth": 4, "reviewLogFieldMaxWidth": 5,
    "promptNotifications": ["bell"], "permissionDialogKeys": {"approve": "y"}}"#;

#[test]
fn a_fault_is_reported_with_its_place_and_a_hint() {
    for (text, line, column, message, hint) in [
        ("{\r\n  \"yolo\": true}", 2, 3, "unknown key `yolo`", "yoloMode"),
        ("\u{feff}{\"permission\": {\"é\": \"permit\"}}", 1, 22, "not an action", "\"allow\""),
        ("{'yoloMode': true}", 1, 2, "single-quoted", "double quotes"),
        ("{\"permission\": {\"path_exec\": \"deny\"}}", 1, 17, "not a direction", "path_read"),
        ("{\"promptTimeoutMs\": 0}", 1, 21, "wrong type", "positive integer"),
        ("{\"shellTools\": {\"x\": {}}}", 1, 22, "commandArgument", "input field"),
        ("{\"premission\": {}}", 1, 2, "unknown key", "did you mean `permission`"),
        ("", 1, 1, "empty", "{}"),
    ] {
        let error = PolicyFile::parse(text.as_bytes()).unwrap_err();
        assert_eq!((error.line, error.column), (line, column), "{error}");
        assert!(error.message.contains(message) && error.hint.contains(hint), "{error}");
    }
    for name in ["action", "unknown-key"] {
        assert!(
            PolicyFile::parse(fixture(&format!("invalid/invalid-{name}.json")).as_bytes()).is_err()
        );
    }
}

#[test]
fn trailing_commas_are_read() {
    let text = r#"{"authorizerChain": ["judge",], "permission": {"*": "allow", "bash": {"rm *": "deny",},},}"#;
    World::new().expect(&compile(&[text]), "allow make\ndeny rm x");
}

#[test]
fn every_key_is_accepted() {
    let policy = compile(&[EVERY_KEY]);
    assert_eq!(policy.authorizer_chain(), ["judge"]);
    assert_eq!(policy.prompt_timeout().unwrap().as_millis(), 1500);
}

#[test]
fn a_verdict_names_the_layer_and_repeats_the_rules_reason() {
    let policy = compile(&[
        r#"{"permission": {"bash": {"npm *": "allow", "npm test": "allow"}}}"#,
        r#"{"permission": {"bash": {"npm *": {"action": "deny", "reason": "Use pnpm."}}}}"#,
    ]);
    let world = World::new();
    world.expect(&policy, "allow npm test");
    let verdict = world.bash(&policy, "npm ci");
    assert_eq!(verdict.reason, "`npm ci` is denied under the bash rule `npm *`: Use pnpm.");
    let rule = verdict.parts[0].rule.as_ref().unwrap();
    assert_eq!(
        rule.origin,
        byleave_policy::RuleOrigin::Policy { scope: "scope1".into(), version: 2 }
    );
}

#[test]
fn a_direction_follows_the_rules_for_both() {
    let policy = compile(&[r#"{"permission": {"*": "allow",
        "external_directory_read": {"~/notes/*": "allow"}, "external_directory": "deny"}}"#]);
    World::new().expect(
        &policy,
        "
        allow cat ~/notes/todo.md
        deny echo x > ~/notes/todo.md
        deny unknown-program ~/notes/todo.md
    ",
    );
}
