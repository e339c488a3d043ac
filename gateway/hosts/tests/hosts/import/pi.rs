//! pi's own files.

use byleave_hosts::import::Error;
use serde_json::json;

use super::{check, import, notes, read, try_read};

const CONFIG: &str = "/home/me/.pi/agent/extensions/pi-permission-system/config.json";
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

fn pi_agent(markdown: &str) -> Result<Option<String>, Error> {
    let source = try_read("/home/me/.pi/agent/agents/reviewer.md", markdown)?;
    Ok(source.map(|source| import(&[&source]).text))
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
        let Err(Error::Invalid(error)) = pi_agent(&AGENT.replace(from, to)) else { panic!("{to}") };
        assert!(
            (error.line, error.column) == (line, column) && error.message.contains(said),
            "{error}"
        );
    }
}

#[test]
fn a_config_is_stored_unchanged_and_its_open_secrets_are_named() {
    let text = "\u{feff}// Mine.\r\n{\"permission\": {\"*\": \"allow\", \"path\": {\"~/.ssh/*\": \"deny\",}}}";
    let converted = import(&[&read(CONFIG, text)]);
    assert_eq!(converted.text, text);
    let said = notes(&converted);
    assert!(
        said.contains("does not protect") && said.contains(".env") && !said.contains(".ssh"),
        "{said}"
    );
    check(&[&converted], "allow cat .env\ndeny cat ~/.ssh/id_rsa");
}

#[test]
fn settings_that_a_policy_lacks_are_left_out_with_a_note() {
    let text = r#"{
  "authorizerTrust": {"judge": ["path"]},
  // Keep me.
  "permission": {"bash": {"make *": "allow"}},
  "desktopNotifications": true
}"#;
    for path in [CONFIG, "/tmp/copy.json"] {
        let converted = import(&[&read(path, text)]);
        for key in ["authorizerTrust", "desktopNotifications"] {
            assert!(notes(&converted).contains(&format!("{key}: left out")));
        }
        assert!(converted.text.contains("// Keep me."));
        check(&[&converted], "allow make");
    }
}

#[test]
fn a_key_that_may_hold_rules_is_not_dropped() {
    for text in [
        r#"{"premission": {"*": "allow"}}"#,
        r#"{"permission": {}, "bash": {"rm *": "deny"}}"#,
        r#"{"permission": {}, "bash": {"deny": ["rm"]}}"#,
    ] {
        assert!(try_read(CONFIG, text).unwrap_err().to_string().contains("unknown key"), "{text}");
    }
}
