//! Seeded random checks.

use std::process::{Command, Stdio};

use byleave_policy::{Action, Cause};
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

const FORMS: &[&str] = &[
    "X; X",
    "X && X",
    "X | X",
    "X\nX",
    "( X )",
    "{ X; }",
    "! X",
    ": $(X)",
    ": \"$(X)\"",
    ": `X`",
    ": \"`X`\"",
    ": ${u:-$(X)}",
    ": \"${u:-X}\"",
    ": 'X'",
    ": \"X\"",
    ": # X\nX",
    ": \\\nX",
    "v=$(X)",
    "v=(a $(X))",
    "if X; then X; fi",
    "for i in a; do X; done",
    "case a in a) X;; esac",
    ": <<E\nX\nE\n:",
    ": <<E\n$(X)\nE\n:",
    ": <<'E' && X\nX\nE\n:",
    ": <<-E\n\t`X`\n\tE\nX",
    ": <<< $(X)",
    ": $((1 + $(X)0))",
    "[[ -n $(X) ]]",
    ": $'\\''; X",
    ": a#b; X",
    "time X",
];
const NOISE: &[&str] = &[
    "'", "\"", "`", "\\", "#", "$", "(", ")", "{", "}", "\n", " ", ";", "\r", "\\\n", "$(", "<<E",
];

fn script(random: &mut StdRng, depth: u32) -> String {
    if depth == 0 {
        return (*["mark", ":", "'mark' a", "ma\\rk"].choose(random).unwrap()).to_owned();
    }
    let mut pieces = FORMS.choose(random).unwrap().split('X');
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| {
        let depth = random.random_range(0..depth);
        text + &script(random, depth) + piece
    })
}

/// Real bash runs each script with no `PATH`, and `mark` as a function that reports its call.
#[test]
fn a_denied_command_that_bash_runs_is_never_allowed() {
    let (world, mut random) = (World::new(), StdRng::seed_from_u64(2));
    let policy = compile(&[r#"{"permission": {"*": "allow", "bash": {"mark *": "deny"}}}"#]);
    let (mut ran, mut missed) = (0, Vec::new());
    for _ in 0..600 {
        let mut text = script(&mut random, 3);
        for _ in 0..random.random_range(0..3) {
            text.insert_str(
                random.random_range(0..=text.len()),
                NOISE.choose(&mut random).unwrap(),
            );
        }
        let prelude =
            "PATH=/nonexistent; exec 9>&1 >/dev/null; mark() { echo ran >&9; }; eval \"$0\"";
        let output = Command::new("/bin/bash")
            .args(["--norc", "-c", prelude, &text])
            .env_clear()
            .current_dir(&world.project)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let verdict = world.bash(&policy, &text);
        if !output.stdout.is_empty() {
            ran += 1;
            let unknown = |cause| matches!(cause, Cause::Unreadable | Cause::Wrapper);
            if verdict.action != Action::Deny
                && !verdict.parts.iter().any(|part| unknown(part.cause))
            {
                missed.push(text);
            }
        }
    }
    assert!(ran > 150, "bash ran the command in only {ran} scripts");
    missed.sort_by_key(String::len);
    assert!(missed.is_empty(), "{missed:#?}");
}
