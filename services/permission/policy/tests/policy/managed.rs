//! The managed policy, which only tightens and which nothing loosens.

use byleave_policy::*;

use crate::grants::{bash, consider, grant};
use crate::world::{ALLOW_ALL, World, compile};

fn under(managed: &str, scope: &str) -> Policy {
    let file = PolicyFile::parse(managed.as_bytes()).unwrap();
    compile(&[scope]).with_managed(&Layer { scope: "managed".into(), version: 1, file })
}

const MANAGED: &str = r#"{"permission": {"path": {"*.env": "deny"},
    "bash": {"git push *": "ask", "git push --dry-run": "allow", "curl *": "deny"}}}"#;

#[test]
fn neither_a_scope_nor_yolo_nor_a_grant_loosens_it() {
    let (world, policy) = (World::new(), under(MANAGED, ALLOW_ALL));
    world.expect(
        &policy,
        "allow make\nallow git push --dry-run\nask git push\ndeny curl x\ndeny cat .env",
    );
    let (verdict, offers) = consider(&world, &policy, &[grant("bash", "*")], &bash("git push"));
    assert_eq!((verdict.action, offers), (Action::Ask, Vec::new()));
    assert!(verdict.reason.starts_with("Managed policy: "), "{}", verdict.reason);
}

#[test]
fn a_scope_cannot_hide_a_call_from_it() {
    let scope = r#"{"permission": {"*": "allow"}, "commandEffects": {"peek": {"effects": []}},
        "shellTools": {"exec": {"commandArgument": "cmd"}}}"#;
    World::new().expect(&under(MANAGED, scope), "deny peek .env\ndeny @exec {\"cmd\": \"curl x\"}");
}

#[test]
fn its_allows_loosen_nothing_and_its_fallback_counts() {
    let world = World::new();
    world.expect(&under(ALLOW_ALL, "{}"), "ask make");
    let closed = r#"{"permission": {"*": "deny", "bash": {"make *": "allow"}}}"#;
    world.expect(&under(closed, ALLOW_ALL), "allow make\ndeny cargo build");
    world.expect(&under(r#"{"yoloMode": false}"#, r#"{"yoloMode": true}"#), "ask make");
}
