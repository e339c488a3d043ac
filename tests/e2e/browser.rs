//! The console in headless Chromium.

mod budgets;
mod cards;
mod policies;
mod record;

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Browser, Client, Execute, HostSession, Sandbox, Server, block, permission, tools,
};
use serde_json::json;

pub const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{1b}[2J\u{202e}";
pub const SPELLED_OUT: &str = r"<img src=x onerror=alert(1)>\u{1b}[2J\u{202e}";

pub async fn signed_in(sandbox: &Sandbox) -> Browser {
    let browser = Browser::start(sandbox).await;
    browser.visit(sandbox.json(&["console"]).await["url"].as_str().unwrap()).await;
    browser.shows("h1", "Inbox").await;
    browser
}

/// Opens a page of the console that the browser is at.
pub async fn open(browser: &Browser, page: &str) {
    let origin = browser.eval("location.origin").await;
    browser.visit(&format!("{}/console/{page}", origin.as_str().unwrap())).await;
}

/// A run in `project` that began with `prompt`.
async fn working_on(client: &Client, project: &Project, prompt: &str) -> Agent {
    let (cwd, project) = (project.checkouts[0].path.clone(), project.id.clone());
    let start = StartSessionRequest { project, cwd, prompt: prompt.into(), ..Default::default() };
    Agent::start(client, start).await
}

/// Leaves a picture of the page in `target/screenshots`.
pub async fn photograph(browser: &Browser, name: &str) {
    let pictures = tools::byleave().ancestors().nth(2).unwrap().join("screenshots");
    std::fs::create_dir_all(&pictures).unwrap();
    std::fs::write(pictures.join(format!("{name}.png")), browser.screenshot().await).unwrap();
}

/// The selector of a card, once it takes answers.
pub async fn ready(browser: &Browser, gate_id: &str) -> String {
    browser.shows(&format!("#{gate_id}:not(.arriving)"), "").await;
    format!("#{gate_id}")
}

async fn options(admin: &Client, gate_id: &str) -> Vec<String> {
    admin.get_gate(gate_id).await.unwrap().answer.unwrap_or_default().options
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn an_ask_arrives_is_read_to_its_last_line_and_answered() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let browser = signed_in(&sandbox).await;
    browser.shows(".empty", "Nothing waits").await;

    let content: String = (1..4000).map(|number| format!("line {number}\n")).collect::<String>()
        + "the last "
        + HOSTILE;
    let input = json!({"file_path": sandbox.path(&format!("work/{HOSTILE}")), "content": content, "_permissionPurpose": "<b>trust me</b>"});
    let session = HostSession::new(&sandbox, &sandbox.path("work"));
    let hook = session.fire(session.payload("PreToolUse-Write", json!({"tool_input": input})));
    let card = ready(&browser, &admin.next_gate("ask").await.id).await;
    assert!(
        browser
            .shows(&format!("{card} .claim"), "<b>trust me</b>")
            .await
            .contains("The agent claims")
    );
    browser.shows(&format!("{card} h2"), SPELLED_OUT).await;
    browser.click(&format!("{card} [name=Last]")).await;
    browser.shows(&format!("{card} .added:last-child"), &format!("the last {SPELLED_OUT}")).await;
    assert_eq!(browser.eval("document.querySelectorAll('main img, main b').length").await, 0);

    browser.click(&format!("{card} [value=allow]")).await;
    assert_eq!(permission(&hook.finish().await.json()).0, "allow");
    browser.shows(&format!("{card} .state"), "Allowed by").await;
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn typing_never_answers_and_keys_answer_only_the_chosen_card() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let first = agent.bash("true && make one").await.gate_id;
    let browser = signed_in(&sandbox).await;
    assert_eq!(browser.shows("mark", "").await, "make one");
    let second = agent.bash("make two").await.gate_id;
    let place = format!(
        "document.querySelector('{} [value=allow]').getBoundingClientRect().top",
        ready(&browser, &second).await
    );
    let before = browser.eval(&place).await;

    // In the field, on the card, and on a button that a key has chosen.
    let refusal = "Not on main.\nplease use a branch\na\nr\n";
    browser.press(&format!("\n{refusal}\x1bplease stop\n\x1ba branch\n\x1b")).await;
    browser.press("r\x1b\nnot now, ").await;
    let typed = browser.eval(&format!("document.querySelector('#{first} textarea').value")).await;
    assert_eq!(typed, format!("{refusal}please stop\na branch\nnot now, "));
    assert_eq!(admin.inbox().await.len(), 2);
    browser.fill(&format!("#{first} textarea"), "not now, ").await;
    admin.issue(Role::Approver, "reviewer").await.answer(&first, "deny").await.unwrap();
    browser.shows(&format!("#{first} .state"), "Denied by reviewer").await;
    let third = agent.bash("cargo test --all").await.gate_id;
    ready(&browser, &third).await;
    assert_eq!(browser.eval(&place).await, before, "a card moved");

    // The card was answered under the person's hands, and then their words have nowhere to go.
    browser.press("just wait\nja\n\x1boh, ja\n").await;
    browser.shows("#locked:not([hidden])", "Keys are off").await;
    assert_eq!(admin.inbox().await.len(), 2);
    browser.press("\x1bjall wrong\x1bd").await;
    browser.shows(&format!("#{second} .prompt"), "Enter sends it").await;
    browser.press("\n").await;
    assert!(agent.outcome(&second).await.message.ends_with("all wrong"));
    assert_eq!(options(&admin, &second).await, ["deny"]);
    browser.shows(&format!("#{third}:focus:not(.arriving)"), "").await;
    browser
        .eval(&format!("document.querySelector('#{third} [name^=pattern]').value = 'cargo *'"))
        .await;
    browser.press("r\n").await;
    assert_eq!(agent.wait(&third).await.verdict(), Verdict::Allow);
    assert_eq!(agent.bash("cargo build").await.verdict(), Verdict::Allow);

    let several = [agent.bash("make a").await.gate_id, agent.bash("make b").await.gate_id];
    ready(&browser, &several[1]).await;
    browser.press("jxjxA\n").await;
    for id in several {
        assert_eq!(agent.wait(&id).await.verdict(), Verdict::Allow);
    }
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn a_pattern_is_checked_left_out_or_warned_about() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let gate = Agent::topic(&admin).await.bash("cargo test && go test").await.gate_id;
    let browser = signed_in(&sandbox).await;
    browser.emulate(390, 844, "light").await;
    let card = ready(&browser, &gate).await;
    assert_eq!(browser.eval("document.querySelector('[value=project]')").await, json!(null));
    for (typed, reply) in [("cargo tset *", "does not cover this call"), ("*", "Warning: *")] {
        let fields = "document.querySelectorAll('[name^=pattern]')";
        browser.eval(&format!("[{fields}[0].value, {fields}[1].value] = ['{typed}', '']")).await;
        browser.click(&format!("{card} [value=run]")).await;
        browser.shows(&format!("{card} .state"), reply).await;
    }
    assert_eq!(crate::grants::granted(&admin).await, ["*"]);
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn a_page_catches_up_after_the_server_was_away() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let question = block(
        "await-choices",
        json!({"title": HOSTILE, "options": [{"id": "a", "label": "A"}, {"id": "b", "label": "B"}]}),
    );
    let Gate { id, .. } = Agent::topic(&admin).await.open_gate(&question).await;
    let browser = signed_in(&sandbox).await;
    server.process.kill().await;
    browser.shows("#offline:not([hidden])", "cannot be reached").await;
    server.restart().await;
    sandbox.json(&["answer", &id, "b"]).await;
    browser.shows(".settled .state", "“B” picked by").await;
    browser.shows("h2", SPELLED_OUT).await;
}

/// Also leaves a picture of each screen in `target/screenshots`.
#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn every_screen_of_the_demo_fits_a_desk_and_a_phone_and_its_controls_work() {
    let sandbox = Sandbox::new();
    let mut demo = sandbox.byleave(&["demo", "--console"]).start();
    let link = demo.expect("#link_").await.lines().last().unwrap().to_owned();
    let browser = Browser::start(&sandbox).await;
    let open = async |page: &str| open(&browser, page).await;
    let target = async |selector: &str| {
        let path = format!("document.querySelector({}).pathname", json!(selector));
        browser.eval(&path).await.as_str().unwrap().replace("/console/", "")
    };
    browser.visit(&link).await;
    browser.shows(".countdown", "Autopilot answers in").await;
    let run = target(".card:nth-child(2) .work a").await;
    open("decisions?text=pip").await;
    let decision = target(".call").await;

    let sections = "inbox runs decisions grants policies projects charts sign-in".split(' ');
    let others = [("run", &*run), ("decision", &decision), ("editor", "policies/edit")];
    for (width, height, scheme) in [(1200, 1080, "light"), (390, 1400, "dark")] {
        browser.emulate(width, height, scheme).await;
        for (name, page) in sections.clone().map(|page| (page, page)).chain(others) {
            open(page).await;
            if name == "policies" {
                browser.click("[name=command]").await;
                browser.press("ls && cat .env\n").await;
                browser.shows("#try .verdict", "Environment files hold secrets").await;
            } else if name == "editor" {
                let rules = r#"{"permission": {"bash": {"git psuh": "deny", "*": "allow"}}}"#;
                browser.fill("textarea", rules).await;
                browser.click("#check").await;
                browser.shows("#save", "Save as version 1").await;
            }
            photograph(&browser, &format!("{name}-{scheme}")).await;
            let unlabelled = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].filter((c) => !c.labels.length && !c.ariaLabel).length";
            let off_screen = "[...document.querySelectorAll('.top a')].filter((a) => a.getBoundingClientRect().right > innerWidth).length";
            let all = format!("[document.documentElement.scrollWidth, {unlabelled}, {off_screen}]");
            assert_eq!(browser.eval(&all).await, json!([width, 0, 0]), "{page}");
            let text = browser.shows("body", "").await;
            let may_have_ids = page.starts_with("policies") || page == "projects";
            for internal in ["`", "gate-", "ask-", "billing-", "website-"] {
                assert!(may_have_ids || !text.contains(internal), "{internal} in {page}: {text}");
            }
            browser
                .eval("document.querySelector('[data-unsaved]')?.removeAttribute('data-unsaved')")
                .await;
        }
    }

    open("inbox").await;
    let one_line_ask = browser.eval("document.querySelector('.card').offsetHeight").await;
    assert!(one_line_ask.as_u64().unwrap() < 500, "{one_line_ask}");
    browser.click(".countdown button").await;
    browser.shows(".countdown", "held by").await;
    open("grants").await;
    browser.click("td button").await;
    browser.confirm().await;
    browser.shows("#grants", "No grants").await;
    open(&run).await;
    browser.shows(".markdown table", "11.99").await;
    browser.click("[name=text]").await;
    browser.press("Add a test\n").await;
    browser.shows("#timeline", "Add a test").await;
    browser.click("#summary button").await;
    browser.confirm().await;
    browser.shows("h1", "stopped").await;
    open("decisions?text=PIP").await;
    assert!(!browser.shows("#decisions", "pip install").await.contains("pytest"));
    assert_eq!(browser.errors().await, json!([]));
    browser.click(".who button").await;
    browser.shows("h1", "Sign in").await;
}
