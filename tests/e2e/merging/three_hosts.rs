//! Three hosts at once in one npm project, and their changes in a browser.

use byleave_tests::tools;

use super::*;
use crate::browser::{open, photograph, ready as steady, signed_in};

const PACKAGE: &str =
    r#"{"scripts": {"test": "node --test"}, "dependencies": {"two": "file:two-1.0.0.tgz"}}"#;
const TEST: &str = "require('node:assert').equal(require('two'), 2);\n";

/// A project under the starter policy, whose tests need a dependency that only `npm ci` brings.
async fn npm_project() -> Shop {
    let shop = Shop::new("[project.work]\nsetup = 'npm ci --offline --no-audit'", []).await;
    let sandbox = &shop.sandbox;
    sandbox.json(&["policy", "reset"]).await;
    sandbox.link("bin/bwrap", tools::pinned("bwrap"));
    let node = fs::read_link(tools::pinned("node")).unwrap();
    sandbox.link("bin/npm", node.with_file_name("npm"));
    sandbox.write("two/package.json", r#"{"name": "two", "version": "1.0.0"}"#);
    sandbox.write("two/index.js", "module.exports = 2");
    shop.commit(&[("package.json", PACKAGE), ("shop.test.js", TEST)]).await;
    let script =
        "npm pack ../two && npm install --offline --no-audit && git add . && git commit -qm Lock";
    sandbox.command("/bin/sh").args(["-c", script]).run().await.success();
    shop
}

#[tokio::test]
#[ignore = "needs the hosts, bubblewrap and Chromium: run tests/full.sh"]
async fn three_hosts_work_at_once_and_all_are_merged_with_no_git_command_typed() {
    let (shop, hosts) = (npm_project().await, [RealHost::Claude, RealHost::Codex, RealHost::Pi]);
    let [claude, codex, pi] = hosts;
    let target = shop.git(&["branch", "--show-current"]).await;
    let resolve =
        format!("git commit -qam Twelve; git merge -q {target}; echo 13 > price.txt; npm test");
    let scripts = [
        vec![claude.bash("echo 11 > price.txt; npm test"), ready("Raised the price")],
        vec![
            codex.bash("printf 'Kites\\nTails\\n' > stock.txt; npm test"),
            ready("Listed the stock"),
            codex.bash("printf 'Kites\\nSails\\n' > stock.txt"),
            ready("Sails it is"),
        ],
        vec![
            pi.bash("echo 12 > price.txt; npm test"),
            ready("Raised more"),
            pi.bash(&resolve),
            ready("Resolved"),
        ],
    ];
    let mut runs = Vec::new();
    for (host, steps) in hosts.into_iter().zip(scripts) {
        let model = Model::start(steps).await;
        host.set_up(&shop.sandbox, &model);
        runs.push((
            shop.detach(host, &model, &format!("Work for {}", host.profile())).await,
            model,
        ));
    }
    for (id, model) in &runs {
        shop.card(id, "merge").await;
        assert!(model.saw(1, "pass 1"), "{}", shop.byleave(&["log", id]).await.success());
    }
    let [(first, _), (second, commented), (third, conflicting)] = &runs[..] else { panic!() };

    let browser = signed_in(&shop.sandbox).await;
    let card = steady(&browser, &shop.card(second, "merge").await.id).await;
    assert!(browser.shows(&card, "Tails").await.contains("Listed the stock"));
    photograph(&browser, "merge-cards").await;
    browser.emulate(390, 900, "dark").await;
    browser.click(&format!("{card} .whole")).await;
    browser.click("[aria-label='Comment on line 2']").await;
    browser.press("We sell sails").await;
    photograph(&browser, "comment-dark").await;
    assert_eq!(browser.eval("document.documentElement.scrollWidth").await, 390);
    browser.click("#comment button").await;
    browser.shows("#comment output", "Sent").await;
    eventually("the agent to act", async || (commented.requests().len() == 4).then_some(())).await;
    assert!(commented.saw(2, "line 2 of") && commented.saw(2, "We sell sails"));

    let card = shop.card(second, "merge").await;
    open(&browser, "inbox").await;
    let card = steady(&browser, &card.id).await;
    browser.shows(&card, "Sails").await;
    browser.click(&format!("{card} [value=merge]")).await;
    shop.run_with(second, "status", "finished").await;
    shop.byleave(&["merge", first, "--yes"]).await.success();

    shop.admin.answer(&shop.card(third, "merge").await.id, "merge").await.unwrap();
    let conflict = shop.card(third, "merge-conflict").await;
    assert!(conflict.title.contains("price.txt") && shop.read("price.txt") == "11\n");
    shop.admin.answer(&conflict.id, "send").await.unwrap();
    let card = shop.card(third, "merge").await;
    assert!(conflicting.saw(2, "git merge") && conflicting.saw(3, "CONFLICT"));
    assert_eq!(card.change.unwrap().files, 1, "what the others merged is no part of its change");
    shop.admin.answer(&card.id, "merge").await.unwrap();

    for (id, _) in &runs {
        shop.run_with(id, "status", "finished").await;
        shop.byleave(&["clean", id]).await.success();
    }
    assert_eq!(["price.txt", "stock.txt"].map(|it| shop.read(it)), ["13\n", "Kites\nSails\n"]);
    assert_eq!(shop.git(&["status", "--porcelain"]).await, "");
    assert_eq!(shop.git(&["branch", "--format=%(refname:short)"]).await, target);
    assert!(shop.admin.decisions().await.iter().all(|it| it.gate_id.is_empty()), "nothing asked");
}

#[tokio::test]
#[ignore = "needs Claude Code and Chromium: run tests/full.sh"]
async fn a_change_of_a_thousand_files_and_a_binary_one_can_be_read_to_its_end_from_elsewhere() {
    let work = "for n in $(/usr/bin/seq 1000 1999); do echo \"<b>$n\" > f$n; done; \
                printf 'a\\0b' > a.png; /usr/bin/seq 5000 > long.txt";
    let shop = Shop::new("", [HOST.bash(work), ready("Many")]).await;
    let id = shop.detach(HOST, &shop.model, "Make files").await;
    let card = shop.card(&id, "merge").await;

    let elsewhere = Sandbox::new();
    let diff = elsewhere.byleave(&["diff", &id]).envs(shop.admin.env()).run().await.success();
    assert_eq!(diff, shop.byleave(&["diff", &id]).await.success());
    for text in ["it is binary", "+<b>1999", "+5000\n"] {
        assert!(diff.contains(text), "no {text:?} in {diff:.600}");
    }

    let browser = signed_in(&shop.sandbox).await;
    let card = steady(&browser, &card.id).await;
    assert!(browser.shows(&card, "992 more files").await.contains("it is binary"));
    browser.click(&format!("{card} .whole")).await;
    browser.click("#next").await;
    browser.shows(".file", "<b>1039").await;
    photograph(&browser, "change-light").await;
    open(&browser, &format!("runs/{id}/change?skip=1001")).await;
    browser.click(".rest a").await;
    browser.shows(".rest", "Page 1 of 3").await;
    open(&browser, &format!("runs/{id}/change?file=1001&page=2")).await;
    browser.shows(".line:last-child", "5000").await;
    assert_eq!(browser.errors().await, serde_json::json!([]));
}
