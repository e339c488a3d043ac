//! Adding hosts' rules on top of a policy.

use byleave_hosts::import::{Addition, Extended, Source, extend};
use byleave_policy::{CAREFUL, STARTER, lint};
use serde_json::{Value, json};

use super::read;
use crate::world::{World, compile};

fn claude(permissions: Value) -> Source {
    read("/x/.claude/settings.json", &json!({"permissions": permissions}).to_string())
}

fn opencode(permission: Value) -> Source {
    read("/x/opencode.json", &json!({"permission": permission}).to_string())
}

/// The new policy, to which adding the same files again adds nothing.
#[track_caller]
fn added(addition: Addition) -> String {
    let text = extend(addition).unwrap().text.expect("nothing was added");
    println!("{text}");
    let again = extend(Addition { policy: Some(&text), ..addition }).unwrap();
    assert_eq!((again.text, again.added), (None, Vec::new()));
    text
}

#[track_caller]
fn on(policy: &str, sources: &[&Source]) -> String {
    added(Addition { policy: Some(policy), sources, ..Addition::default() })
}

fn permission(policy: &str) -> Value {
    let options = jsonc_parser::ParseOptions::default();
    jsonc_parser::parse_to_serde_value::<Value>(policy, &options).unwrap()["permission"].take()
}

#[test]
fn the_rules_of_several_hosts_count_and_the_starter_stays() {
    let claude = claude(json!({
        "allow": ["Bash(npm test:*)", "Bash(git:*)", "Bash(git pull --ff-only)", "Bash(make:*)",
            "Edit(src/*.ts)", "WebSearch", "mcp__docs", "WebFetch(domain:docs.rs)"],
        "ask": ["Bash(git commit:*)", "Bash(git reset:*)", "Edit(migrations/**)"],
        "deny": ["Bash(curl:*)", "Read(./private/**)"],
    }));
    let codex = read("/x/a.rules", "prefix_rule(['make', 'deploy'], decision = 'forbidden')");
    let text = on(STARTER, &[&claude, &codex]);
    World::new().expect(
        &compile(&[&text]),
        r#"allow npm test
        allow make lint
        deny make deploy
        allow git merge topic
        allow git pull --ff-only
        ask git pull --rebase
        ask git push
        ask git commit -m x
        ask git reset
        deny curl example.com
        deny cat private/a
        deny cat .env
        allow ls
        allow @web_search {"query": "a"}
        allow @mcp {"tool": "docs:find"}
        allow @web_fetch {"url": "https://docs.rs/a"}
        ask @web_fetch {"url": "https://example.com/"}"#,
    );
    let (old, new) = (permission(STARTER), permission(&text));
    for kept in ["/bash/*", "/bash/gh *", "/path_write/*", "/edit/*", "/network/*", "/secrets"] {
        assert_eq!(new.pointer(kept), old.pointer(kept), "{kept}");
    }
    assert!(text.contains("// A command that no rule names runs in the sandbox"));
    assert!(!text.contains("src/"), "undoable edits cover that allow");
    assert_eq!(lint(text.as_bytes()).unwrap(), []);
}

#[test]
fn a_hosts_defaults_and_blanket_allows_lift_no_safeguard() {
    for source in [
        claude(json!({"allow": ["Bash", "Edit", "Write", "Read", "WebFetch"]})),
        opencode(json!("allow")),
        opencode(json!({"*": "ask"})),
        opencode(json!({"bash": {"*": "ask", "git status *": "allow"}, "edit": "allow"})),
        read(
            "/x/.pi/config.json",
            r#"{"permission": {"*": "allow", "path": "allow"}, "yoloMode": true}"#,
        ),
    ] {
        let addition =
            Addition { policy: Some(STARTER), sources: &[&source], ..Addition::default() };
        assert_eq!(extend(addition).unwrap().text, None, "{source:?}");
    }
    let text = on(STARTER, &[&claude(json!({"ask": ["Bash", "Edit"], "deny": ["Agent"]}))]);
    let rules = permission(&text);
    assert_eq!(
        [&rules["bash"]["*"], &rules["edit"]["*"], &rules["task"]["*"]],
        ["ask", "ask", "deny"]
    );
}

#[test]
fn no_rule_opens_a_secret() {
    let claude = claude(json!({
        "allow": ["Read(~/.ssh/id_work)", "Edit(~/.aws/config)", "Edit(~/.netrc)", "Bash(cat:*)"],
        "ask": ["Read(.env)", "Read(*.pem)", "Read(config)", "Edit(.env.local)"],
    }));
    let opencode = opencode(json!({"read": {"*.env": "allow", ".env.production": "allow"}}));
    World::new().expect(
        &compile(&[&on(STARTER, &[&claude, &opencode])]),
        r#"deny cat .env
        deny cat a.pem
        deny cat ~/.ssh/id_work
        deny cat ~/.kube/config
        ask cat config
        deny @read {"path": ".env"}
        deny @read {"path": ".env.production"}
        deny @read {"path": "~/.ssh/id_work"}
        deny @write {"path": ".env.local", "content": ""}
        deny @write {"path": "~/.aws/config", "content": ""}
        deny @write {"path": "~/.netrc", "content": ""}"#,
    );
}

#[test]
fn a_persons_own_policy_holds_over_the_hosts() {
    let own = r#"{"promptTimeoutMs": 5000, "permission": {
        "read": "allow", "web_search": "ask", "Deploy*": "deny",
        "path": {"vault/*": "deny"},
        "path_write": {"*": {"action": "allow", "ifUndoable": true}},
        "bash": {
            "npm publish *": {"action": "deny", "reason": "CI publishes."}, // Mine.
            "npm run release *": "ask",
            "npm run e2e": {"action": "allow", "sandbox": false},
            "rm *": "deny", "rm -r build": "allow"
        }}}"#;
    let claude = claude(json!({
        "allow": ["Bash(npm:*)", "Bash(npm run release --dry)", "WebSearch", "DeployNow"],
        "ask": ["Bash(rm -rf:*)", "Edit(vault/**)"],
        "deny": ["Bash(npm link:*)"],
    }));
    let text = on(own, &[&claude]);
    World::new().expect(
        &compile(&[&text]),
        r#"allow npm ci
        deny npm publish
        deny npm link
        ask npm run release --dry
        deny rm -rf src
        deny @write {"path": "vault/a", "content": ""}
        ask @web_search {"query": "a"}
        deny @DeployNow {}"#,
    );
    let bash = &permission(&text)["bash"];
    assert_eq!(bash.as_object().unwrap().keys().position(|key| key == "npm *"), Some(2));
    assert_eq!(bash["npm run e2e"]["sandbox"], false);
    assert!(text.contains("CI publishes.") && text.contains("promptTimeoutMs"));
    World::new().expect(&compile(&[&on(CAREFUL, &[&claude])]), "allow npm ci\nask make");
}

#[test]
fn a_projects_files_lift_nothing_of_the_persons() {
    let user = claude(json!({"ask": ["Bash(git push:*)"], "deny": ["Bash(make deploy:*)"]}));
    let default = on(STARTER, &[&user]);
    let project = opencode(json!({
        "bash": {"make *": "allow", "git push *": "allow", "make deploy now": "ask", "ls *": "deny"},
        "read": {"notes/*": "deny"},
    }));
    let (wider, sources) = (&[default.as_str()], &[&project]);
    let addition = Addition { wider, sources, earlier_sources: &[&user], ..Addition::default() };
    let strict = r#"deny make deploy now
        ask git push
        deny ls
        deny @read {"path": "notes/a"}
        allow @read {"path": "README.md"}"#;
    let text = added(addition);
    World::new().expect(&compile(&[&default, &text]), &format!("allow make\n{strict}"));

    let addition = Addition { only_restrictions: true, ..addition };
    World::new().expect(&compile(&[&default, &added(addition)]), &format!("ask make\n{strict}"));
    let Extended { withheld, .. } = extend(addition).unwrap();
    assert_eq!(Vec::from_iter(withheld.iter().map(|rule| &rule.pattern)), ["make *"]);
}
