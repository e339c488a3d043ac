//! What counts as a turn's change, and how far an undo goes.

use std::{fs, thread::sleep, time::Duration};

use byleave_domain::time;
use byleave_undo::{Error, LaterEdits, RunSnapshots, prune};

use crate::desk::{ASK, Desk, later};

#[test]
fn edits_between_turns_are_the_persons() {
    let desk = Desk::new();
    desk.turn("echo one >one");
    desk.sh("echo mine >mine; echo mine >>README.md");
    desk.turn("cat README.md");
    desk.turn("echo two >>README.md; git commit -qam Two");
    desk.sh("echo mine >>one");
    assert_eq!(desk.changes(), ["added one", "modified README.md"]);

    let undone = desk.undo();
    assert_eq!((undone.turns, undone.committed), (vec![2], true));
    assert_eq!(
        desk.sh("cat README.md mine one; git log -1 --format=%s"),
        "Kites\nmine\nmine\none\nmine\nTwo"
    );
    let undone = || Vec::from_iter(desk.turns().iter().map(|turn| turn.is_undone));
    assert_eq!(undone(), [false, true]);
    assert!(desk.undo().turns.is_empty());
    assert_eq!(undone(), [false, false]);
}

#[test]
fn an_undo_goes_further_back_and_is_undone_as_one() {
    let desk = Desk::new();
    let start = desk.files();
    desk.turn("echo one | tee -a README.md one");
    let first = desk.files();
    desk.turn("echo two >>README.md; rm one");
    desk.turn("rm -r src");
    assert_eq!(desk.snapshots().undo(Some(2), &ASK).unwrap().turns, [2, 3]);
    assert_eq!(desk.files(), first);
    desk.snapshots().undo(Some(1), &ASK).unwrap();
    assert_eq!(desk.files(), start);
    desk.undo();
    assert_eq!(desk.files(), first);
    assert_eq!(Vec::from_iter(desk.turns().iter().map(|turn| turn.is_undone)), [false, true, true]);
    assert!(matches!(desk.snapshots().undo(Some(4), &ASK), Err(Error::NoSuchTurn(4))));
}

#[test]
fn a_later_edit_is_overwritten_only_when_approved_and_is_not_lost() {
    let desk = Desk::new();
    desk.turn("echo agent | tee README.md new other; rm src/cart.rs");
    desk.sh("echo mine | tee README.md new src/cart.rs");
    let edited = desk.files();
    assert_eq!(desk.later_edits(None), ["README.md", "new", "src/cart.rs"]);
    let some = LaterEdits::OverwriteOnly(vec![desk.dir.join("new")]);
    assert!(matches!(desk.snapshots().undo(None, &some), Err(Error::LaterEdits(_))));

    for (later_edits, left) in
        [(LaterEdits::Keep, "mine\nmine"), (LaterEdits::Overwrite, "Kites\ncart")]
    {
        desk.snapshots().undo(Some(1), &later_edits).unwrap();
        assert_eq!(desk.sh("test ! -e other; cat README.md src/cart.rs"), left);
        desk.undo();
        assert_eq!(desk.files(), edited);
    }
}

#[test]
fn an_edit_between_two_turns_is_a_later_edit_too() {
    let desk = Desk::new();
    desk.turn("echo one >>README.md");
    desk.sh("echo mine >>README.md");
    desk.turn("echo two >>README.md");
    assert_eq!(desk.later_edits(Some(1)), ["README.md"]);
}

#[test]
fn a_turn_that_never_ends_can_be_shown_and_undone() {
    let desk = Desk::new();
    let before = desk.files();
    desk.call("echo one >one");
    assert_eq!(desk.changes(), ["added one"]);
    desk.call("rm README.md");
    assert!(!desk.turns()[0].reported_end);
    desk.undo();
    assert_eq!(desk.files(), before);

    // The agent was still at work, and then is interrupted.
    desk.call("echo two >two");
    sleep(Duration::from_millis(3100));
    desk.sh("echo mine >>README.md");
    desk.conversation().turn_began(later()).unwrap();
    assert_eq!(desk.changes()[1], "modified README.md, added two");
    assert_eq!(desk.later_edits(None), ["README.md"]);
}

#[test]
fn a_run_that_moves_has_turns_in_both_directories() {
    let mut desk = Desk::new();
    let shop = std::mem::replace(&mut desk.dir, desk.base.join("scratch"));
    fs::create_dir(&desk.dir).unwrap();
    desk.call("echo plan >plan");
    desk.dir = shop;
    desk.call("echo work >work");
    desk.end();
    assert_eq!(desk.changes(), ["added plan", "added work"]);
    desk.snapshots().undo(Some(1), &ASK).unwrap();
    desk.sh("test ! -e work; test ! -e ../scratch/plan");
    desk.undo();
    assert_eq!(desk.sh("cat work ../scratch/plan"), "work\nplan");
}

#[test]
fn pruning_deletes_old_runs_and_their_content() {
    let mut desk = Desk::new();
    desk.turn("echo OLD-CONTENT >file");
    sleep(Duration::from_millis(20));
    let between = time::now();
    desk.sh("sleep 0.02; echo mine >file");
    desk.run_id = "run-2".into();
    desk.turn("rm file");
    assert_eq!(prune(&desk.home, between).unwrap(), 1);
    assert!(RunSnapshots::find(&desk.home, "run-1").is_none());
    assert!(!desk.all_saved().contains("OLD-CONTENT"));
    desk.undo();
    assert_eq!(desk.sh("cat file"), "mine");

    // A turn whose snapshot was pruned takes another.
    desk.call("true");
    assert_eq!(prune(&desk.home, time::now() + time::SECOND).unwrap(), 1);
    assert_eq!(desk.sh("find ../state/snapshots -mindepth 2"), "");
    desk.call("rm file");
    assert_eq!(desk.changes(), ["deleted file"]);
}

#[test]
fn old_runs_are_pruned_when_any_turn_ends() {
    let mut desk = Desk::new();
    desk.turn("echo OLD-CONTENT >file");
    desk.sh("rm file; find ../state/snapshots -type f -exec touch -t 202001010000 {} +");
    desk.run_id = "run-2".into();
    desk.turn("rm README.md");
    assert!(RunSnapshots::find(&desk.home, "run-1").is_none());
    // This waits for the git that was left to pack the store.
    desk.undo();
    assert!(!desk.all_saved().contains("OLD-CONTENT"));
}
