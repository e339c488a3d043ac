//! Seeded random checks.

use rand::prelude::*;
use serde_json::{Value, json};

use crate::world::{World, compile, fixture};

fn reference_match(pattern: &[char], value: &[char]) -> bool {
    match (pattern, value) {
        ([], _) => value.is_empty(),
        ([' ', '*'], []) => true,
        (['*', rest @ ..], _) => {
            (0..=value.len()).any(|skip| reference_match(rest, &value[skip..]))
        }
        ([wanted, rest @ ..], [found, tail @ ..]) => {
            (*wanted == '?' || wanted == found) && reference_match(rest, tail)
        }
        _ => false,
    }
}

#[test]
fn the_index_finds_the_last_matching_rule() {
    let (world, mut random) = (World::new(), StdRng::seed_from_u64(1));
    let mut text = |alphabet: &[char]| -> Vec<char> {
        (0..random.random_range(1..6)).map(|_| *alphabet.choose(&mut random).unwrap()).collect()
    };
    for _ in 0..100 {
        let patterns = (0..20)
            .map(|_| (String::from_iter(text(&['a', 'b', 'é', ' ', '*', '?'])), json!("deny")));
        let rules: serde_json::Map<_, _> = patterns.collect();
        let policy = compile(&[&json!({"permission": {"skill": rules}}).to_string()]);
        for _ in 0..20 {
            let name = text(&['a', 'b', 'é']);
            let expected = rules
                .keys()
                .rfind(|pattern| reference_match(&pattern.chars().collect::<Vec<_>>(), &name));
            let verdict = world.call(&policy, "skill", &json!({"name": String::from_iter(&name)}));
            assert_eq!(
                verdict.parts[0].rule.as_ref().map(|rule| &rule.pattern),
                expected,
                "{name:?}"
            );
        }
    }
}

#[test]
fn what_an_agent_says_of_a_call_changes_nothing() {
    let world = World::new();
    let policy = world.policy("integrations");
    for line in fixture("cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (tool, mut input) = (case["tool"].as_str().unwrap(), case["input"].clone());
        let before = world.call(&policy, tool, &input);
        input["_permissionPurpose"] = json!("{STATE}/token");
        input["description"] = json!("file://{ROOT}/home/project/.env");
        assert_eq!(world.call(&policy, tool, &input), before);
    }
}
