//! Runs, timelines, decisions and grants.

use std::collections::BTreeSet;

use byleave_proto::v1::*;
use byleave_tests::{Agent, Sandbox, Server};
use serde_json::json;

use super::{open, photograph, signed_in, working_on};

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn the_record_is_whole_and_says_who_did_what() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let rules =
        json!({"*": "ask", "cd *": "allow", "echo *": "allow", "git *": "allow", "rm *": "deny"});
    admin.set_policy(&json!({"permission": {"bash": rules}}).to_string()).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    let browser = signed_in(&sandbox).await;

    let mut long = working_on(&admin, &shop, "Count the stock").await;
    for number in 0..232 {
        long.bash(&format!("echo {number}")).await;
    }
    long.end_turn("Counted **all** of it.").await;
    open(&browser, &format!("runs/{}", long.run.id)).await;
    assert_eq!(browser.shows("#timeline .markdown strong", "").await, "all");
    let calls = async || {
        let shown = "[...document.querySelectorAll('.call')].map((call) => call.innerText)";
        serde_json::from_value::<Vec<String>>(browser.eval(shown).await).unwrap()
    };
    let mut shown = calls().await;
    browser.click("#earlier").await;
    browser.shows("#timeline .prompted", "Count the stock").await;
    shown.extend(calls().await);
    assert_eq!((shown.len(), BTreeSet::from_iter(&shown).len()), (232, 232));
    assert_eq!(browser.eval("document.querySelector('#earlier')").await, json!(null));

    let reviewer = admin.issue(Role::Approver, "reviewer").await;
    let member = admin.issue(Role::Member, "member").await;
    let mut agent = working_on(&admin, &shop, "Ship the cart").await;
    let mut other = Agent::topic(&member).await;
    for agent in [&mut agent, &mut other] {
        let remember = Some(Remember { scope: GrantScope::Run.into(), ..Default::default() });
        let (gate_id, options) = (agent.bash("cargo test").await.gate_id, vec!["allow".into()]);
        let answer = AnswerGateRequest { gate_id, options, remember, ..Default::default() };
        reviewer.gate().answer_gate(answer).await.unwrap();
    }
    agent.bash("cargo test --all").await;
    agent.bash(&format!("cd .\n{}echo the last line", "echo more\n".repeat(150))).await;
    let mut request = agent.request("bash", json!({"command": "git -C . push"}));
    request.call.as_mut().unwrap().lineage =
        vec![Subagent { id: "1".into(), name: "scout".into() }];
    agent.decide(request).await;
    let monitor = SetPolicyRequest { monitor: Some(true), ..Default::default() };
    admin.permission().set_policy(monitor).await.unwrap();
    agent.bash("rm notes").await;
    let monitor = SetPolicyRequest { monitor: Some(false), ..Default::default() };
    admin.permission().set_policy(monitor).await.unwrap();
    agent.bash("make ship").await;

    for page in ["decisions".to_owned(), format!("runs/{}", agent.run.id)] {
        open(&browser, &page).await;
        let text = browser.shows("main", "Ship the cart").await;
        for said in
            ["would deny", "ran in monitor mode", "approval from reviewer", "Subagent scout"]
        {
            assert!(text.contains(said), "{said} in {text}");
        }
    }
    photograph(&browser, "record").await;
    browser.click(".call:has(.more)").await;
    browser.shows("#call", "echo more\necho the last line").await;
    open(&browser, "decisions?text=git+push").await;
    assert_eq!(calls().await, ["bash: git -C . push"]);
    open(&browser, "grants").await;
    assert_eq!(browser.shows("tbody tr:first-child [data-label=Owner]", "").await, "member");
    browser.shows("tbody tr:last-child [data-label=Reach]", "Ship the cart").await;

    open(&browser, "runs").await;
    let first = browser.shows("#runs tbody tr", "Ship the cart").await;
    assert!(first.contains("waiting") && first.contains("shop") && !first.contains(&shop.id));
    for filter in ["state=idle&project=".to_owned() + &shop.id, "text=STOCK".to_owned()] {
        open(&browser, &format!("runs?{filter}")).await;
        let listed = browser.shows("#runs tbody", "Count the stock").await;
        assert!(listed.contains("idle") && !listed.contains("Ship"), "{listed}");
    }
    assert_eq!(browser.errors().await, json!([]));

    for (page, said) in [
        ("runs/gone", "There is no run"),
        ("nowhere/at/all", "The console has no page at this address."),
        ("runs/x?through=soon", "This address or form is not one of the console's."),
    ] {
        open(&browser, page).await;
        browser.shows("#failure", said).await;
    }
}
