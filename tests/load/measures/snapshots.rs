//! The snapshot that starts a turn, beside `git status` on the same tree.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use byleave_proto::v1::{Place, RunRules};
use byleave_state::{Home, Settings};
use byleave_tests::Sandbox;
use byleave_undo::{Conversation, RunSnapshots};

use crate::{
    Effort,
    drive::{ms, quantile},
    report::{Report, Target::AtMost},
};

pub async fn run(effort: Effort, report: &mut Report) {
    let (disk, files) = (Sandbox::new(), effort.pick(100_000, 200));
    let dir = disk.repository("shop").await;
    let name = |n: usize| format!("shop/part-{}/module-{}/file-{n}.rs", n / 1000, n / 20);
    for n in 0..files {
        disk.write(&name(n), format!("pub const N: usize = {n};\n").repeat(40));
    }
    disk.write("shop/.gitignore", "/target\n*.log\n");
    disk.write("shop/target/shop", "built");
    for args in [&["add", "."][..], &["-c", "gc.auto=0", "commit", "-qm", "Grow"]] {
        let mut git = disk.command(disk.path("bin/git"));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", &dir]);
        assert!(git.args(args).status().await.unwrap().success());
    }
    // git reads a file again until its index is a second newer.
    tokio::time::sleep(Duration::from_millis(effort.pick(1100, 0))).await;

    let home = Home::open(Path::new(&disk.path("state"))).unwrap();
    let (conversation, settings) = (Conversation::new(&home, "load"), Settings::default());
    let machine = Some(disk.remote_machine());
    let rules = RunRules {
        run_id: "run-load".into(),
        place: Some(Place { machine, run_dir: dir.clone(), ..Place::default() }),
        layers: vec![byleave_policy::STARTER.into()],
        ..RunRules::default()
    };
    let later = || Instant::now() + Duration::from_secs(600);
    let begin = || timed(|| conversation.before_call(&rules, later()).unwrap());
    let end = || timed(|| conversation.turn_ended(&settings, later()).unwrap());
    let mut status = disk.command(disk.path("bin/git"));
    let status = status.args(["-C", &dir, "status", "--porcelain"]).as_std_mut();
    let mut status = || timed(|| assert!(status.output().unwrap().stdout.is_empty()));

    report.figure(&format!("first snapshot of {files} files, ms"), begin(), None);
    report.figure("a later call in the same turn, ms", begin(), None);
    end();
    status();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..effort.pick(15, 2) {
        ours.push(begin());
        end();
        theirs.push(status());
    }
    let (ours, theirs) = (quantile(ours, 0.5), quantile(theirs, 0.5));
    report.ratio("snapshot of an unchanged tree, median ms", ours, theirs, AtMost(2.0));

    begin();
    disk.write(&name(7), "changed");
    report.figure("snapshot with one file changed, ms", end(), None);
    let turns = RunSnapshots::find(&home, &rules.run_id).unwrap().turns().unwrap();
    let changed = turns.iter().flat_map(|turn| turn.files().unwrap());
    let changed = Vec::from_iter(changed.map(|file| format!("shop/{}", file.unwrap().path)));
    assert_eq!(changed, [name(7)]);
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    ms(start.elapsed())
}
