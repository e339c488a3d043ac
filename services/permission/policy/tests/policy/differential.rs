//! Seeded scripts, run by real bash with only recording stand-ins on `PATH`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use byleave_policy::{Action, Part};
use rand::prelude::*;

use crate::world::{World, compile};

/// None loops, since noise could take away what ends it.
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
    "f() { X; }; f",
    "case a in b) X;; *) X;; esac",
    ": <(X); wait",
    ": <<E <<F\n$(X)\nE\n$(X)\nF\nX",
    ": <<'E' && : <<F | X\nX\nE\n`X`\nF\nX",
    "sh -c 'X'",
    "sh -ec \"X\"",
    "eval 'X'",
    "trap 'X' 0",
];
const NOISE: &[&str] = &[
    "'", "\"", "`", "\\", "#", "$", "(", ")", "{", "}", "\n", " ", ";", "\r", "\\\n", "$(", "<<E",
];

const PREFIXES: &[&str] = &["", "", "", "A=1 ", "command ", "env A=1 ", "env -u A nice -n 1 "];
/// Each command of a script has a name of its own, so evaluating one cannot hide missing another.
const NAMES: usize = 64;

/// Records its name on descriptor 9. A wrapper then does its job, so that what it wraps runs.
const STAND_IN: &str = r#"#!/bin/sh
name=${0##*/}
printf '%s\0' "$name" >&9
case $name in
  sh) exec /bin/bash --norc "$@" ;;
  env | nice) exec "/usr/bin/$name" "$@" ;;
esac
"#;

/// Allows everything, and names the wrappers so that they are parts of the verdict too.
const POLICY: &str = r#"{"permission": {"*": "allow",
    "bash": {"sh *": "allow", "env *": "allow", "nice *": "allow"}}}"#;

fn script(random: &mut StdRng, depth: u32, count: &mut usize) -> String {
    if depth == 0 {
        *count += 1;
        let name = ["mN", "mN", "'mN' a", "m\\N", "m\"N\""].choose(random).unwrap();
        return PREFIXES.choose(random).unwrap().to_string()
            + &name.replace('N', &count.to_string());
    }
    let mut pieces = FORMS.choose(random).unwrap().split('X');
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| {
        let depth = random.random_range(0..depth);
        text + &script(random, depth, count) + piece
    })
}

fn install_stand_ins(world: &World) -> String {
    let bin = format!("{}/bin", world.root);
    let stand_in = format!("{}/stand-in", world.root);
    fs::create_dir(&bin).unwrap();
    fs::write(&stand_in, STAND_IN).unwrap();
    fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o755)).unwrap();
    let numbered = (1..=NAMES).map(|number| format!("m{number}"));
    for name in numbered.chain(["sh", "env", "nice"].map(String::from)) {
        symlink(&stand_in, format!("{bin}/{name}")).unwrap();
    }
    bin
}

#[test]
fn every_command_that_bash_runs_was_evaluated_or_the_call_asked() {
    let (world, mut random) = (World::new(), StdRng::seed_from_u64(2));
    let (policy, bin) = (compile(&[POLICY]), install_stand_ins(&world));
    let (mut compared, mut missed) = (0, Vec::new());
    for _ in 0..1_000 {
        let mut text = script(&mut random, 3, &mut 0);
        for _ in 0..random.random_range(0..3) {
            let noise = NOISE.choose(&mut random).unwrap();
            text.insert_str(random.random_range(0..=text.len()), noise);
        }
        let verdict = world.bash(&policy, &text);
        if verdict.action != Action::Allow {
            continue;
        }
        let output = Command::new("/bin/bash")
            .args(["--norc", "-c", "exec 9>&1 >/dev/null; eval \"$0\"", &text])
            .env_clear()
            .env("PATH", &bin)
            .env("FUNCNEST", "4")
            .current_dir(&world.project)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        for name in String::from_utf8(output.stdout).unwrap().split_terminator('\0') {
            compared += 1;
            let covers_it =
                |part: &Part| part.surface == "bash" && part.value.split(' ').next() == Some(name);
            if !verdict.parts.iter().any(covers_it) {
                missed.push(format!("{name} in {text:?}"));
            }
        }
    }
    // An engine that asked about everything would otherwise pass.
    assert!(compared > 500, "bash ran only {compared} commands of allowed scripts");
    missed.sort_by_key(String::len);
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
