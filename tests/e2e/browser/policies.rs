//! Changing the rules: the editor, and the charts' suggestions.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Sandbox, Server};
use serde_json::json;

use super::{open, photograph, signed_in, working_on};

fn policy(rules: &str) -> String {
    format!("// Ours\n{{\n  \"permission\": {{\n    \"bash\": {{{rules}}}\n  }}\n}}\n")
}

async fn in_force(admin: &Client, scope: Scope) -> Policy {
    let request = GetPolicyRequest { scope: Some(scope), version: 0 };
    admin.permission().get_policy(request).await.unwrap().into_inner().policy.unwrap()
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn a_policy_is_reviewed_saved_and_taken_back_and_a_suggestion_is_one_click() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    let mut agent = working_on(&admin, &shop, "Tidy up").await;
    admin.set_policy(&policy(r#""*": "ask""#)).await;
    for command in ["make docs", "go vet"] {
        admin.answer(&agent.bash(command).await.gate_id, "allow").await.unwrap();
    }
    let browser = signed_in(&sandbox).await;
    open(&browser, "policies").await;
    let second = policy(r#""*": "ask", "go *": "deny""#);
    admin.set_policy(&second).await;
    browser.shows("#policy", "go *").await;

    browser.click("#edit").await;
    browser.fill("textarea", &policy(r#""*": "maybe""#)).await;
    browser.click("#check").await;
    assert!(browser.shows("#review", "not a valid policy").await.contains("Line 4"));
    assert_eq!(browser.eval("document.querySelector('#save')").await, json!(null));
    let mine = policy(r#""ls": "deny", "*": "ask", "go *": "deny", "make *": "allow""#);
    browser.fill("textarea", &mine).await;
    browser.click("#check").await;
    let review = browser.shows("#review", "Lint has 1 warning").await;
    // What the second version changed is not put down to this edit.
    assert!(review.contains("1 would change") && review.contains("bash: make docs"), "{review}");

    admin.set_policy(&policy(r#""*": "ask", "curl *": "deny""#)).await;
    browser.click("#save").await;
    browser.shows("#review.failed", "Nothing was saved").await;
    assert_eq!(in_force(&admin, Scope::default()).await.version, 3);
    browser.click("#check").await;
    browser.shows("#overtaken", "changed while you edited").await;
    browser.shows("#review .removed", "curl *").await;
    photograph(&browser, "editor-overtaken").await;
    browser.click("#save").await;
    browser.shows("#policy h2", "ersion 4").await;
    assert_eq!(in_force(&admin, Scope::default()).await.text, mine);

    browser.click("#history [href$='version=2']").await;
    browser.shows("#edit", "Go back to this version").await;
    browser.click("#edit").await;
    browser.click("#save").await;
    browser.shows("#policy h2", "ersion 5").await;
    assert_eq!(in_force(&admin, Scope::default()).await.text, second);

    admin.set_policy(&policy(r#""*": "ask", "npm *": "ask""#)).await;
    for (command, option) in [("npm test", "allow"); 3]
        .into_iter()
        .chain([("make ship", "deny"), ("cargo fmt", "allow")])
    {
        admin.answer(&agent.bash(command).await.gate_id, option).await.unwrap();
    }
    agent.bash("make unanswered").await;
    let usage = Some(Usage { input_tokens: 1200, ..Default::default() });
    let topic = Agent::topic(&admin).await.session_id;
    for (session_id, model) in [(agent.session_id.clone(), "claude-opus-4-1"), (topic, "<ours>")] {
        let end = EndTurnRequest { session_id, usage, model: model.into(), ..Default::default() };
        admin.gateway().end_turn(end).await.unwrap();
    }
    open(&browser, "charts").await;
    browser.shows("#by-project", "shop\n1,200 · ~$0.02").await;
    browser.shows("#by-model", "<ours>\n1,200 · no price").await;
    browser.shows("#by-person", "2,400 · ~$0.02+").await;
    browser.shows("#by-account", "2,400").await;
    // No one call under `*` asks as often as `npm test`, and yet that rule asks most.
    let top = browser.shows("#asking-rules tbody tr", "bash rule *").await;
    assert!(top.ends_with("5\t3"), "{top:?}");
    let rules = "[...document.querySelectorAll('.rule')].map((rule) => rule.lastChild.data).sort()";
    assert_eq!(browser.eval(rules).await, json!(["cargo fmt", "go vet", "make docs", "npm test"]));

    let add = async |rule: &str| {
        let cell = format!(
            "[...document.querySelectorAll('.rule')].find((it) => it.innerText.includes('{rule}'))"
        );
        browser.eval(&format!("{cell}.parentNode.querySelector('button').click()")).await;
    };
    admin.answer(&agent.bash("go vet").await.gate_id, "deny").await.unwrap();
    add("go vet").await;
    browser.shows("#notice.failed", "no longer suggested").await;
    for (rule, version) in [("npm test", "version 1"), ("cargo fmt", "version 2")] {
        add(rule).await;
        browser.shows("#notice", version).await;
        browser.until(&format!("!{rules}.includes('{rule}')")).await;
        assert_eq!(agent.bash(rule).await.verdict(), Verdict::Allow);
    }
    let added = in_force(&admin, Scope { project_id: shop.id, ..Scope::default() }).await.text;
    assert_eq!(added.matches("\"bash\"").count(), 1, "{added}");
    assert_eq!(agent.bash("npm publish").await.verdict(), Verdict::Ask);
}
