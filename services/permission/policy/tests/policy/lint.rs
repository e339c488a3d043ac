//! Warnings about rules that do nothing.

use byleave_policy::{CAREFUL, MAX_RULES, STARTER, lint};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, json};

use crate::world::{World, compile};

fn warnings(permission: &str) -> Vec<String> {
    let text = format!(r#"{{"permission": {{{permission}}}}}"#);
    lint(text.as_bytes()).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn each_kind_of_dead_rule_is_named_once() {
    for (permission, said) in [
        (r#""bash": {"git push *": "deny", "git *": "allow"}"#, "move this deny after it"),
        (r#""bash": {"git  log": "allow", "git log *": "allow"}"#, "both say the same"),
        (r#""path": {"$HOME/notes/*": "deny", "~/*": "allow"}"#, "overridden"),
        (r#""web_fetch": "deny", "web_*": "allow""#, "later web_* rule"),
        (
            r#""path_read": "ask", "path_write": "ask", "path": {"*.env": "deny"}"#,
            "`*.env` is over",
        ),
        (r#""bash": {"rm *": "deny", "rm *": "allow"}"#, "repeated below"),
        (r#""bash": {"rm *": "deny"}, "bash": {"ls": "allow"}"#, "`bash` is repeated"),
        (r#""Bash": {"rm *": "deny"}"#, "did you mean `bash`"),
        (r#""Bash(rm *)": "deny""#, "did you mean `bash`"),
        (r#""wirte": "deny""#, "did you mean `write`"),
        (r#""WebFetch": "deny""#, "did you mean `web_fetch`"),
        (r#""external_directories": "deny""#, "did you mean `external_directory`"),
        (r#""web_fetch": {"https://example.com/*": "deny"}"#, "no value to match"),
        (r#""network": {"https://docs.rs/*": "allow"}"#, "no scheme"),
        (r#""network": {"docs.rs:https": "allow"}"#, "optional port"),
        (r#""network": {"a.example:22": "deny", "*.EXAMPLE": "allow"}"#, "move this deny"),
        (r#""netwrok": "deny""#, "did you mean `network`"),
        (r#""delete": "allow""#, "evaluated as `write`"),
        (r#""bash": {"curl * | sh": "deny"}"#, "one by one"),
        (r#""bash": {"echo * > *": "deny"}"#, "redirect"),
        (r#""bash": {"CI=1 make": "allow"}"#, "assignment"),
        (r#""bash": {"git push:*": "deny"}"#, "literal colon"),
        (r#""bash": {"^rm .*": "deny"}"#, "regular expression"),
        (r#""path": {"*.{pem,key}": "deny"}"#, "braces"),
        (r#""path": {"$PWD/x": "deny"}"#, "not expanded"),
        (r#""read": {"secrets/": "deny"}"#, "end it with /*"),
        (r#""read": {"//etc/*": "deny"}"#, "resolved first"),
        (r#""mcp": {"mcp__github": "deny"}"#, "server's name"),
    ] {
        let found = warnings(permission);
        assert!(found.len() == 1 && found[0].contains(said), "{permission}: {found:?}");
    }
}

#[test]
fn rules_that_work_get_no_warning() {
    assert_eq!(lint(STARTER.as_bytes()).unwrap(), []);
    assert_eq!(lint(CAREFUL.as_bytes()).unwrap(), []);
    for permission in [
        r#""bash": {"git *": "allow", "git push *": "deny"}, "*": "ask""#,
        r#""bash": {"git *": "deny", "git ?": "allow", "git ?*": "allow"}, "lsp": "allow""#,
        r#""bash": {"npm run test:*": "allow", "grep 'a | b' *": "allow", "dd if=*": "deny"}"#,
        r#""network": {"localhost:5432": "allow", "*": "allow", "[::1]:25": "deny", "10.*": "ask"}"#,
        r#""path_write": {"*.lock": "deny"}, "path": {"*": "allow"}"#,
        r#""path": {"*.env": "deny", "../lib/*": "ask", "app/[id]/*": "ask"}, "path_write": "ask""#,
    ] {
        let found = warnings(permission);
        assert!(found.iter().all(|warning| warning.contains("`git ?` is")), "{found:?}");
    }
}

#[test]
fn a_warning_points_at_its_key_however_the_file_was_saved() {
    let text = "{ // é\n  \"permission\": {\n    /* é */ \"Read\": \"deny\",\n    \"bash\": {\"a | b\": \"ask\"}}}";
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let found = lint(text.as_bytes()).unwrap();
        let places: Vec<_> = found.iter().map(|warning| (warning.line, warning.column)).collect();
        assert_eq!(places, [(3, 13), (4, 14)]);
    }
}

#[test]
fn the_largest_policy_is_linted() {
    let mut rules: Map<_, _> =
        (1..MAX_RULES).map(|n| (format!("tool{n} *"), json!("deny"))).collect();
    rules.insert("*".into(), json!("allow"));
    let text = json!({"permission": {"bash": rules}}).to_string();
    assert_eq!(lint(text.as_bytes()).unwrap().len(), MAX_RULES - 1);
}

#[test]
fn a_rule_called_overridden_decides_no_call() {
    let (world, mut random) = (World::new(), StdRng::seed_from_u64(1));
    let mut text = |alphabet: &[&str]| -> String {
        (0..random.random_range(1..4)).map(|_| *alphabet.choose(&mut random).unwrap()).collect()
    };
    let mut overridden = 0;
    for _ in 0..400 {
        let [first, second] = [(); 2].map(|()| text(&["a", "b", "*", "?", "a *"]));
        let file = json!({"permission": {"skill": {&first: "deny", &second: "allow"}}}).to_string();
        if lint(file.as_bytes()).unwrap().is_empty() {
            continue;
        }
        overridden += 1;
        let policy = compile(&[&file]);
        for _ in 0..50 {
            let verdict = world.call(&policy, "skill", &json!({"name": text(&["a", "b", "a b"])}));
            assert_ne!(verdict.action.as_str(), "deny", "{file}: {}", verdict.reason);
        }
    }
    assert!(overridden > 10);
}
