//! The console in headless Chromium.

use byleave_proto::v1::{Gate, Role, Verdict};
use byleave_tests::{
    Agent, Browser, Client, Execute, HostSession, Sandbox, Server, block, permission, tools,
};
use serde_json::json;

pub const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{1b}[2J\u{202e}";
pub const SPELLED_OUT: &str = r"<img src=x onerror=alert(1)>\u{1b}[2J\u{202e}";

async fn signed_in(sandbox: &Sandbox) -> Browser {
    let browser = Browser::start(sandbox).await;
    browser.visit(sandbox.json(&["console"]).await["url"].as_str().unwrap()).await;
    browser.shows("h1", "Inbox").await;
    browser
}

/// The selector of a card, once it takes answers.
async fn ready(browser: &Browser, gate_id: &str) -> String {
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
    browser.shows(&format!("{card} .state"), "allow, answered by").await;
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn keys_answer_only_the_card_that_the_person_chose() {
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

    browser.press("nnot now, ").await;
    admin.issue(Role::Approver, "reviewer").await.answer(&first, "deny").await.unwrap();
    browser.shows(&format!("#{first} .state"), "deny, answered by reviewer").await;
    let third = agent.bash("cargo test --all").await.gate_id;
    ready(&browser, &third).await;
    assert_eq!(browser.eval(&place).await, before, "a card moved");

    browser.press("just wait\najnall wrong\nd").await;
    assert!(agent.outcome(&second).await.message.ends_with("all wrong"));
    assert_eq!(options(&admin, &second).await, ["deny"]);
    browser.shows(&format!("#{third}:focus:not(.arriving)"), "").await;
    browser
        .eval(&format!("document.querySelector('#{third} [name^=pattern]').value = 'cargo *'"))
        .await;
    browser.press("r").await;
    assert_eq!(agent.wait(&third).await.verdict(), Verdict::Allow);
    assert_eq!(agent.bash("cargo build").await.verdict(), Verdict::Allow);

    let several = [agent.bash("make a").await.gate_id, agent.bash("make b").await.gate_id];
    ready(&browser, &several[1]).await;
    browser.press("jxjxA").await;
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
    for (typed, reply) in [("cargo tset *", "does not cover this call"), ("*", "Warning: `*`")] {
        let fields = "document.querySelectorAll('[name^=pattern]')";
        browser.eval(&format!("[{fields}[0].value, {fields}[1].value] = ['{typed}', '']")).await;
        browser.click(&format!("{card} [value=run]")).await;
        browser.shows(&format!("{card} .state.whole"), reply).await;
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
    browser.shows(".settled .state", "b, answered by").await;
    browser.shows("h2", SPELLED_OUT).await;
}

/// Also leaves a picture of each screen in `target/screenshots`.
#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn every_screen_of_the_demo_fits_a_desk_and_a_phone_and_its_controls_work() {
    let sandbox = Sandbox::new();
    let mut demo = sandbox.byleave(&["demo", "--console"]).start();
    let link = demo.expect("#link_").await.lines().last().unwrap().to_owned();
    let base = link.split_once("/sign-in").unwrap().0;
    let browser = Browser::start(&sandbox).await;
    let open = async |page: &str| browser.visit(&format!("{base}/{page}")).await;
    browser.visit(&link).await;
    browser.shows(".countdown", "Autopilot answers in").await;
    let run = browser.eval("document.querySelectorAll('.facts a')[1].textContent").await;
    let run = format!("runs/{}", run.as_str().unwrap());

    let pictures = tools::byleave().ancestors().nth(2).unwrap().join("screenshots");
    std::fs::create_dir_all(&pictures).unwrap();
    for (width, height, scheme) in [(1200, 1080, "light"), (390, 1400, "dark")] {
        browser.emulate(width, height, scheme).await;
        for page in [
            "inbox",
            "runs",
            &run,
            "decisions",
            "grants",
            "policies",
            "projects",
            "charts",
            "sign-in",
        ] {
            open(page).await;
            if page == "policies" {
                browser.click("[name=command]").await;
                browser.press("ls && cat .env\n").await;
                browser.shows("#try .verdict", "Environment files hold secrets").await;
            }
            let unlabelled = "[...document.querySelectorAll('input:not([type=hidden]), select')].filter((c) => !c.labels.length && !c.ariaLabel).length";
            assert_eq!(
                browser
                    .eval(&format!("[document.documentElement.scrollWidth, {unlabelled}]"))
                    .await,
                json!([width, 0]),
                "{page}"
            );
            let name = if page == run { "run" } else { page };
            std::fs::write(
                pictures.join(format!("{name}-{scheme}.png")),
                browser.screenshot().await,
            )
            .unwrap();
        }
    }

    open("inbox").await;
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
