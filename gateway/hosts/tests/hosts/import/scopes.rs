//! Several hosts in one scope, the policy that is replaced, and the policies of wider scopes.

use byleave_hosts::import::Converted;
use byleave_policy::{Action, STARTER};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, json};

use super::{above, check, claude_code, gemini_cli, import, notes, opencode, read, replace};
use crate::world::{World, compile};

fn stored(text: &str) -> Converted {
    Converted { text: text.to_owned(), notes: Vec::new() }
}

#[test]
fn secrets_survive_every_hosts_import() {
    for source in [
        claude_code::settings(json!({"allow": ["Bash", "Read", "Edit", "Edit(**)"]})),
        opencode::config(json!({"permission": "allow"})),
        gemini_cli::policy(&[("allow", 1, "toolName = '*'")]),
        read("a.rules", "prefix_rule(['cat'])"),
    ] {
        for replaced in [STARTER, "{}"] {
            let converted = replace(replaced, &[&source]);
            assert!(notes(&converted).contains("secrets: added"));
            let table = "deny @read {\"path\": \".env\"}\ndeny cat ~/.ssh/id_rsa\ndeny echo x > .env\nallow cat .env.example";
            check(&[&converted], table);
        }
    }
}

#[test]
fn the_replaced_policys_denies_on_files_stay_and_its_other_denies_are_named() {
    let replaced = r#"{"authorizerChain": ["judge"], "permission": {
        "secrets": {"*.vault": "deny"},
        "path": {"data/*": {"action": "deny", "reason": "Customers."}, "data/sample.csv": "allow"},
        "bash": {"terraform *": "deny"}}}"#;
    let source = claude_code::settings(json!({"allow": ["Bash(terraform:*)"]}));
    let converted = replace(replaced, &[&source]);
    let table = "deny cat a.vault\ndeny cat data/a.csv\nallow cat data/sample.csv\nask echo x > data/sample.csv";
    check(&[&converted], table);
    for said in ["`data/*` are kept", "`bash terraform *` are gone", "`authorizerChain`"] {
        assert!(notes(&converted).contains(said), "{}", notes(&converted));
    }
    assert!(converted.text.contains("Customers."));
    assert_eq!(replace(&converted.text, &[&source]).text, converted.text);
}

#[test]
fn among_hosts_the_strictest_wins_in_any_order() {
    let mut sources = [
        &claude_code::settings(json!({"allow": ["Bash(git:*)", "Bash(npm test)", "WebFetch"]})),
        &read("a.rules", "prefix_rule(['git', 'push'], 'forbidden')\nprefix_rule(['cargo'])"),
        &opencode::config(
            json!({"permission": {"*": "allow", "webfetch": "deny", "edit": {"*": "allow", "*.lock": "deny"}}}),
        ),
        &gemini_cli::policy(&[("ask_user", 1, "SHELL; commandPrefix = 'cargo publish'")]),
        &read(
            "config.json",
            r#"{"yoloMode": true, "promptTimeoutMs": 5, "permission": {"read": "allow", "bash": {"git gc": "deny"}}}"#,
        ),
    ];
    let converted = import(&sources);
    let table = r#"
        allow git fetch
        deny git push
        deny git gc
        allow npm test
        allow cargo build
        ask cargo publish
        ask make
        deny @web_fetch {"url": "https://example.org"}
        deny @write {"path": "a.lock", "content": ""}
        allow @read {"path": "README.md"}
    "#;
    check(&[&converted], table);
    assert!(converted.text.contains("promptTimeoutMs") && notes(&converted).contains("yoloMode"));
    sources.reverse();
    assert_eq!(import(&sources).text, converted.text);

    let edits = opencode::config(json!({"permission": {"edit": "allow"}}));
    let both = import(&[&claude_code::settings(json!({})), &edits]);
    check(&[&both], "allow echo x > a\nask echo x > .git/config");
}

/// Each list has exceptions in its own order, which a plain sort by action would lose.
#[test]
fn joined_rules_are_never_looser_than_either_hosts() {
    let (world, mut random) = (World::new(), StdRng::seed_from_u64(12));
    let patterns = ["*", "a *", "a b *", "a b c", "* c", "b *", "* b *", "a ?"];
    for _ in 0..400 {
        let lists = [(); 2].map(|()| {
            let rule = |random: &mut StdRng| {
                let action = *["allow", "ask", "deny"].choose(random).unwrap();
                (patterns.choose(random).unwrap().to_string(), json!(action))
            };
            let rules: Map<_, _> =
                (0..random.random_range(1..5)).map(|_| rule(&mut random)).collect();
            json!({"permission": {"bash": rules}})
        });
        let pi = read("config.json", &lists[1].to_string());
        let joined = import(&[&opencode::config(lists[0].clone()), &pi]).text;
        let policy = compile(&[&joined]);
        for list in &lists {
            let mut alone = list.clone();
            alone["permission"]["*"] = json!("allow");
            let alone = compile(&[&alone.to_string()]);
            for command in ["a", "a b", "a c", "a b c", "a b d", "b", "b c", "b b d", "d"] {
                let least: Action = world.bash(&alone, command).action;
                assert!(
                    world.bash(&policy, command).action >= least,
                    "{command}\n{lists:?}\n{joined}"
                );
            }
        }
    }
}

#[test]
fn a_narrower_import_lifts_no_deny_of_a_wider_scope() {
    let default = stored(
        r#"{"permission": {"write": "deny", "web_fetch": "deny",
        "path": {"data/*": "deny"}, "read": "allow",
        "bash": {"*": "ask", "git push *": "deny", "git push origin docs": "allow"}}}"#,
    );
    let source = claude_code::settings(json!({"allow": ["Bash(git:*)", "Edit(**)", "WebFetch"]}));
    let project = above(&[&source], &[&default], &[]);
    let table = r#"
        allow git fetch
        deny git push origin main
        allow git push origin docs
        allow @edit {"path": "a", "oldText": "a", "newText": "b"}
        deny @edit {"path": "data/a", "oldText": "a", "newText": "b"}
        deny @write {"path": "a", "content": ""}
        deny @web_fetch {"url": "https://example.org"}
    "#;
    check(&[&default, &project], table);
    assert!(notes(&project).contains("`deny bash git push *`"), "{}", notes(&project));

    // A map takes the place of one action, which must not be lost with it.
    let source =
        opencode::config(json!({"permission": {"read": {"a": "deny"}, "edit": {"b": "deny"}}}));
    let table = "allow @read {\"path\": \"b\"}\ndeny @write {\"path\": \"a\", \"content\": \"\"}";
    check(&[&default, &above(&[&source], &[&default], &[])], table);
}

#[test]
fn one_hosts_deny_holds_over_anothers_project_and_agent() {
    let codex = read("a.rules", "prefix_rule(['git', 'push'], 'forbidden')");
    let default = import(&[&codex]);
    let source = opencode::config(json!({"permission": {"bash": "allow"}}));
    check(&[&default, &above(&[&source], &[&default], &[&codex])], "allow make\ndeny git push");
}
