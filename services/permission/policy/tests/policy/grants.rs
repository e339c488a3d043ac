//! Remembered approvals. `tests/cases/stateful.jsonl` is labelled as `cases.jsonl` is.

use byleave_policy::*;
use serde_json::{Value, json};

use crate::world::{World, answer, compile, fixture};

/// Evaluates a call under `grants`, and says what it would take to allow it.
pub fn consider(
    world: &World,
    policy: &Policy,
    grants: &[Grant],
    call: &Value,
) -> (Verdict, Vec<GrantPattern>) {
    let call = CallRef { tool: call["tool"].as_str().unwrap(), input: &call["input"] };
    let analysis = policy.analyse(call, world.place()).unwrap();
    let facts = policy.evaluate(&analysis, &Facts::default()).err().map(answer).unwrap_or_default();
    let grants = Grants::compile(grants);
    (
        policy.evaluate_with(&analysis, &facts, &grants).unwrap(),
        policy.suggest(&analysis, &facts, &grants),
    )
}

pub fn grant(surface: &str, pattern: &str) -> Grant {
    Grant { id: "g1".into(), surface: surface.into(), pattern: pattern.into() }
}

pub fn bash(command: &str) -> Value {
    json!({"tool": "bash", "input": {"command": command}})
}

pub fn remembered(world: &World, policy: &Policy, call: &Value) -> Vec<Grant> {
    let (_, offers) = consider(world, policy, &[], call);
    offers.iter().map(|offer| grant(&offer.surface, &offer.pattern)).collect()
}

/// Cases whose label contradicts a promise, with the verdict that they get instead.
const CONTRADICTING: &[(&str, Action)] = &[
    // A plain form never covers a destructive one, so `git stash` is no grant for `git stash drop`.
    ("grant-007", Action::Ask),
    // `secrets/*: ask` follows `*.env: deny`, so `secrets/prod.env` asks, with or without the grant.
    ("grant-029", Action::Ask),
];

#[test]
fn every_case_with_grants_gets_an_accepted_verdict() {
    let (world, mut count) = (World::new(), 0);
    for line in world.fill(&fixture("stateful.jsonl")).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let Some(granted) = case["granted"].as_array() else { continue };
        let policy = world.policy(case["policy"].as_str().unwrap());
        let grants: Vec<_> =
            granted.iter().flat_map(|call| remembered(&world, &policy, call)).collect();
        let (verdict, _) = consider(&world, &policy, &grants, &case);
        let accepted = match CONTRADICTING.iter().find(|(id, _)| case["id"] == *id) {
            Some((_, action)) => verdict.action == *action,
            None => case["accept"].as_array().unwrap().contains(&verdict.action.as_str().into()),
        };
        assert!(accepted, "{line}\n{grants:?}\n{}", verdict.reason);
        count += 1;
    }
    assert_eq!(count, 36);
}

#[test]
fn what_is_offered_lets_the_same_call_through() {
    let (world, mut offered) = (World::new(), 0);
    for line in world.fill(&fixture("cases.jsonl")).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let policy = world.policy(case["policy"].as_str().unwrap());
        let grants = remembered(&world, &policy, &case);
        if !grants.is_empty() {
            let (verdict, _) = consider(&world, &policy, &grants, &case);
            assert_eq!(verdict.action, Action::Allow, "{line}\n{grants:?}\n{}", verdict.reason);
            offered += 1;
        }
    }
    assert!(offered > 50, "only {offered} calls had an offer");
}

#[test]
fn an_offer_keeps_the_words_that_say_what_a_command_does() {
    let (world, policy) = (World::new(), compile(&["{}"]));
    for (command, expected) in [
        ("git commit -m 'one\n\ntwo'", "git commit *"),
        ("KEY=example ./sync", "./sync"),
        ("timeout 30 make ci", "make ci"),
        ("kubectl -n web get pods", "kubectl -n web get *"),
        ("gh pr view 7", "gh pr view *"),
        ("git --version", "git --version"),
        ("python3 -m pytest -q", "python3 -m pytest *"),
        ("python3 -c 'print(2 * 3)'", "python3 -c 'print(2 ? 3)'"),
        ("kubectl --token=abc123 get pods", "kubectl --token=* get *"),
        ("touch a && make", "touch *, make"),
        ("git stash list", "git stash list *"),
        ("git clean -nd", "git clean -nd"),
        ("cargo fmt --all -- --check", "cargo fmt --all -- --check *"),
        ("mise exec -- go version", "mise exec -- go version *"),
        ("awk '{print $1}' README.md", "awk '{print $1}' *"),
        ("rm -rf ./tmp", "rm -rf ./tmp"),
        ("frobnicate list", "frobnicate list"),
        ("psql shop <<E\nselect 1\nE", ""),
        ("ssh build bash <<E\nls\nE", ""),
        ("kubectl apply -f - <<E\nkind: Pod\nE", ""),
        ("git push origin $(cat branch)", ""),
        ("sudo make install", ""),
        ("python3 - <<E\nprint(1)\nE", ""),
        ("python3.12 -c 'sorted(x,key=len)'", ""),
        ("python3.12 tool.py -v", "python3.12 tool.py -v"),
        ("PATH=. make", ""),
    ] {
        let patterns: Vec<_> = remembered(&world, &policy, &bash(command))
            .into_iter()
            .map(|grant| grant.pattern)
            .collect();
        assert_eq!(patterns.join(", "), expected, "{command}");
    }
}

#[test]
fn an_offer_never_spreads_to_a_home_or_past_a_file_that_a_rule_singles_out() {
    let world = World::new();
    let policy = compile(&[r#"{"permission": {"read": "allow", "path": {"*.env": "ask"}}}"#]);
    let offer =
        |path: &str| remembered(&world, &policy, &json!({"tool": "read", "input": {"path": path}}));
    assert_eq!(
        offer("~/.gitconfig"),
        [grant("external_directory_read", &format!("{}/.gitconfig", world.home))]
    );
    assert_eq!(offer(".env"), [grant("path_read", &format!("{}/.env", world.project))]);
}

#[test]
fn a_grant_for_everything_overrides_only_ordinary_asks() {
    let world = World::new();
    let policy = compile(&[r#"{"permission": {"bash": {"rm -rf *": "deny"}}}"#]);
    let all = ["bash", "path_write", "path_read", "external_directory_write"]
        .map(|surface| grant(surface, "*"));
    for (command, expected) in [
        ("make", Action::Allow),
        ("rm -fr x", Action::Deny),
        ("byleave answer x allow", Action::Deny),
        ("sudo make", Action::Ask),
        ("echo 'open", Action::Ask),
        ("echo x > ~/.claude/settings.json", Action::Ask),
    ] {
        assert_eq!(consider(&world, &policy, &all, &bash(command)).0.action, expected, "{command}");
    }
}

#[test]
fn an_edited_pattern_is_stored_without_secrets() {
    assert_eq!(without_secrets("bash", "KEY=example A=b ./sync *"), "./sync *");
    assert_eq!(without_secrets("bash", "deploy --api-key hunter2 *"), "deploy --api-key * *");
    for command in [
        "aws configure set aws_secret_access_key S3",
        "curl -H Authorization:S3",
        "x\n password: S3",
    ] {
        assert_eq!(without_secrets("bash", command), command.replace("S3", "*"));
    }
}

#[test]
fn an_ask_that_overrides_a_deny_is_remembered_only_exactly() {
    let world = World::new();
    let policy = compile(&[r#"{"permission": {"bash": {"* --force*": "deny", "git *": "ask"}}}"#]);
    let forced = bash("git push --force");
    let (verdict, offers) = consider(&world, &policy, &[grant("bash", "git push *")], &forced);
    assert_eq!((verdict.action, offers[0].pattern.as_str()), (Action::Ask, "git push --force"));
    let exact = remembered(&world, &policy, &forced);
    assert_eq!(consider(&world, &policy, &exact, &forced).0.action, Action::Allow);
}
