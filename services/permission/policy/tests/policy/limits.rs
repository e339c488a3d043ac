//! Input at and past the limits, on a test thread's 2 MiB stack.

use byleave_policy::*;
use serde_json::json;

use crate::world::{ALLOW_ALL, World, compile, decide};

#[test]
fn oversized_input_is_refused_with_the_limits_name_and_value() {
    let input = json!({"command": "x".repeat(MAX_COMMAND_BYTES + 1)});
    let error = compile(&[])
        .analyse(CallRef { tool: "bash", input: &input }, World::new().place())
        .unwrap_err();
    assert_eq!(error.to_string(), "over the limit on shell command bytes, which is 1048576");

    let file = |count| {
        let rules: Vec<_> = (0..count).map(|rule| format!(r#""tool{rule} *": "deny""#)).collect();
        format!(r#"{{"permission": {{"bash": {{{}}}}}}}"#, rules.join(","))
    };
    assert!(
        PolicyFile::parse(file(MAX_RULES + 1).as_bytes()).unwrap_err().message.contains("10000")
    );
    World::new().expect(&compile(&[&file(MAX_RULES)]), "deny tool9999 x\nask tool10000");
    assert!(PolicyFile::parse("{\"a\":".repeat(10_000).as_bytes()).is_err());
    let deep = format!(
        "{{\"commandEffects\":{}{{}}{}}}",
        "{\"x\":{\"subcommands\":".repeat(125),
        "}}".repeat(125)
    );
    assert_eq!(PolicyFile::parse(deep.as_bytes()).map(|file| file.rule_count()), Ok(0));
}

#[test]
fn deep_nesting_is_refused() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    for (open, close) in [
        ("echo $(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo ${a:-", "}"),
        ("env ", ""),
        ("if a; then ", "; fi"),
        ("find -exec ", ""),
    ] {
        let nested =
            |depth| json!({"command": format!("{}x{}", open.repeat(depth), close.repeat(depth))});
        let verdict = decide(&policy, CallRef { tool: "bash", input: &nested(10) }, world.place());
        assert_eq!(verdict.action, Action::Allow, "{open}: {}", verdict.reason);
        for depth in [MAX_NESTING + 2, 1_000] {
            let result =
                policy.analyse(CallRef { tool: "bash", input: &nested(depth) }, world.place());
            assert!(result.unwrap_err().name.contains("shell nesting"), "{open} {depth}");
        }
    }
}

#[test]
fn a_refusal_names_the_limit_on_nesting_that_was_passed() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    let refusal = |open: &str, close: &str, depth| {
        let input = json!({"command": format!("{}x{}", open.repeat(depth), close.repeat(depth))});
        policy.analyse(CallRef { tool: "bash", input: &input }, world.place()).err()
    };
    assert_eq!(refusal("env ", "", MAX_NESTING), None);
    assert_eq!(refusal("env ", "", MAX_NESTING + 1).unwrap().limit, MAX_NESTING);
    let first = (1..=MAX_NESTING).find_map(|depth| refusal("echo $(", ")", depth)).unwrap();
    assert!(first.name.contains("stack"), "{first}");
}

#[test]
fn twenty_thousand_commands_are_followed_and_no_more() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    for command in ["true\n", "echo a;"] {
        let verdict = world.bash(&policy, &command.repeat(20_000));
        assert_eq!(verdict.action, Action::Allow, "{}", verdict.reason);
        let verdict = world.bash(&policy, &command.repeat(20_001));
        assert!(verdict.action == Action::Ask && verdict.reason.contains("too involved"));
    }
}

#[test]
fn brackets_in_quoted_text_are_not_nesting() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    let text = "sad :( {[ ".repeat(2_000);
    for form in ["echo 'X'", "echo \"X\"", "cat > a <<'E'\nit's X\nE\nls", "cat <<E\nX\nE"] {
        let verdict = world.bash(&policy, &form.replace('X', &text));
        assert_eq!(verdict.action, Action::Allow, "{form}");
    }
    for command in ["(".repeat(2_000), format!("# '\n{}", "{ (".repeat(100_000))] {
        let input = json!({ "command": command });
        assert!(policy.analyse(CallRef { tool: "bash", input: &input }, world.place()).is_err());
    }
}

#[test]
fn work_that_would_explode_asks() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    let calls: String = (1..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n - 1)).collect();
    let doubling: String = (1..60).map(|n| format!("a{n}=$a{0}$a{0}; ", n - 1)).collect();
    for command in [
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a0=x; {doubling}"),
        format!("{calls} f39"),
        format!("{}a", "a && ".repeat(10_000)),
        format!("cat {}", "a ".repeat(30_000)),
    ] {
        assert_eq!(world.bash(&policy, &command).action, Action::Ask, "{:.40}", command);
    }
    world.expect(&policy, &format!("allow {}a", "a && ".repeat(900)));
    let heredoc = format!("cat > x <<'E'\n{}E", "some text\n".repeat(100_000));
    assert_eq!(world.bash(&policy, &heredoc).action, Action::Allow);
}

#[test]
fn a_command_with_too_many_words_to_parse_asks() {
    let (world, policy) = (World::new(), compile(&[ALLOW_ALL]));
    for (words, action) in [(" a", Action::Ask), ("$a", Action::Ask), ("aa", Action::Allow)] {
        let verdict = world.bash(&policy, &format!("true {}", words.repeat(160_000)));
        assert_eq!(verdict.action, action, "{words}");
    }
}
