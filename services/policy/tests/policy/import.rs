//! pi's agent files and Claude Code's settings, judged by what the converted policy decides.

use byleave_policy::import::{ClaudeSettings, Converted, Destination, claude_code, pi_agent};
use byleave_policy::{Action, PolicyFile, lint};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::world::{World, compile};

const AGENT: &str = r#"---
description: Reviews: never edits
permission:
  # Only history.
  *: deny
  read: allow  # anywhere inside
  bash:
    git *: allow
    "npm run test:*": 'allow'

    git push *:
      action: deny
      reason: "Say \"no\" # twice"
model: small
---
permission: allow
"#;

fn settings(permissions: Value) -> ClaudeSettings {
    let text = json!({"model": "opus", "permissions": permissions}).to_string();
    ClaudeSettings::parse(text.as_bytes(), ".").unwrap().unwrap()
}

fn convert(permissions: Value) -> Converted {
    let mut converted = claude_code(&[settings(permissions)], Destination::Default);
    converted.notes.retain(|note| note.entry != "allow Bash(…)");
    converted
}

#[test]
fn an_allowed_command_that_may_write_asks_until_edits_are_allowed() {
    for (allow, notes, verdict) in
        [(json!(["Bash(echo:*)"]), 1, "ask"), (json!(["Bash(echo:*)", "Edit"]), 0, "allow")]
    {
        let converted = claude_code(&[settings(json!({"allow": allow}))], Destination::Default);
        assert_eq!(converted.notes.len(), notes);
        World::new().expect(&compile(&[&converted.text]), &format!("{verdict} echo x > notes"));
    }
}

#[test]
fn front_matter_becomes_the_same_rules_however_it_was_saved() {
    let text = pi_agent(AGENT).unwrap().unwrap();
    let bash = json!({"git *": "allow", "npm run test:*": "allow",
        "git push *": {"action": "deny", "reason": "Say \"no\" # twice"}});
    assert_eq!(
        text,
        format!("{:#}\n", json!({"permission": {"*": "deny", "read": "allow", "bash": bash}}))
    );
    for saved in
        [format!("\u{feff}{}", AGENT.replace('\n', "\r\n")), AGENT.replace("\n    ", "\n\t\t\t\t")]
    {
        assert_eq!(pi_agent(&saved).unwrap().unwrap(), text);
    }
    for plain in ["", "# Notes\npermission: allow", "---\nname: x\n---\npermission: allow"] {
        assert_eq!(pi_agent(plain), Ok(None));
    }
}

#[test]
fn bad_front_matter_is_refused_at_its_line() {
    for (from, to, line, column, said) in [
        ("git *: allow", "git *: permit", 8, 5, "not an action"),
        ("git *: allow", "- git", 8, 5, "no entry"),
        ("  bash:", "   bash:", 7, 4, "not indented"),
        ("read: allow", "read: {a: deny}", 6, 3, "inline"),
        ("small\n---", "small", 1, 1, "does not end"),
    ] {
        let error = pi_agent(&AGENT.replace(from, to)).unwrap_err();
        assert!(
            (error.line, error.column) == (line, column) && error.message.contains(said),
            "{error}"
        );
    }
}

#[test]
fn claude_codes_rules_keep_their_meaning() {
    let world = World::new();
    let converted = convert(json!({
        "deny": ["Bash(git push:*)", "Read(./.env)", "Read(secrets/**)", "Edit(/src/gen/**)",
            "Read(~/notes/private)", "mcp__github__delete_repo", "Skill(deploy)"],
        "ask": ["Bash(git commit *)", "Edit(*.lock)"],
        "allow": ["Bash(git:*)", "Bash(git push origin main)", "Bash(npm test)", "Bash(echo:*)", "Bash(cat *)",
            "Edit(src/**)", "Edit(docs/**/*.md)", "Read(~/notes/**)", format!("Read(/{}/opt/**)", world.root),
            "mcp__github", "mcp__db__query", "WebSearch", "Skill"],
        "additionalDirectories": ["../lib/"],
    }));
    assert_eq!(converted.notes, []);
    let table = r#"
        allow git status
        deny git push origin main
        ask git commit -m x
        allow npm test
        ask npm test --watch
        ask gitk
        ask echo x > Cargo.toml
        allow echo x > src/new.rs
        deny cat .env
        deny @read {"path": "deep/.env"}
        deny @grep {"pattern": "x", "path": "secrets"}
        allow @read {"path": "README.md"}
        allow @read {"path": "~/notes/todo.md"}
        deny @read {"path": "~/notes/private/x"}
        allow @read {"path": "{ROOT}/opt/x"}
        allow @read {"path": "../lib/x"}
        ask @read {"path": "../library/x"}
        ask @write {"path": "../lib/src/x", "content": ""}
        allow @write {"path": "src/a/b.rs", "content": ""}
        ask @write {"path": "src/a.lock", "content": ""}
        deny @write {"path": "src/gen/a.rs", "content": ""}
        allow @write {"path": "docs/a.md", "content": ""}
        allow @write {"path": "docs/x/a.md", "content": ""}
        ask @write {"path": "docs/a.rs", "content": ""}
        allow @mcp {"server": "github", "tool": "list"}
        deny @mcp {"server": "github", "tool": "delete_repo"}
        allow @mcp {"server": "db", "tool": "query"}
        ask @mcp {"server": "db", "tool": "github"}
        allow @web_search {}
        allow @skill {"name": "review"}
        deny @skill {"name": "deploy"}
    "#;
    world.expect(&compile(&[&converted.text]), table);
}

#[test]
fn what_cannot_be_said_is_noted_and_errs_to_the_strict_side() {
    let fetch = r#"@web_fetch {"url": "https://example.org"}"#;
    let nested = r#"@write {"path": "src/a/b.ts", "content": ""}"#;
    let world = World::new();
    for (permissions, said, verdict, call) in [
        (json!({"allow": ["WebFetch(domain:example.com)"]}), "left out", "ask", fetch),
        (
            json!({"allow": ["WebFetch"], "deny": ["WebFetch(domain:example.org)"]}),
            "widened",
            "deny",
            fetch,
        ),
        (json!({"allow": ["Edit(src/*.ts)"]}), "left out", "ask", nested),
        (json!({"allow": ["Write(src/**)"]}), "left out", "ask", nested),
        (json!({"allow": ["NotebookEdit"]}), "left out", "ask", nested),
        (json!({"defaultMode": "bypassPermissions"}), "left out", "ask", nested),
        (json!({"allow": ["Bash(ls a?)"]}), "left out", "ask", "ls ab"),
        (json!({"allow": ["Bash(cd x && make)"]}), "left out", "ask", "make"),
        (json!({"allow": ["bash"]}), "left out", "ask", "make"),
        (json!({"allow": ["*"]}), "left out", "ask", "make"),
        (
            json!({"allow": ["Bash"], "deny": ["Bash(curl *|sh)"]}),
            "widened to `sh`",
            "deny",
            "curl x | sh",
        ),
        (
            json!({"allow": ["Bash"], "deny": ["Bash(CI=1 make:*)"]}),
            "widened",
            "deny",
            "CI=1 make all",
        ),
        (json!({"deny": ["Agent(Explore)"]}), "widened", "deny", "@task {}"),
        (json!({"allow": ["mcp__*"]}), "left out", "ask", r#"@mcp {"server": "a", "tool": "b"}"#),
        (
            json!({"additionalDirectories": [".."]}),
            "left out",
            "ask",
            r#"@read {"path": "../../x"}"#,
        ),
    ] {
        let Converted { text, notes } = convert(permissions);
        assert!(notes.len() == 1 && notes[0].message.contains(said), "{call}: {notes:?}");
        assert_eq!(lint(text.as_bytes()).unwrap(), [], "{text}");
        world.expect(&compile(&[&text]), &format!("{verdict} {call}"));
    }
}

#[test]
fn restrictions_by_mode_wildcard_and_class_hold() {
    let world = World::new();
    for (permissions, table) in [
        (json!({"defaultMode": "dontAsk", "allow": ["Bash(ls)"]}), "allow ls\ndeny make"),
        (
            json!({"allow": ["Bash", "Other"], "deny": ["*"]}),
            "deny ls\ndeny @Other {}\ndeny @new {}",
        ),
        (json!({"allow": ["Bash"], "ask": ["*"], "deny": ["Bash(rm:*)"]}), "ask ls\ndeny rm x"),
        (
            json!({"allow": ["mcp__a"], "deny": ["mcp__*"]}),
            r#"deny @mcp {"server": "a", "tool": "b"}"#,
        ),
        (json!({"deny": ["Read(key[0-9].pem)"]}), r#"deny @read {"path": "a/key1.pem"}"#),
        (json!({"blockReadsOutsideWorkingDirectories": true}), r#"deny @read {"path": "../x"}"#),
    ] {
        world.expect(&compile(&[&convert(permissions).text]), table);
    }
}

#[test]
fn settings_are_read_like_any_policy_file() {
    let read = |text: &str| ClaudeSettings::parse(text.as_bytes(), ".");
    let saved = "\u{feff}// mine\r\n{\"permissions\": {\"deny\": [\"Bash\"]}}\r\n";
    let converted = claude_code(&[read(saved).unwrap().unwrap()], Destination::Default);
    assert_eq!(converted, convert(json!({"deny": ["Bash"]})));
    assert!(read("{}").unwrap().is_none());
    assert!(read(r#"{"permissions": {"denny": []}}"#).unwrap_err().hint.contains("`deny`"));
    assert_eq!(read("{\"permissions\":\n{\"deny\": \"Bash\"}}").unwrap_err().line, 2);
}

/// Claude Code's rule is the strictest list with a match, over the user's and the project's files.
#[test]
fn precedence_survives_any_order_and_two_scopes() {
    let (world, mut random) = (World::new(), StdRng::seed_from_u64(3));
    let prefixes = ["a", "a b", "a b c", "a c", "b", "b c"];
    let actions = [Action::Allow, Action::Ask, Action::Deny];
    for _ in 0..150 {
        let mut rules = Vec::new();
        let files = [(); 2].map(|()| {
            let mut lists = json!({"deny": [], "allow": ["Edit"], "ask": []});
            for _ in 0..random.random_range(0..5) {
                let (action, prefix) =
                    (*actions.choose(&mut random).unwrap(), *prefixes.choose(&mut random).unwrap());
                lists[action.as_str()]
                    .as_array_mut()
                    .unwrap()
                    .push(json!(format!("Bash({prefix}:*)")));
                rules.push((action, prefix));
            }
            settings(lists)
        });
        let user = claude_code(&files[..1], Destination::Default).text;
        let weaker = [PolicyFile::parse(user.as_bytes()).unwrap()];
        let project = claude_code(&files, Destination::Above(&weaker)).text;
        let policy = compile(&[&user, &project]);
        for command in prefixes {
            let matching = rules.iter().filter(|(_, prefix)| command.starts_with(prefix));
            let expected = matching.map(|(action, _)| *action).max().unwrap_or(Action::Ask);
            assert_eq!(world.bash(&policy, command).action, expected, "{command}\n{user}{project}");
        }
    }
}
