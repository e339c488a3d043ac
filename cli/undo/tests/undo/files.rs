//! Every kind of file and work tree comes back exactly.

use std::fs;

use byleave_state::Settings;
use byleave_undo::{Action, Error};

use crate::desk::{Desk, later};

/// Runs a turn, and checks that it can be undone and brought back.
fn there_and_back(desk: &Desk, script: &str) {
    let before = desk.files();
    desk.turn(script);
    let after = desk.files();
    assert_ne!(before, after);
    desk.undo();
    assert_eq!(desk.files(), before);
    desk.undo();
    assert_eq!(desk.files(), after);
}

#[test]
fn modes_links_and_odd_names_come_back() {
    let desk = Desk::new();
    desk.sh(r#"echo mine >notes; chmod 600 notes; echo run >go.sh; chmod 750 go.sh; : >empty
        ln -s README.md link; ln -s /nowhere broken; printf '\0\1\377' >binary; mkdir uploads
        for name in $'two\nlines' '"quoted"' 'back\slash' -rf ' space ' 日本 'git~1' ':(top)*'; do
          echo odd >"./$name"; done"#);
    if cfg!(target_os = "linux") {
        desk.sh(r"echo latin >$'caf\xe9'");
    }
    there_and_back(
        &desk,
        "find . -maxdepth 1 -type f ! -name go.sh -delete; chmod 644 go.sh; ln -sfn src link
         rm broken; echo now-a-file >broken; mkdir -p new/deep; echo new >new/deep/file",
    );
    desk.turn("echo x >uploads/x");
    desk.undo();
    assert!(desk.dir.join("uploads").is_dir());
}

#[test]
fn a_file_and_a_directory_can_swap_places() {
    let script = "rm -r src README.md; echo file >src; mkdir README.md; echo in >README.md/in";
    there_and_back(&Desk::new(), script);
}

#[test]
fn a_write_that_keeps_the_size_and_the_time_is_seen() {
    let desk = Desk::new();
    desk.sh("sleep 0.1");
    there_and_back(
        &desk,
        "cp -p README.md ../old; echo Kytes >README.md; touch -r ../old README.md",
    );
}

#[test]
fn nested_repositories_and_submodules_are_covered() {
    let desk = Desk::new();
    desk.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib
        git init -q nested; echo draft >nested/draft.log; printf '*.log\nlib\n' >.gitignore");
    there_and_back(
        &desk,
        "echo changed >lib/src/cart.rs; rm nested/draft.log; echo new >nested/new",
    );
    assert_eq!(
        desk.changes(),
        ["modified lib/src/cart.rs, deleted nested/draft.log, added nested/new"]
    );
}

#[test]
fn a_linked_worktree_an_unborn_repository_and_a_scratch_directory_work() {
    let mut linked = Desk::new();
    linked.sh("git worktree add -q ../linked; echo local >>.git/info/exclude");
    linked.dir = linked.base.join("linked");
    there_and_back(&linked, "rm -r src; echo new >new");
    linked.turn("echo x >local; git commit -qam Less");
    assert_eq!(linked.changes()[1], "");
    assert!(linked.turns()[1].committed);

    let unborn = Desk::bare();
    unborn.sh("git init -q; echo first >first");
    there_and_back(&unborn, "rm first");
    there_and_back(&Desk::bare(), "mkdir plan; echo first >plan/first");
}

#[test]
fn a_project_within_a_repository_has_the_rules_above_it() {
    let mut desk = Desk::new();
    desk.sh("printf '*.o\n' >.gitignore");
    desk.dir = desk.dir.join("src");
    desk.turn("echo x >cart.o; echo y >>cart.rs");
    assert_eq!(desk.changes(), ["modified cart.rs"]);

    // Rules that ignore the whole directory would leave nothing to undo.
    desk.sh("echo '*' >../.gitignore");
    there_and_back(&desk, "echo new >new");
}

#[test]
fn snapshots_are_possible_in_a_work_tree_or_a_scratch_directory() {
    let (desk, settings) = (Desk::new(), Settings::default());
    let scratch = settings.work_dir(&desk.home).join("run-1");
    fs::create_dir_all(&scratch).unwrap();
    let possible = |dir| desk.conversation().can_snapshot(&settings, dir);
    let dirs = [desk.dir.join("src"), scratch, desk.base.clone(), desk.base.join("gone")];
    assert_eq!(dirs.each_ref().map(|dir| possible(dir)), [true, true, false, false]);
}

#[test]
fn a_huge_file_is_named_and_left() {
    let desk = Desk::new();
    let grow = |name, size| fs::File::create(desk.dir.join(name)).unwrap().set_len(size).unwrap();
    grow("old.bin", 101 << 20);
    desk.call("rm old.bin; echo more >>README.md");
    grow("new.bin", 101 << 20);
    desk.end();
    assert_eq!(desk.changes(), ["modified README.md, added new.bin, deleted old.bin"]);
    let why = || "it is too large for a snapshot".to_owned();
    let actions = Vec::from_iter(desk.undo().files.into_iter().map(|(_, action)| action));
    assert_eq!(actions, [Action::Restored, Action::Kept(why()), Action::Failed(why())]);
    assert!(!desk.turns()[0].is_undone);
}

#[test]
fn a_tree_over_the_limit_fails_once_and_then_asks() {
    let desk = Desk::new();
    for n in 0..42 {
        fs::File::create(desk.dir.join(n.to_string())).unwrap().set_len(100 << 20).unwrap();
    }
    let refused = desk.conversation().before_call(&desk.rules(), later());
    assert!(matches!(refused, Err(Error::TooLarge("4 GiB"))), "{refused:?}");
    assert!(!desk.conversation().can_snapshot(&Settings::default(), &desk.dir));
}

#[test]
fn a_patch_is_one_that_git_applies() {
    let desk = Desk::new();
    desk.turn(
        r"printf 'Kites\r\nand string' >README.md; rm src/cart.rs; echo x >go; chmod 755 go
        echo y >$'a\nb'; echo '* -diff' >.gitattributes",
    );
    let (after, turns) = (desk.files(), desk.turns());
    let files = Vec::from_iter(turns[0].files().unwrap().map(Result::unwrap));
    assert_eq!((files[1].path.as_str(), files[1].added, files[1].removed), ("README.md", 2, 1));
    fs::write(desk.base.join("patch"), String::from_iter(files.iter().map(|it| &*it.patch)))
        .unwrap();
    desk.undo();
    desk.sh("git apply ../patch; mkdir -p src");
    assert_eq!(desk.files(), after);
}
