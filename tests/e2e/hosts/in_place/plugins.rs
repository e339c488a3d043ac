//! The dialog that byleave draws in pi and OpenCode.

use super::*;

const DIALOG: &str = "byleave: allow this call?";
const DOWN: &str = "\x1b[B";

/// Picks the option with this label, where the dialog lists `Allow` first.
async fn pick(terminal: &mut Process, label: &str) {
    let screen = terminal.shows("Deny, and say why").await;
    let options = screen.rsplit_once(DIALOG).unwrap().1.lines();
    let mut options = options.filter(|row| row.contains("Allow") || row.contains("Deny"));
    let steps = options.position(|row| row.contains(label)).unwrap();
    terminal.press(&(DOWN.repeat(steps) + "\r")).await;
}

/// Waits until the dialog shows `text`, and returns the dialog.
async fn dialog_about(terminal: &Process, text: &str) -> String {
    let dialog = async || {
        let dialog = terminal.screen().rsplit_once(DIALOG)?.1.to_owned();
        (dialog.contains(text) && dialog.contains("Deny, and say why")).then_some(dialog)
    };
    eventually(&format!("a dialog about {text}"), dialog).await
}

async fn the_first_answer_closes_the_other(host: RealHost) {
    let sandbox = with_bubblewrap();
    sandbox.write("work/build", format!("touch \"$1\" {}/\"$1\"\n", sandbox.path("outside")));
    let long = format!("sh build long # \x1b[8m{}", "\necho more".repeat(60));
    let commands = [
        "sh build confined",
        "BYLEAVE_OUTSIDE_SANDBOX=1 sh build free",
        &long,
        "sh build refused",
        "touch kept",
        "touch kept",
        "mkdir forbidden",
    ];
    let desk = Desk::new(host, sandbox, commands.map(|command| host.bash(command))).await;
    let rules = json!({"*": "ask", "echo *": "allow", "mkdir *": "allow"});
    desk.admin.set_policy(&json!({"permission": {"bash": rules}}).to_string()).await;
    if host == RealHost::OpenCode {
        let own = json!({"permission": {"bash": {"*": "ask", "mkdir *": "deny"}}}).to_string();
        desk.sandbox.write("work/opencode.json", own);
    }
    desk.install().await;
    let mut terminal = desk.start(&[]);

    let card = desk.card("build confined").await;
    let dialog = dialog_about(&terminal, "│ sh build confined").await;
    assert!(dialog.contains("in the sandbox"), "{dialog}");
    assert!(!desk.has("work/confined"));
    pick(&mut terminal, "Allow").await;

    let free = desk.card("build free").await;
    assert!(desk.admin.answer(&card.id, "deny").await.is_err(), "the card has closed");
    assert!(desk.has("work/confined") && !desk.has("outside/confined"));
    assert!(dialog_about(&terminal, "build free").await.contains("OUTSIDE"));
    desk.admin.answer(&free.id, "allow").await.unwrap();

    let card = desk.card("build long").await;
    let dialog = dialog_about(&terminal, r"build long # \u{1b}[8m").await;
    assert!(dialog.contains("NOT SHOWN") && dialog.contains(&card.id), "{dialog}");
    assert!(desk.has("outside/free"));
    desk.admin.answer(&card.id, "deny").await.unwrap();

    dialog_about(&terminal, "build refused").await;
    pick(&mut terminal, "say why").await;
    terminal.shows("Tell the agent why").await;
    terminal.press("Use make").await;
    terminal.shows("Use make").await;
    terminal.press("\r").await;

    dialog_about(&terminal, "touch kept").await;
    pick(&mut terminal, "remember for this run").await;
    assert!(!terminal.shows("All is done.").await.contains(DIALOG));

    assert!(desk.model.saw(4, "Use make") && desk.has("work/kept"));
    assert!(!desk.has("work/long") && !desk.has("work/refused"));
    assert_eq!(desk.has("work/forbidden"), host == RealHost::Pi, "the host's own deny holds");
    let asks = desk.asks().await;
    let (allow, deny) = (Verdict::Allow, Verdict::Deny);
    let (here, there) = (ActorKind::HostDialog, ActorKind::Person);
    assert_eq!(asks[..4], [(allow, here), (allow, there), (deny, there), (deny, here)]);
    assert!(matches!(asks[4..], [(Verdict::Allow, _)]), "{asks:?}");
}

#[tokio::test]
#[ignore = "needs pi: run tests/full.sh"]
async fn on_pi_the_first_answer_closes_the_other() {
    the_first_answer_closes_the_other(RealHost::Pi).await;
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn on_opencode_the_first_answer_closes_the_other_and_its_own_prompt_does_not_follow() {
    the_first_answer_closes_the_other(RealHost::OpenCode).await;
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn opencodes_auto_approves_nothing_and_its_questions_are_gates() {
    let host = RealHost::OpenCode;
    let ask = |text| Step::Call("question", question(text));
    let steps = [ask("Which sail?"), ask("Which tail?"), host.bash("touch unasked")];
    let under_run = [say("Enough here."), ask("Which line?")];
    let desk = Desk::new(host, Sandbox::new(), steps.into_iter().chain(under_run)).await;
    desk.admin.set_policy(r#"{"permission": {"todo": "allow", "bash": "ask"}}"#).await;
    desk.sandbox.write("work/opencode.json", r#"{"permission": {"bash": "ask"}}"#);
    desk.install().await;
    let mut terminal = desk.start(&["--auto"]);

    let sail = desk.card("Which sail?").await;
    terminal.shows("Type your own answer").await;
    desk.admin.answer(&sail.id, &sail.options[1].id).await.unwrap();
    let tail = desk.card("Which tail?").await;
    let is_up = |screen: &String| screen.contains("Which tail?") && screen.contains("your own");
    eventually("the second question", async || Some(terminal.screen()).filter(is_up)).await;
    terminal.press("\r").await;
    let answer = async || desk.admin.get_gate(&tail.id).await.unwrap().answer;
    assert_eq!(eventually("its answer", answer).await.options, [&*tail.options[0].id]);

    dialog_about(&terminal, "touch unasked").await;
    terminal.press("\x1b").await;
    terminal.shows("Enough here.").await;
    assert!(desk.model.saw(1, r#"Which sail?\"=\"Blue"#) && !desk.has("work/unasked"));
    assert_eq!(desk.asks().await, [(Verdict::Deny, ActorKind::HostDialog)]);
    drop(terminal);

    let run = host.run(&desk.sandbox, &desk.model, &["Go"]).start();
    let line = desk.card("Which line?").await;
    desk.admin.answer(&line.id, &line.options[1].id).await.unwrap();
    run.finish().await.success();
    assert!(desk.model.saw(5, r#"Which line?\"=\"Blue"#));
}
