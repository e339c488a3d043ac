//! What a merge and a clean must never do.

use super::*;

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn only_what_was_shown_is_merged_and_no_uncommitted_work_is_overwritten() {
    let work = "echo x > gone; git add gone; git commit -qm Hidden; git rm -q gone; \
                echo 11 > price.txt; echo > .gitignore; git add -f .env";
    let shop = Shop::new(
        "[project.work]\ncopy = ['.env']",
        [HOST.bash(work), ready("Raised it with API_TOKEN=made-up")],
    )
    .await;
    shop.sandbox.write("work/.env", "KEY=made-up");
    let id = shop.detach(HOST, &shop.model, "Raise the price").await;
    let card = shop.card(&id, "merge").await;
    let shown = shop.byleave(&["show", &card.id]).await.success();
    assert!(
        shown.contains("+11") && shown.contains("Raised it") && !shown.contains("made-up"),
        "{shown}"
    );

    let worktree =
        shop.run_with(&id, "activity", "waiting").await["dir"].as_str().unwrap().to_owned();
    fs::write(format!("{worktree}/late.txt"), "unseen").unwrap();
    assert!(
        shop.byleave(&["merge", &id, "--yes"])
            .await
            .failure()
            .contains("not the one that was shown")
    );

    shop.sandbox.write("work/price.txt", "mine\n");
    shop.sandbox.write("work/README.md", "Also mine");
    let before = shop.git(&["rev-parse", "HEAD"]).await;
    shop.admin.answer(&card.id, "merge").await.unwrap();
    let again = shop.card(&id, "merge").await;
    assert!(
        again.title.contains("uncommitted work") && again.title.contains("price.txt"),
        "{again:?}"
    );
    assert_eq!(
        (shop.read("price.txt"), shop.git(&["rev-parse", "HEAD"]).await),
        ("mine\n".into(), before.clone())
    );

    shop.git(&["checkout", "price.txt"]).await;
    shop.admin.answer(&again.id, "merge").await.unwrap();
    shop.run_with(&id, "status", "finished").await;
    assert_eq!(
        ["price.txt", "README.md", "late.txt"].map(|it| shop.read(it)),
        ["11\n", "Also mine", ""]
    );
    assert_eq!(shop.git(&["log", "--format=%s", &format!("{before}..")]).await, "Raise the price");

    assert!(!shop.git(&["log", "-1"]).await.contains("made-up"));

    let refused = shop.byleave(&["clean", &id]).await.failure();
    assert!(refused.contains("late.txt") && refused.contains(".env (added to git"), "{refused}");
    shop.byleave(&["clean", &id, "--yes"]).await.success();
    assert!(!Path::new(&worktree).exists());
    assert_eq!(shop.git(&["branch", "--list", "byleave/*"]).await, "");
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_headless_run_merges_nothing_and_a_merge_that_was_killed_is_finished() {
    let steps = [HOST.bash("echo a > a.txt; echo b > b.slow; echo 11 > price.txt"), ready("Done")];
    let shop = Shop::new("", steps).await;
    shop.commit(&[(".gitattributes", "*.slow filter=slow\n")]).await;
    HOST.run(&shop.sandbox, &shop.model, &["--worktree", "--headless", "Add two"])
        .run()
        .await
        .success();
    assert!(shop.admin.inbox().await.is_empty() && shop.read("a.txt").is_empty());
    assert!(shop.byleave(&["merge", "last"]).await.failure().contains("--yes"));

    // git dies after it has written the first file, as in a power cut.
    shop.git(&["config", "filter.slow.smudge", "kill -9 0"]).await;
    shop.byleave(&["merge", "last", "--yes"]).await.failure();
    assert_eq!(["a.txt", "price.txt"].map(|it| shop.read(it)), ["a\n", "10\n"]);
    shop.git(&["config", "--unset", "filter.slow.smudge"]).await;
    assert!(shop.byleave(&["merge", "last", "--yes"]).await.failure().contains("index.lock"));
    fs::remove_file(format!("{}/.git/index.lock", shop.dir)).unwrap();

    shop.byleave(&["merge", "last", "--yes"]).await.success();
    assert_eq!(["a.txt", "b.slow", "price.txt"].map(|it| shop.read(it)), ["a\n", "b\n", "11\n"]);
    assert_eq!(shop.git(&["status", "--porcelain"]).await, "");
    assert!(shop.byleave(&["diff", "last"]).await.success().contains("+11"));
    assert_eq!(shop.sandbox.json(&["clean"]).await["worktrees"][0]["removed"], true);
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_change_is_sent_back_or_discarded_and_a_conflict_resumes_a_run_that_has_ended() {
    let edit = |price: &str| HOST.bash(&format!("echo {price} > price.txt"));
    let steps = [edit("11"), ready("One"), edit("12"), ready("Two"), ready("Given up")];
    let shop = Shop::new("", steps).await;
    let id = shop.detach(HOST, &shop.model, "Raise the price").await;
    let card = shop.card(&id, "merge").await;
    assert!(shop.admin.answer(&card.id, "changes").await.is_err(), "it needs a reason");
    shop.byleave(&["answer", &card.id, "changes", "--reason", "Higher"]).await.success();
    shop.card(&id, "merge").await;
    assert!(shop.model.heard(2).contains("Higher"));

    shop.byleave(&["stop", &id]).await.success();
    shop.commit(&[("price.txt", "9\n")]).await;
    let merge = shop.sandbox.byleave(&["merge", &id, "--yes", "--send-conflict"]);
    assert!(HOST.environ(merge, &shop.model).run().await.stderr.contains("conflicts with"));
    let card = shop.card(&id, "merge").await;
    assert!(shop.model.heard(4).contains("git merge"));
    shop.admin.answer(&card.id, "discard").await.unwrap();
    shop.run_with(&id, "status", "finished").await;
    shop.byleave(&["clean", &id]).await.success();
    assert_eq!(
        (shop.read("price.txt"), shop.git(&["status", "--porcelain"]).await),
        ("9\n".into(), "".into())
    );
}
