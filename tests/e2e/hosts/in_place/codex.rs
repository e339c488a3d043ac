//! Codex has no dialog that a hook can open, and must not ask a second time.

use super::*;

fn escalated(command: &str) -> Step {
    let input = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed"});
    Step::Call("exec_command", input)
}

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn on_codex_a_small_fix_has_no_interruption_and_its_push_has_one() {
    let fix = "*** Begin Patch\n*** Update File: sum.js\n@@\n-module.exports = (a, b) => a - b;\n\
               +module.exports = (a, b) => a + b;\n*** End Patch";
    let desk = small_fix(RealHost::Codex, Step::Call("apply_patch", json!(fix)), escalated).await;
    let terminal = desk.start(&[]);

    // No key is pressed, so any prompt of the host's would hold the turn for good.
    let push = desk.admin.next_gate("ask").await;
    assert!(push.title.contains("git push"), "{push:?}");
    terminal.shows(&push.id).await;
    desk.admin.answer(&push.id, "allow").await.unwrap();
    terminal.shows("All is done.").await;
    assert_fixed(&desk, ActorKind::Person).await;
}

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn codex_does_not_ask_again_about_what_a_person_has_allowed() {
    let (host, sandbox) = (RealHost::Codex, Sandbox::new());
    let outside = sandbox.path("outside");
    let scene = |name: &str| {
        let patch = host.write(&format!("{outside}/{name}.txt"), "made");
        [escalated(&format!("mkdir {outside}/{name}")), patch]
    };
    let by_rule = escalated(&format!("touch {outside}/by-rule"));
    let steps = [&scene("run")[..], &[say("Enough here.")], &scene("own"), &[by_rule]].concat();
    let desk = Desk::new(host, sandbox, steps).await;
    let policy = json!({"permission": {
        "bash": {"touch *": "allow"}, "external_directory": {"*": "ask", "*/by-rule": "allow"}
    }});
    desk.admin.set_policy(&policy.to_string()).await;
    desk.install().await;
    let allow_both = async |name: &str| {
        for title in ["mkdir", ".txt"] {
            desk.admin.answer(&desk.card(title).await.id, "allow").await.unwrap();
        }
        let made = async || desk.has(&format!("outside/{name}.txt")).then_some(());
        eventually("the patch", made).await;
        assert!(desk.has(&format!("outside/{name}")));
    };
    let run = host.run(&desk.sandbox, &desk.model, &["Go"]).start();
    allow_both("run").await;
    run.finish().await.success();

    let terminal = desk.start(&[]);
    allow_both("own").await;
    // A rule's allow does not let a command out of the host's sandbox.
    assert!(terminal.shows("Would you like to run").await.contains("by-rule"));
    assert!(!desk.has("outside/by-rule"));
    assert_eq!(desk.asks().await, [(Verdict::Allow, ActorKind::Person); 4]);
}
