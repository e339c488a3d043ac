//! Snapshots run outside the sandbox, on a tree that the agent controls.

use std::{fs, thread, time::Instant};

use byleave_undo::{Action, Error, LaterEdits, RunSnapshots};

use crate::desk::{Desk, later};

#[test]
fn the_repository_is_neither_touched_nor_needed() {
    let desk = Desk::new();
    desk.sh("echo stashed >>README.md; git stash -q; echo staged >>README.md; git add README.md");
    let state = || desk.sh("find .git -type f | sort | xargs cksum");
    let (git, files) = (state(), desk.files());
    desk.turn("rm README.md; echo new >new");
    desk.undo();
    assert_eq!(state(), git);

    desk.turn("rm -rf .git src README.md");
    desk.undo();
    assert_eq!(desk.files(), files);
}

#[test]
fn nothing_that_the_repository_configures_runs_or_converts() {
    let desk = Desk::new();
    desk.sh(r#"printf 'a\r\n$Id$\nb\n' >mixed.txt; mkfifo pipe src/.gitignore
        echo '* text eol=crlf ident filter=mark diff=mark' >.gitattributes
        printf '#!/bin/sh\ntouch %s/../ran; cat\n' "$PWD" >../mark; chmod +x ../mark
        for key in filter.mark.{clean,smudge} diff.{external,mark.textconv} core.fsmonitor; do
          git config $key "$PWD/../mark"; done
        mkdir -p .git/hooks
        for hook in post-index-change reference-transaction post-checkout; do
          cp ../mark .git/hooks/$hook; done"#);
    let before = desk.files();
    desk.turn("echo other >mixed.txt");
    assert_eq!(desk.changes(), ["modified mixed.txt"]);
    desk.undo();
    assert_eq!(desk.files(), before);
    assert!(!desk.base.join("ran").exists());
}

#[test]
fn no_snapshot_holds_a_denied_file() {
    let mut desk = Desk::new();
    desk.policy = byleave_policy::STARTER.into();
    desk.sh(
        "echo MADE-UP-1 >.env; git add .env; echo MADE-UP-2 >src/.env.local; ln -s .env alias
        mkdir ../outside; echo MADE-UP-3 >../outside/file; ln -s ../outside out; echo PLAIN >plain",
    );
    desk.turn("mkdir new; echo MADE-UP-4 >new/.env; echo x >>README.md");
    desk.undo();
    let saved = desk.all_saved();
    assert!(saved.contains("PLAIN") && !saved.contains("MADE-UP"), "{saved}");
    assert_eq!(desk.sh("cat .env new/.env"), "MADE-UP-1\nMADE-UP-4");

    desk.policy = r#"{"permission": {"*": "allow", "path": {"src/*": "deny"}}}"#.into();
    desk.turn("echo MADE-UP-5 >src/cart.rs; mkdir src/deep; echo MADE-UP-5 >src/deep/file");
    assert!(!desk.all_saved().contains("MADE-UP-5"));
}

#[test]
fn restoring_follows_no_link() {
    let desk = Desk::new();
    desk.sh(
        "mkdir ../outside; echo theirs | tee ../outside/{cart.rs,README.md,hard}; echo 1 >hard",
    );
    let before = desk.files();
    desk.turn(
        "rm -r src README.md; ln -s ../outside src; ln -s ../outside/README.md README.md
        ln -f ../outside/hard hard",
    );
    desk.undo();
    assert_eq!(desk.files(), before);

    desk.turn("rm -r src");
    desk.sh("ln -s ../outside src");
    let undone = desk.snapshots().undo(None, &LaterEdits::Overwrite).unwrap();
    assert!(matches!(undone.files[..], [(_, Action::Failed(_))]), "{undone:?}");
    assert_eq!(desk.sh("cat ../outside/*"), "theirs\ntheirs\ntheirs");
}

#[test]
fn hooks_that_run_at_once_share_one_snapshot() {
    let desk = &Desk::new();
    let before = desk.files();
    thread::scope(|scope| {
        for n in 0..8 {
            scope.spawn(move || desk.call(&format!("echo {n} >>README.md")));
        }
    });
    desk.end();
    assert_eq!(desk.changes(), ["modified README.md"]);
    desk.undo();
    assert_eq!(desk.files(), before);
}

#[test]
fn a_snapshot_that_runs_out_of_time_goes_on_where_it_stopped() {
    let desk = Desk::new();
    desk.sh("touch a b c; sleep 0.1");
    let (before, hurried) =
        (desk.files(), || desk.conversation().before_call(&desk.rules(), Instant::now()));
    for _ in 0..4 {
        assert!(matches!(hurried(), Err(Error::Unfinished)));
        assert!(RunSnapshots::find(&desk.home, &desk.run_id).is_none());
    }
    hurried().unwrap();
    desk.sh("rm -r ./*");
    desk.end();
    desk.undo();
    assert_eq!(desk.files(), before);
}

#[test]
fn a_damaged_store_costs_one_call() {
    let mut desk = Desk::new();
    desk.turn("echo x >x");
    desk.sh("rm -f ../state/snapshots/trees/*/git/objects/pack/*; echo y >y");
    desk.run_id = "run-2".into();
    assert!(matches!(
        desk.conversation().before_call(&desk.rules(), later()),
        Err(Error::Git { .. })
    ));
    desk.turn("rm x");
    desk.undo();
    assert_eq!(fs::read(desk.dir.join("x")).unwrap(), b"x\n");
}
