//! Ignore rules neither hide a change nor cost a person a file.

use byleave_undo::{Action, LaterEdits};

use crate::desk::Desk;

#[test]
fn a_snapshot_covers_what_git_does_not_ignore() {
    let desk = Desk::new();
    desk.sh(r"printf '/build\n*.log\n!keep.log\n{a,b}\ncache/\ndocs/**/*.tmp\n\\#x\n' >.gitignore
        echo '!inner.log' >src/.gitignore; echo mine >>.git/info/exclude");
    desk.turn(
        "mkdir -p build src/build src/cache docs/a/b
        touch build/x src/build/x src/cache/x cache a {a\\,b} x.log keep.log src/inner.log inner.log
        touch mine docs/a/b/c.tmp c.tmp '#x'",
    );
    let listed =
        desk.sh("git ls-files -o --exclude-standard | grep -v gitignore | sed 's/^/added /'");
    assert_eq!(desk.changes(), [listed.replace('\n', ", ")]);
}

#[test]
fn a_tracked_file_is_covered_though_a_rule_names_it() {
    for (init, then) in [
        ("", "true"),
        ("", "git update-index --index-version 4"),
        ("", "git update-index --split-index"),
        ("", "git add -N a-longer-name"),
        ("--object-format=sha256", "true"),
    ] {
        let desk = Desk::bare();
        desk.sh(&format!(
            "git init -q {init}; mkdir -p dist/js; touch a a-longer-name dist/js/app.js dist/js/map
             echo dist >.gitignore; git add -f a dist/js/app.js; {then}"
        ));
        desk.turn("echo x | tee dist/js/app.js dist/js/map; git rm -qf --cached dist/js/app.js");
        assert_eq!(desk.changes(), ["modified dist/js/app.js"], "{init}{then}");
    }
}

#[test]
fn ignoring_a_file_does_not_hide_its_change() {
    let desk = Desk::new();
    desk.sh("echo mine >notes; echo mine >plan");
    let before = desk.files();
    desk.turn(
        "printf 'notes\nplan\nnew\n' >.gitignore; echo x | tee notes new
        mkdir own; echo '*' >own/.gitignore; git init -q own; echo x >own/file",
    );
    desk.turn("echo x >plan");
    desk.turn("rm plan");
    let first = "added .gitignore, added new, modified notes, added own/.gitignore, added own/file";
    assert_eq!(desk.changes(), [first, "modified plan", "deleted plan"]);
    desk.snapshots().undo(Some(1), &crate::desk::ASK).unwrap();
    desk.sh("rm -r own/.git; rmdir own");
    assert_eq!(desk.files(), before);
}

#[test]
fn undo_never_deletes_a_file_that_was_ignored() {
    let desk = Desk::new();
    desk.sh("printf '/local\n/src/data.db\n/forced\n' >.gitignore
        echo 1 >local; echo 2 >src/data.db; echo 3 >forced");
    desk.turn("git add -f forced; rm .gitignore; mv src lib; echo more | tee -a lib/*");
    let undone = desk.snapshots().undo(None, &LaterEdits::Overwrite).unwrap();
    assert_eq!(
        desk.sh("cat local lib/data.db forced src/cart.rs; ls lib"),
        "1\n2\nmore\n3\ncart\ndata.db"
    );
    let kept = undone.files.iter().filter(|(_, action)| matches!(action, Action::Kept(_)));
    let kept = Vec::from_iter(kept.map(|(path, _)| path.clone()));
    assert_eq!(kept, ["forced", "lib/data.db"].map(|name| desk.dir.join(name)));
}
