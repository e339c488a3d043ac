//! Codex's `.rules`.

use super::{check, import, notes, read, try_read};

const PATH: &str = "/home/me/.codex/rules/default.rules";
const RULES: &str = r#"
"""My rules."""
CHECKS = ["test", 'clippy']  # safe to run
prefix_rule(
    pattern = ["git", "push"],
    decision = "forbidden",
    justification = "Open a " + "pull request.",
    match = [["git", "push", "origin"], "git push"],
)
prefix_rule(pattern=["git"], decision="allow")
prefix_rule(["git", ["commit", "rebase"]], "prompt")
prefix_rule(pattern = ["cargo", CHECKS + ["check"]])
prefix_rule(pattern = ["make", "it's done"])
prefix_rule(pattern = ["just", "*"])
network_rule(host = "example.com", protocol = "https", decision = "deny")
host_executable(name = "git", paths = ["/usr/bin/git"])
"#;

#[test]
fn the_strictest_matching_prefix_wins() {
    let converted = import(&[&read(PATH, RULES)]);
    let table = r#"
        allow git fetch origin
        deny git push origin main
        ask git rebase main
        allow cargo clippy --all
        allow cargo check
        ask cargo publish
        allow make "it's done"
        ask make "it's" done
        ask just deploy
        allow ls
        deny cat .env
        ask @write {"path": "a", "content": ""}
    "#;
    check(&[&converted], table);
    assert!(converted.text.contains("Open a pull request."));
    let said = notes(&converted);
    assert!(
        said.contains("`just *`: left out") && said.contains("example.com: left out"),
        "{said}"
    );
    let saved = format!("\u{feff}{}", RULES.replace('\n', "\r\n"));
    assert_eq!(import(&[&read(PATH, &saved)]), converted);
}

#[test]
fn what_is_not_understood_refuses_the_file_at_its_line() {
    let doubling = "A = ['a']\n".to_owned() + &"A = A + A; ".repeat(40);
    for (text, said) in [
        ("\nfor name in ['rm']:\n  prefix_rule([name], 'forbidden')", "not a rule"),
        ("\nprefix_rule(['rm'], 'deny')", "not a decision"),
        ("\nprefix_rule(['rm'], decison = 'forbidden')", "`decison` is unknown"),
        ("\nprefix_rule('rm -rf')", "not a list"),
        ("\nprefix_rule([])", "not a list"),
        ("\nprefix_rule(['rm' 'x'])", "comma"),
        ("\nprefix_rule(['rm])", "does not end"),
        ("\nprefix_rule([c for c in ['rm']])", "not a string"),
        ("\ndefine_program(program = 'ls')", "not a kind of rule"),
        (&format!("\nprefix_rule({})", "[".repeat(5000)), "nested"),
        (&format!("\nprefix_rule([{}])", "['a', 'b'],".repeat(20)), "10000"),
        (&doubling, "too large"),
    ] {
        let refusal = try_read(PATH, text).unwrap_err().to_string();
        assert!(refusal.starts_with("line 2,") && refusal.contains(said), "{refusal}");
    }
}
