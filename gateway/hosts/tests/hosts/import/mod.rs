//! Other hosts' rules, checked by what the converted policy decides.

mod claude_code;
mod codex;
mod extend;
mod gemini_cli;
mod opencode;
mod pi;
mod scopes;

use byleave_hosts::import::{Converted, Destination, Error, Origin, Source, convert};
use byleave_policy::{PolicyFile, STARTER};

use crate::world::{World, compile};

fn try_read(path: &str, text: &str) -> Result<Option<Source>, Error> {
    let origin = Origin { path, ..Origin::default() };
    Source::read(text, origin)
}

#[track_caller]
pub fn read(path: &str, text: &str) -> Source {
    try_read(path, text).unwrap().unwrap()
}

fn parse(text: &str) -> PolicyFile {
    PolicyFile::parse(text.as_bytes()).unwrap()
}

/// Imports into the default scope, in place of the policy `replaced`.
fn replace(replaced: &str, sources: &[&Source]) -> Converted {
    let replaced = Some(&parse(replaced));
    convert(sources, Destination { is_default: true, replaced, ..Destination::default() }).unwrap()
}

/// Imports into the default scope of a new install.
pub fn import(sources: &[&Source]) -> Converted {
    replace(STARTER, sources)
}

/// Imports into a scope above `wider`, for which the same command has `wider_sources`.
fn above(sources: &[&Source], wider: &[&Converted], wider_sources: &[&Source]) -> Converted {
    let wider = &wider.iter().map(|policy| parse(&policy.text)).collect::<Vec<_>>();
    convert(sources, Destination { wider, wider_sources, ..Destination::default() }).unwrap()
}

fn notes(converted: &Converted) -> String {
    converted.notes.iter().map(|note| format!("{}: {}\n", note.entry, note.message)).collect()
}

#[track_caller]
pub fn check(layers: &[&Converted], table: &str) {
    let texts: Vec<_> = layers.iter().map(|layer| layer.text.as_str()).collect();
    println!("{}", texts.concat());
    World::new().expect(&compile(&texts), table);
}

#[test]
fn a_file_is_known_by_its_place_or_its_content() {
    let rules = r#"{"permission": {"edit": "deny", "bash": "ask"}}"#;
    let gemini = "[[rule]]\ntoolName = 'glob'\ndecision = 'deny'\npriority = 1";
    for (path, text, host) in [
        ("/x/opencode.json", rules, "opencode"),
        ("/x/opencode.jsonc", "{}", "opencode"),
        ("/home/me/.config/opencode/config.json", rules, "opencode"),
        ("-", r#"{"$schema": "https://opencode.ai/config.json"}"#, "opencode"),
        ("-", r#"{"model": "a/b", "permission": {"edit": "deny"}}"#, "opencode"),
        ("/x/.opencode/agents/a.md", "---\npermission:\n  edit: deny\n---", "opencode"),
        ("/x/a.md", "---\nmode: subagent\npermission:\n  edit: deny\n---", "opencode"),
        ("/x/.pi/agents/a.md", "---\npermission:\n  webfetch: deny\n---", "pi"),
        ("/x/.pi/extensions/pi-permission-system/config.json", rules, "pi"),
        ("/src/opencode/policy.json", rules, "pi"),
        ("-", STARTER, "pi"),
        ("-", r#"{"model": "opus", "permissions": {}}"#, "claude-code"),
        ("-", "# Mine.\nprefix_rule(['ls'])", "codex"),
        ("-", gemini, "gemini-cli"),
    ] {
        assert_eq!(read(path, text).host().name(), host, "{path} {text}");
    }
}

#[test]
fn a_file_that_is_in_doubt_or_holds_no_rules_is_refused() {
    for (path, text, said) in [
        ("-", r#"{"permission": {"edit": "deny", "webfetch": "deny"}}"#, "--from"),
        ("-", r#"{"permission": {"*": "allow", "edit": "deny"}}"#, "--from"),
        ("-", r#"{"tools": {"exclude": ["glob"]}}"#, "--from"),
        ("/x/package.json", r#"{"name": "shop"}"#, "unknown key"),
        ("/x/.gemini/settings.json", r#"{"tools": {"exclude": ["glob"]}}"#, "policies/*.toml"),
        ("/x/.codex/config.toml", "model = 'a'", "rules/*.rules"),
        ("/x/Cargo.toml", "[package]", "no [[rule]]"),
        ("/x/.cursor/cli.json", r#"{"permissions": {"deny": ["Shell(rm)"]}}"#, "Cursor"),
        ("/x/.claude/agents/a.md", "---\ntools: Read\n---", "agent files"),
        ("/x/opencode.json", r#"{"permissions": []}"#, "OpenCode 2"),
    ] {
        let refusal = try_read(path, text).unwrap_err().to_string();
        assert!(refusal.contains(said), "{path} {text}: {refusal}");
    }
}
