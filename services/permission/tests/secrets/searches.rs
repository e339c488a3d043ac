//! Recursive reads.

use crate::machine::{Machine, careful, careful_with, layer, policy};

#[tokio::test]
async fn a_search_asks_only_if_it_would_open_a_secret() {
    Machine::new()
        .expect(
            &careful(),
            r#"
        ask grep -rn KEY .
        ask grep -R KEY
        ask grep -d recurse KEY config
        ask egrep -rl KEY *
        ask grep -r --exclude=.env KEY .
        ask grep -r --exclude=config --exclude=.env --exclude-dir=build KEY .
        ask grep -r --exclude='*.md' --include='*.rs' KEY .
        ask grep --recurs KEY .
        deny grep --rege=KEY .env
        allow grep -rn KEY src docs
        allow grep -rn KEY . --include=*.rs --include='*.ts'
        allow grep -r --exclude='*.env' --exclude-dir=build KEY .
        allow grep KEY README.md

        allow rg KEY
        allow rg -n --hidden KEY .
        allow rg -uu -t rust KEY
        allow rg -g '*.rs' -g '!docs' KEY
        allow rg --files -uu
        allow cat README.md | rg -uu KEY
        ask rg -uu KEY
        ask rg --no-ignore KEY
        ask rg -g '.e*' KEY
        ask rg -g '*' KEY
        ask rg --iglob '.E*' KEY
        ask rg KEY build
        ask rg -uu KEY < /dev/null
        ask cd config && rg -u KEY

        ask diff -rN src .
        ask diff -N src config
        ask diff --to-file=config src
        ask git diff --no-index src .
        ask git grep --no-index KEY
        allow diff -r src docs
        allow git diff main .
        allow git grep KEY

        allow @grep {"pattern": "KEY"}
        allow @grep {"pattern": "KEY", "glob": "src/**/*.{rs,ts}"}
        ask @grep {"pattern": "KEY", "glob": "*.rs,.e*"}
        ask @grep {"pattern": "KEY", "glob": "config/**"}
        ask @grep {"pattern": "KEY", "no_ignore": true}
    "#,
        )
        .await;
}

#[tokio::test]
async fn ignore_files_count_as_they_do_for_the_program() {
    let machine = Machine::new();
    machine.write(".gitignore", "build/\nconfig/\n");
    machine
        .expect(
            &careful(),
            r#"
        allow rg KEY
        ask rg --hidden KEY
        ask rg -. KEY
        ask @grep {"pattern": "KEY"}
        ask git grep --untracked KEY
    "#,
        )
        .await;
    machine.write(".ignore", "!config/\n");
    machine.expect(&careful(), "ask rg KEY").await;
}

#[tokio::test]
async fn a_link_counts_where_it_is_followed() {
    let machine = Machine::new();
    machine.link("src/notes.rs", "../.env");
    machine.link("docs/keys", "../../.ssh");
    machine
        .expect(
            &careful(),
            "
        allow grep -r KEY src docs && rg KEY
        ask grep -R KEY src
        ask rg -L KEY docs
        ask find src -name '*.rs' -exec cat {} +
    ",
        )
        .await;
}

#[tokio::test]
async fn a_listing_bounds_what_is_printed_from_it() {
    let machine = Machine::new();
    machine
        .expect(
            &careful(),
            r#"
        ask cat $(ls -A)
        ask ls -A | xargs cat
        ask find . -type f -exec cat {} +
        ask find . -name '*.rs' -o -type f -exec cat {} \;
        ask find . ! -name '*.rs' | xargs head
        ask find . -name '*.rs' -exec cat {}/../../.env.bak.md \;
        ask find . -name config | xargs grep -r KEY
        ask find src -name '*.none' | xargs grep -r KEY
        ask find src | sed -n 's/src.*/.env/p' | xargs cat
        ask find src | xargs -d / cat
        ask cat README.md | xargs cat
        ask fd -HI -x cat
        allow find . -name '*.rs' -exec cat {} +
        allow find . \( -name '*.rs' -o -name '*.md' \) -print0 | xargs -0 grep -n KEY
        allow find . -path ./build -prune -o -name '*.rs' -print | sort | head -5 | xargs wc -l
        allow cat $(find src -type f 2>/dev/null)
        allow for f in $(git ls-files '*.rs'); do head -3 "$f"; done
        allow rg -l KEY | xargs grep -n KEY
        allow git ls-files | xargs wc -l
    "#,
        )
        .await;
    machine.write("src/a .env b.rs", "");
    machine.expect(&careful(), "ask find src -name '*.rs' | xargs cat").await;
}

#[tokio::test]
async fn any_rule_against_reading_holds_for_a_search() {
    let machine = Machine::new();
    for surfaces in [
        r#""path": {"docs/*": "deny"}"#,
        r#""path_read": {"./docs/guide.md": "ask"}"#,
        r#""read": {"~/shop/docs/*.md": "deny"}"#,
        r#""path_read": {"*": "deny", ".": "allow"}"#,
    ] {
        let file = format!(r#"{{"permission": {{"*": "allow", {surfaces}}}}}"#);
        let managed = policy(&[r#"{"permission": {"*": "allow"}}"#]).with_managed(&layer(9, &file));
        for policy in [policy(&[&file]), managed] {
            machine.expect(&policy, "ask grep -r KEY .\nask @grep {\"pattern\": \"KEY\"}").await;
        }
    }
    machine.expect(&policy(&[r#"{"permission": {"*": "allow"}}"#]), "allow grep -r KEY .").await;
}

#[tokio::test]
async fn only_a_person_lets_a_search_reach_a_secret() {
    let machine = Machine::new();
    let yolo = policy(&[byleave_policy::CAREFUL, r#"{"yoloMode": true}"#]);
    let checked = machine.check(&yolo, "grep -r KEY config").await;
    assert_eq!(checked.verdict().to_string(), "ask");
    assert!(checked.reason.contains("config/prod.env"), "{}", checked.reason);
    assert_eq!(checked.grant_patterns, []);

    let open = careful_with(r#""bash": "allow", "path_write": "allow", "*": "allow""#);
    machine
        .expect(
            &open,
            r#"
        ask tar cf - .
        ask cp -r config backup
        ask git add -f config
        ask @read_many_files {"paths": ["**/*"]}
        allow git add -A
        allow cp -r src backup
        allow @read_many_files {"paths": ["src", "**/*.md"]}
    "#,
        )
        .await;
}
