//! Claude Code's settings.

use byleave_hosts::import::{Converted, Source};
use byleave_policy::{Action, lint};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{above, check, import, notes, read, try_read};
use crate::world::{World, compile};

const PATH: &str = "/srv/shop/.claude/settings.json";

pub fn settings(permissions: Value) -> Source {
    read(PATH, &json!({"model": "opus", "permissions": permissions}).to_string())
}

/// The conversion, with only the notes on single entries.
fn convert(permissions: Value) -> Converted {
    let mut converted = import(&[&settings(permissions)]);
    let general = ["commands", "files", "writes", "secrets", "the replaced policy"];
    converted.notes.retain(|note| !general.contains(&note.entry.as_str()));
    converted
}

#[test]
fn an_allowed_command_that_may_write_asks_until_edits_are_allowed() {
    for (allow, verdict) in
        [(json!(["Bash(echo:*)"]), "ask"), (json!(["Bash(echo:*)", "Edit"]), "allow")]
    {
        let converted = import(&[&settings(json!({"allow": allow}))]);
        assert_eq!(notes(&converted).contains("writes: stricter"), verdict == "ask");
        check(&[&converted], &format!("{verdict} echo x > notes"));
    }
}

#[test]
fn what_claude_code_runs_without_a_rule_still_runs() {
    let table = "
        allow ls -la
        allow git log --oneline
        allow @task {}
        deny git diff
        ask find . -name '*.o' -delete
        ask git commit -m x
        ask make
    ";
    check(&[&convert(json!({"allow": ["Edit"], "deny": ["Bash(git diff:*)"]}))], table);
    let converted = convert(json!({"allow": ["Edit", "Bash(find:*)", "Bash(find build -delete)"]}));
    check(&[&converted], "ask find src -delete\nallow find build -delete");
}

#[test]
fn a_deny_on_a_redirect_holds_for_its_file_alone() {
    for rule in ["Bash(> /dev/*)", "Bash(*>/dev/*)", "Bash(echo * >> /dev/*)", "Bash(* 2> /dev/*)"]
    {
        let converted = convert(json!({"deny": [rule], "allow": ["Bash(make:*)"]}));
        assert!(notes(&converted).contains("every write to `/dev/*`"), "{rule}");
        check(
            &[&converted],
            "allow ls\nallow make > /dev/null\nallow echo x\ndeny echo x > /dev/sda",
        );
    }
}

#[test]
fn a_file_that_may_not_be_read_may_not_be_written() {
    let converted = convert(json!({"allow": ["Edit", "Bash(git add:*)"],
        "deny": ["Read(./.env)", "Read(pnpm-lock.yaml)"]}));
    let table = r#"
        deny @write {"path": ".env", "content": ""}
        deny @write {"path": "pnpm-lock.yaml", "content": ""}
        deny echo x > pnpm-lock.yaml
        deny cat pnpm-lock.yaml
        allow git add pnpm-lock.yaml
        allow @write {"path": "package.json", "content": ""}
    "#;
    check(&[&converted], table);
}

#[test]
fn protected_paths_ask_whatever_is_allowed() {
    let writes = |verdict: &str, paths: &str| {
        let line = |path| format!("{verdict} @write {{\"path\": \"{path}\", \"content\": \"\"}}\n");
        paths.split(' ').map(line).collect::<String>()
    };
    let protected = ".git/hooks/pre-commit .husky/pre-commit web/.vscode/tasks.json \
        .pre-commit-config.yaml .claude/CLAUDE.md .claude/worktrees/a/.git/config";
    for allow in [json!(["Edit"]), json!(["Edit(**)", "Edit(.git/**)"])] {
        let table = writes("ask", protected)
            + &writes("allow", "src/a.rs .gitignore .github/x.yml .claude/worktrees/a/src/a.rs")
            + "ask echo x > .git/config";
        check(&[&convert(json!({"allow": allow}))], &table);
    }
    let never_asks = convert(json!({"allow": ["Edit"], "defaultMode": "dontAsk"}));
    check(&[&never_asks], &writes("deny", protected));
    // No import lowers a deny on a secret to an ask.
    check(&[&convert(json!({"allow": ["Edit"]}))], &writes("deny", ".env .envrc ~/.npmrc"));
}

#[test]
fn allows_on_paths_hold_for_both_tools_and_no_further() {
    let converted =
        convert(json!({"allow": ["Edit(//tmp/notes/**)", "Edit(~/.claude/projects/*/memory/**)",
        "Edit(src/*.ts)", "Edit(src/gen/**)", "Edit(lib/*)", "Edit(./notes)"]}));
    for (verdict, path) in [
        ("allow", "/tmp/notes/a.md"),
        ("allow", "~/.claude/projects/shop/memory/notes/a.md"),
        ("ask", "~/.claude/projects/shop/x/memory/a.md"),
        ("ask", "~/.claude/CLAUDE.md"),
        ("allow", "src/a.ts"),
        ("ask", "src/lib/a.ts"),
        ("allow", "src/gen/a.ts"),
        ("allow", "lib/a/b"),
        ("allow", "notes/a"),
    ] {
        let input = json!({"path": path, "content": "", "oldText": "a", "newText": "b"});
        check(&[&converted], &format!("{verdict} @write {input}\n{verdict} @edit {input}"));
    }
}

#[test]
fn an_allow_that_names_a_wrapper_allows_its_command() {
    let converted = convert(json!({"allow": ["Bash(xargs grep *)", "Bash(timeout 5 make:*)"]}));
    check(
        &[&converted],
        "allow find src -name '*.rs' | xargs grep TODO\nallow timeout 5 make\nask make\nask timeout 5 just",
    );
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
fn domain_rules_become_network_rules() {
    let file = json!({
        "permissions": {"allow": ["WebFetch(domain:docs.rs)"], "deny": ["WebFetch(domain:a.b.dev)"]},
        "sandbox": {"network": {"allowedDomains": ["*.b.dev"], "deniedDomains": ["c.b.dev"]}},
    });
    let converted = import(&[&read(PATH, &file.to_string())]);
    let table = r#"
        allow @web_fetch {"url": "https://docs.rs/url"}
        ask @web_fetch {"url": "https://example.org"}
        deny @web_fetch {"url": "https://a.b.dev"}
        allow @network {"host": "b.b.dev", "port": 443}
        deny @network {"host": "a.b.dev", "port": 443}
        deny @network {"host": "c.b.dev", "port": 443}
    "#;
    World::new().expect(&compile(&[&converted.text]), table);
}

#[test]
fn what_cannot_be_said_is_noted_and_errs_to_the_strict_side() {
    let fetch = r#"@web_fetch {"url": "https://example.org"}"#;
    let nested = r#"@write {"path": "src/a/b.ts", "content": ""}"#;
    let world = World::new();
    for (permissions, said, verdict, call) in [
        (json!({"allow": ["WebFetch(domain:example.*)"]}), "left out", "ask", fetch),
        (
            json!({"allow": ["WebFetch"], "deny": ["WebFetch(example.org)"]}),
            "widened",
            "deny",
            fetch,
        ),
        (json!({"allow": ["Edit(src/*.ts)"]}), "stricter", "ask", nested),
        (json!({"allow": ["Edit(src/[ab]/**)"]}), "left out", "ask", nested),
        (
            json!({"allow": ["Skill(deploy staging)"]}),
            "left out",
            "ask",
            r#"@skill {"name": "deploy"}"#,
        ),
        (
            json!({"deny": ["Skill(deploy prod)"]}),
            "widened",
            "deny",
            r#"@skill {"name": "deploy"}"#,
        ),
        (
            json!({"allow": ["Edit"]}),
            "outside the project",
            "ask",
            r#"@write {"path": "../x", "content": ""}"#,
        ),
        (
            json!({"allow": ["Bash"], "deny": ["Bash(run_in_background:true)"]}),
            "parameters",
            "allow",
            "make",
        ),
        (json!({"allow": ["Bash"], "deny": ["Bash(* | *)"]}), "names no command", "allow", "make"),
        (
            json!({"allow": ["Bash"], "deny": ["Bash(PATH=* *)"]}),
            "names no command",
            "allow",
            "make",
        ),
        (
            json!({"allow": ["Bash(make)"], "denny": ["Bash"]}),
            "did you mean `deny`",
            "allow",
            "make",
        ),
        (json!({"allow": ["Write(src/**)"]}), "left out", "ask", nested),
        (json!({"allow": ["NotebookEdit"]}), "left out", "ask", nested),
        (json!({"defaultMode": "bypassPermissions"}), "left out", "ask", nested),
        (json!({"allow": ["Bash(make a?)"]}), "left out", "ask", "make ab"),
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
        (json!({"defaultMode": "dontAsk", "allow": ["Bash(just)"]}), "allow just\ndeny make"),
        (
            json!({"allow": ["Bash", "Other"], "deny": ["*"]}),
            "deny ls\ndeny @Other {}\ndeny @new {}",
        ),
        (json!({"allow": ["Bash"], "ask": ["*"], "deny": ["Bash(rm:*)"]}), "ask ls\ndeny rm x"),
        (
            json!({"allow": ["mcp__a"], "deny": ["mcp__*"]}),
            r#"deny @mcp {"server": "a", "tool": "b"}"#,
        ),
        (json!({"deny": ["Read(key[0-9].txt)"]}), r#"deny @read {"path": "a/key1.txt"}"#),
        (
            json!({"blockReadsOutsideWorkingDirectories": true, "allow": ["Read(~/**)"]}),
            r#"deny @read {"path": "../x"}"#,
        ),
    ] {
        world.expect(&compile(&[&convert(permissions).text]), table);
    }
}

#[test]
fn settings_are_read_like_any_policy_file() {
    let saved = "\u{feff}// mine\r\n{\"permissions\": {\"deny\": [\"Bash\",]}}\r\n";
    assert_eq!(import(&[&read(PATH, saved)]), import(&[&settings(json!({"deny": ["Bash"]}))]));
    let refusal = |text| try_read(PATH, text).unwrap_err().to_string();
    assert!(refusal("{}").contains("no `permissions`"));
    assert!(refusal("{\"permissions\":\n{\"deny\": \"Bash\"}}").starts_with("line 2"));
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
        let user = import(&[&files[0]]);
        // The user's file is named in the same command, or was imported earlier.
        let together = [&files[0]].into_iter().filter(|_| random.random()).collect::<Vec<_>>();
        let (project, user) = (above(&[&files[1]], &[&user], &together).text, user.text);
        let policy = compile(&[&user, &project]);
        for command in prefixes {
            let matching = rules.iter().filter(|(_, prefix)| command.starts_with(prefix));
            let expected = matching.map(|(action, _)| *action).max().unwrap_or(Action::Ask);
            assert_eq!(world.bash(&policy, command).action, expected, "{command}\n{user}{project}");
        }
    }
}
