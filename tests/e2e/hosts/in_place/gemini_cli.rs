//! Gemini CLI has no dialog that a hook can close, and must not ask a second time.

use super::*;

#[tokio::test]
#[ignore = "needs Gemini CLI: run tests/full.sh"]
async fn gemini_asks_about_no_command_again_and_its_questions_can_be_gates() {
    let (host, sandbox) = (RealHost::Gemini, Sandbox::new());
    sandbox.configure("ask_in_host = false");
    let mut which = question("Which sail?");
    which["questions"][0]["type"] = "choice".into();
    let steps = [
        host.bash("touch by-rule"),
        host.bash("mkdir forbidden"),
        host.bash("sed -n 'w approved' README.md"),
        Step::Call("ask_user", which),
    ];
    let desk = Desk::new(host, sandbox, steps).await;
    let rules = json!({"todo": "allow", "bash": {"touch *": "allow", "mkdir *": "allow"}});
    desk.admin.set_policy(&json!({"permission": rules}).to_string()).await;
    for (prefix, decision) in [("mkdir", "deny"), ("sed", "ask_user")] {
        let rule = format!(
            "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{prefix}'\n\
             decision = '{decision}'\npriority = 100\n"
        );
        desk.append("home/.gemini/policies/own.toml", &rule);
    }
    desk.install().await;
    let terminal = desk.start(&[]);

    desk.admin.answer(&desk.card("approved").await.id, "allow").await.unwrap();
    let sail = desk.card("Which sail?").await;
    desk.admin.answer(&sail.id, &sail.options[1].id).await.unwrap();
    terminal.shows("All is done.").await;
    let made = ["by-rule", "forbidden", "approved"].map(|it| desk.has(&format!("work/{it}")));
    assert_eq!(made, [true, false, true]);
    assert!(desk.model.saw(4, r#"\"answer\":[\"Blue\"]"#));
}

#[tokio::test]
#[ignore = "needs Gemini CLI: run tests/full.sh"]
async fn under_run_geminis_plan_is_a_gate_with_its_text() {
    let host = RealHost::Gemini;
    let exit = || Step::Call("exit_plan_mode", json!({"plan_filename": "kite.md"}));
    let plan = host.write("kite.md", "# Lengthen the tail");
    let steps = [Step::Call("enter_plan_mode", json!({})), plan, exit(), exit()];
    let desk = Desk::new(host, Sandbox::new(), steps).await;
    crate::hosts::own_rules::allow_all(&desk.sandbox).await;
    let run = host.run(&desk.sandbox, &desk.model, &["Go"]).start();
    for answer in ["decline", "approve"] {
        let gate = desk.admin.next_gate("host-plan").await;
        assert_eq!(desk.admin.get_gate(&gate.id).await.unwrap().document, "# Lengthen the tail");
        desk.admin.answer(&gate.id, answer).await.unwrap();
    }
    run.finish().await.success();
    let approved = |step| desk.model.saw(step, "The approved implementation plan");
    assert!(!approved(3) && approved(4));
}
