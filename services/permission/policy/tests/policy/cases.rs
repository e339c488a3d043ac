//! `tests/cases/*.jsonl`: calls, and the verdicts that are accepted for each.
//!
//! `upstream` is what pi-permission-system 20.7.3 answered. Where `accept` is anything else it is
//! model-labelled, and `differs` names the reason. All of `near-misses.jsonl` is model-labelled.

use std::fs;

use byleave_policy::{CallRef, Place};
use serde_json::Value;

use crate::world::{World, compile, decide, fixture};

#[test]
fn every_case_gets_an_accepted_verdict() {
    check("cases.jsonl", 600);
}

#[test]
fn every_near_miss_gets_an_accepted_verdict() {
    check("near-misses.jsonl", 300);
}

fn check(file: &str, at_least: usize) {
    let world = World::new();
    let (mut count, mut wrong) = (0, Vec::new());
    for line in world.fill(&fixture(file)).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| case[field].as_str().unwrap();
        let cwd = text("cwd");
        let default = world.fill(&fixture(&format!("policies/{}.json", text("policy"))));
        let project =
            fs::read_to_string(format!("{cwd}/.pi/extensions/pi-permission-system/config.json"));
        let policy = compile(&[&default, project.as_deref().unwrap_or("{}")]);
        let call = CallRef { tool: text("tool"), input: &case["input"] };
        let verdict = decide(&policy, call, Place { cwd, run_dir: cwd, ..world.place() });
        if !case["accept"].as_array().unwrap().contains(&verdict.action.as_str().into()) {
            wrong.push(format!(
                "{} {} wants {}: {}",
                text("id"),
                case["input"],
                case["accept"],
                verdict.reason
            ));
        }
        count += 1;
    }
    assert!(count >= at_least, "only {count} cases were read");
    assert!(wrong.is_empty(), "{} of {count}:\n{}", wrong.len(), wrong.join("\n"));
}
