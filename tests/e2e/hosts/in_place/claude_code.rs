//! Claude Code's own dialog, for asks, questions and plans.

use super::*;

const HOST: RealHost = RealHost::Claude;

/// Waits until the dialog for `card` is on the screen, and takes keys.
async fn dialog_of(terminal: &Process, card: &Gate) -> String {
    terminal.shows(&format!("byleave show {}", card.id)).await;
    settled(terminal, "esc to cancel").await
}

/// The host ignores a key that comes just as a dialog opens.
async fn settled(terminal: &Process, text: &str) -> String {
    terminal.shows(text).await;
    tokio::time::sleep(std::time::Duration::from_millis(700)).await;
    terminal.screen()
}

async fn answer_to(desk: &Desk, card: &Gate) -> byleave_proto::v1::Answer {
    let answer = async || desk.admin.get_gate(&card.id).await.unwrap().answer;
    eventually(&format!("an answer to {}", card.title), answer).await
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_small_fix_has_no_interruption_and_its_push_takes_one_key() {
    let edit = json!({"file_path": "sum.js", "old_string": "a - b", "new_string": "a + b"});
    let desk = small_fix(HOST, Step::Call("Edit", edit), |command| HOST.bash(command)).await;
    let mut terminal = desk.start(&["--permission-mode", "manual"]);

    // No key is pressed before this, so any prompt of the host's would hold the turn for good.
    let push = desk.card("git push").await;
    let dialog = dialog_of(&terminal, &push).await;
    let words = Vec::from_iter(dialog.split_whitespace().filter(|word| *word != "│")).join(" ");
    assert!(words.contains("OUTSIDE the sandbox"), "{dialog}");
    terminal.press("\r").await;
    terminal.shows("All is done.").await;
    assert_fixed(&desk, ActorKind::HostDialog).await;

    // The dialog cannot remember, and has named the line that does.
    let line = format!("byleave answer {} allow --remember project", push.id);
    assert!(words.contains(&line), "{dialog}");
    desk.sandbox.json(&Vec::from_iter(line.split(' ').skip(1))).await;
    let again = desk.sandbox.json(&["check", "git push -q origin HEAD:refs/heads/fix"]).await;
    assert_eq!(again["decision"], "allow");
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn the_first_answer_closes_the_other_and_the_record_says_what_happened() {
    let sandbox = with_bubblewrap();
    sandbox.write("work/slow", "touch started; until [ -e go ]; do sleep 0.1; done\n");
    let commands = ["sh slow", "touch by-card", "touch refused-by-card", "touch refused"];
    let desk = Desk::new(HOST, sandbox, commands.map(|command| HOST.bash(command))).await;
    desk.admin.set_policy(r#"{"permission": {"bash": "ask"}}"#).await;
    desk.install().await;
    let mut terminal = desk.start(&["--permission-mode", "manual"]);

    // The card closes while the command still runs, so no denial can seem to win.
    let card = desk.card("sh slow").await;
    dialog_of(&terminal, &card).await;
    terminal.press("\r").await;
    assert_eq!(answer_to(&desk, &card).await.options, ["allow"]);
    assert!(desk.admin.answer(&card.id, "deny").await.is_err());
    desk.sandbox.write("work/go", "");

    for (title, answer) in [("touch by-card", "allow"), ("refused-by-card", "deny")] {
        let card = desk.card(title).await;
        dialog_of(&terminal, &card).await;
        desk.admin.answer(&card.id, answer).await.unwrap();
    }

    let card = desk.card("touch refused").await;
    dialog_of(&terminal, &card).await;
    terminal.press("\x1b").await;
    assert_eq!(answer_to(&desk, &card).await.options, ["deny"]);

    let made = ["started", "by-card", "refused-by-card", "refused"];
    assert_eq!(made.map(|it| desk.has(&format!("work/{it}"))), [true, true, false, false]);
    let (allow, deny) = (Verdict::Allow, Verdict::Deny);
    let (here, there) = (ActorKind::HostDialog, ActorKind::Person);
    let expected = [(allow, here), (allow, there), (deny, there), (deny, here)];
    eventually("the record", async || (desk.asks().await == expected).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn without_the_sandbox_a_denial_that_came_too_late_is_not_recorded_as_one() {
    let sandbox = Sandbox::new();
    sandbox.write("work/slow", "touch started; until [ -e go ]; do sleep 0.1; done\n");
    let desk = Desk::new(HOST, sandbox, [HOST.bash("sh slow")]).await;
    desk.install().await;
    let mut terminal = desk.start(&["--permission-mode", "manual"]);

    let card = desk.card("sh slow").await;
    dialog_of(&terminal, &card).await;
    terminal.press("\r").await;
    eventually("the command", async || desk.has("work/started").then_some(())).await;
    let late = desk.sandbox.byleave(&["answer", &card.id, "deny"]).run().await;
    assert!((late.stdout + &late.stderr).contains("it runs all the same"));
    desk.sandbox.write("work/go", "");
    terminal.shows("All is done.").await;
    assert_eq!(desk.asks().await, [(Verdict::Allow, ActorKind::HostDialog)]);
    assert_eq!(desk.admin.get_gate(&card.id).await.unwrap().overtaken.len(), 1);
}

fn ask(text: &str) -> Step {
    let mut input = question(text);
    let asked = input["questions"][0].as_object_mut().unwrap();
    asked.remove("id");
    asked.insert("multiSelect".into(), false.into());
    Step::Call("AskUserQuestion", input)
}

/// Enters plan mode, writes the plan where the host wants it, and presents it twice.
fn planning() -> [Step; 4] {
    let write = json!({"file_path": Model::PLAN_FILE, "content": "# Lengthen the tail"});
    let exit = || Step::Call("ExitPlanMode", json!({}));
    [Step::Call("EnterPlanMode", json!({})), Step::Call("Write", write), exit(), exit()]
}

async fn decline_then_approve_the_plan(desk: &Desk, is_shown: impl AsyncFn()) {
    for answer in ["decline", "approve"] {
        let card = desk.admin.next_gate("host-plan").await;
        assert_eq!(desk.admin.get_gate(&card.id).await.unwrap().document, "# Lengthen the tail");
        is_shown().await;
        desk.admin.answer(&card.id, answer).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn its_questions_and_plans_are_gates_at_a_terminal() {
    let steps = [ask("Which sail?"), ask("Which tail?")].into_iter().chain(planning());
    let desk = Desk::new(HOST, Sandbox::new(), steps).await;
    desk.install().await;
    let mut terminal = desk.start(&["--permission-mode", "manual"]);

    let sail = desk.card("Which sail?").await;
    terminal.shows("enter to select").await;
    desk.admin.answer(&sail.id, &sail.options[1].id).await.unwrap();
    let tail = desk.card("Which tail?").await;
    terminal.shows("Which tail?").await;
    settled(&terminal, "enter to select").await;
    terminal.press("\r").await;
    assert_eq!(answer_to(&desk, &tail).await.options, [&*tail.options[0].id]);

    decline_then_approve_the_plan(&desk, async || drop(terminal.shows("Lengthen the tail").await))
        .await;
    terminal.shows("All is done.").await;
    assert!(desk.model.heard(1).contains("Blue") && desk.model.heard(2).contains("Red"));
    assert!(desk.model.heard(5).contains("declined") && desk.model.heard(6).contains("approved"));
    assert_eq!(desk.asks().await, []);
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn its_questions_and_plans_are_gates_under_run() {
    let desk =
        Desk::new(HOST, Sandbox::new(), [ask("Which sail?")].into_iter().chain(planning())).await;
    let run = HOST.run(&desk.sandbox, &desk.model, &["Go"]).start();
    let sail = desk.card("Which sail?").await;
    desk.admin.answer(&sail.id, &sail.options[1].id).await.unwrap();
    decline_then_approve_the_plan(&desk, async || {}).await;
    run.finish().await.success();
    assert!(desk.model.heard(1).contains("Blue"));
    assert!(desk.model.heard(4).contains("declined") && desk.model.heard(5).contains("approved"));
}
