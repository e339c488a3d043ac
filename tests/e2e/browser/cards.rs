//! What a card says, also to a phone on a bad link.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Browser, Proxy, Sandbox, Server, block};
use serde_json::json;

use super::{open, photograph, ready, signed_in, working_on};

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn a_card_names_the_work_and_shows_all_that_is_asked() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.set_policy(r#"{"permission": {"bash": {"*": "ask"}}}"#).await;
    let shop = admin.register(&sandbox.repository("shop").await).await;
    let browser = signed_in(&sandbox).await;

    for (prompt, command, sandbox, side) in [
        ("Fix the cart", "make", true, "Runs in the sandbox"),
        ("Fix the search", "git push", true, "Runs OUTSIDE the sandbox"),
        ("Fix the login", "make", false, "Runs OUTSIDE the sandbox, as this session has none"),
    ] {
        let mut agent = working_on(&admin, &shop, prompt).await;
        let safeguards = Some(Safeguards { sandbox, snapshots: true, ..Default::default() });
        let request = agent.request("bash", json!({"command": command}));
        let gate_id = agent.decide(DecideToolCallRequest { safeguards, ..request }).await.gate_id;
        let facts = browser.shows(&format!("#{gate_id} .facts"), prompt).await;
        assert!(facts.contains("shop") && !facts.contains(&shop.id), "{facts}");
        assert_eq!(browser.shows(&format!("#{gate_id} .side"), "").await, side);
        admin.answer(&gate_id, "deny").await.unwrap();
    }
    browser.shows(".card:last-child .outcome", "Denied").await;
    photograph(&browser, "cards-answered").await;
    browser.click("#clear").await;

    let mut agent = working_on(&admin, &shop, "Plan the move").await;
    let plan = "## Steps\n\n1. Drop the **old** table\n\n[hidden]: https://example.com/\n\n";
    let gate = agent.open_gate(&format!("{plan}```await-confirmation\n{{}}\n```")).await;
    let card = ready(&browser, &gate.id).await;
    assert_eq!(browser.shows(&format!("{card} .markdown li strong"), "").await, "old");
    assert!(!browser.shows(&card, "Approve").await.contains("recommended"));
    browser.click(&format!("{card} summary")).await;
    assert!(!browser.shows(&format!("{card} pre"), "[hidden]").await.contains("await-"));
    assert!(admin.inbox().await[0].agent_message.is_empty(), "lists carry no evidence");

    for (body, said) in [
        (json!({"file": "GONE.md"}), "GONE.md is not shown: it is missing"),
        (json!({"file": "main.rs"}), "main.rs is not shown: only a .md"),
        (json!({}), "gave no plan"),
    ] {
        let gate = agent.open_gate(&format!("```await-confirmation\n{body}\n```")).await;
        browser.shows(&format!("#{} .unread", gate.id), said).await;
        let advised = format!("document.querySelector('#{} .primary')", gate.id);
        assert_eq!(browser.eval(&advised).await, json!(null));
    }
    photograph(&browser, "cards-plans").await;

    let options = json!({"options": [{"label": "Keep it"}, {"label": "Drop it"}]});
    let gate = agent.open_gate(&block("await-choices", options)).await;
    let card = ready(&browser, &gate.id).await;
    browser.click(&format!("{card} [value='opt:1']")).await;
    browser.shows(&format!("{card} .state"), "“Drop it” picked by").await;
    assert_eq!(
        browser
            .eval("getComputedStyle(document.querySelector('.card:last-child form')).opacity")
            .await,
        "0"
    );
    let late = admin.answer(&gate.id, "opt:0").await.unwrap_err();
    assert!(late.message().contains("with Drop it by"), "{late}");
    for page in [format!("gates/{}", gate.id), format!("runs/{}", agent.run.id)] {
        open(&browser, &page).await;
        assert!(!browser.shows("main", "Drop it").await.contains("opt:"));
    }
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn a_phone_on_a_bad_link_has_one_effect_and_is_told_what_happened() {
    let sandbox = Sandbox::new();
    let (server, admin) = Server::local(&sandbox).await;
    let (link, browser) = (Proxy::to(&server.url).await, Browser::start(&sandbox).await);
    let mut agent = Agent::topic(&admin).await;
    let first = agent.bash("make one").await.gate_id;
    browser.emulate(390, 844, "light").await;
    browser.block(&["*/inbox/live*"]).await;
    let sign_in = sandbox.json(&["console"]).await;
    browser.visit(&link.instead_of(sign_in["url"].as_str().unwrap())).await;

    // With no stream, the page still offers to allow what someone has denied.
    let card = ready(&browser, &first).await;
    let reason = "This would overwrite the release that went out this morning, so wait for Friday";
    let options = vec!["deny".to_owned()];
    let deny =
        AnswerGateRequest { gate_id: first, options, reason: reason.into(), ..Default::default() };
    admin.issue(Role::Approver, "reviewer").await.gate().answer_gate(deny).await.unwrap();
    browser.click(&format!("{card} [value=allow]")).await;
    let said = browser.shows(&format!("{card} .outcome.deny"), "too late").await;
    assert!(said.contains(&format!("Denied by reviewer: {reason}")), "{said}");
    let is_whole =
        "((it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight)";
    assert_eq!(
        browser.eval(&format!("{is_whole}(document.querySelector('.outcome'))")).await,
        true
    );
    photograph(&browser, "cards-too-late").await;

    // One card's request fails: that is said, the next card still comes, and so in the end does it.
    browser.click("#clear").await;
    let second = agent.bash("make two").await.gate_id;
    browser.block(&[&format!("*/{second}/card*")]).await;
    browser.shows("#unloaded:not([hidden])", "could not be loaded").await;
    assert!(!browser.shows("main", "Inbox").await.contains("Nothing waits"));
    let third = agent.bash("make three").await.gate_id;
    ready(&browser, &third).await;
    browser.block(&[]).await;
    let card = ready(&browser, &second).await;
    browser.shows("#unloaded[hidden]", "").await;

    link.silence();
    browser.click(&format!("{card} [value=allow]")).await;
    browser.shows(&format!("{card} .prompt"), "Sending").await;
    let live = "document.querySelectorAll('[aria-busy] button:enabled').length";
    assert_eq!(browser.eval(live).await, 0);
    link.resume();
    browser.shows(&format!("{card} .outcome"), "Allowed by").await;

    let hide = "Object.defineProperty(document, 'hidden', {value: true}), \
        document.dispatchEvent(new Event('visibilitychange'))";
    browser.eval(hide).await;
    agent.bash("make four").await;
    browser.until("document.title.startsWith('(2) ')").await;

    open(&browser, &format!("runs/{}", agent.run.id)).await;
    browser.fill("#send [name=text]", "Use a branch").await;
    let request_id = "document.querySelector('[name=request_id]').value";
    let sent_as = browser.eval(request_id).await;
    link.silence();
    browser.press("\n\n").await;
    browser.shows("#send[aria-busy] output", "Sending").await;
    link.resume();
    browser.shows("#send output", "Sent.").await;
    // After a lost reply the page keeps the request id, and the person sends it again.
    browser.fill("#send [name=text]", "Use a branch").await;
    browser.eval(&format!("{request_id} = {sent_as}")).await;
    link.close();
    browser.press("\n").await;
    browser.shows("#send .failed", "cannot be reached").await;
    browser.click(".who button").await;
    browser.shows("#notice.failed", "cannot be reached").await;
    link.open(&server.url);
    browser.click("#send button").await;
    browser.shows("#send output", "Sent.").await;
    let events = admin.events(&agent.run.id).await;
    assert_eq!(events.iter().filter(|event| event.kind == "message").count(), 1);
}
