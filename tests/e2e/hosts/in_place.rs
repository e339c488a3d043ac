//! A person at the terminal of pi, OpenCode, Codex or Gemini CLI is asked once, where they are.

use std::{fs, path::Path};

use byleave_proto::v1::{ActorKind, Gate, Verdict};
use byleave_tests::{
    Client, Execute, Model, Process, RealHost, Sandbox, Server, Step, eventually, tools,
};
use serde_json::{Value, json};

use super::say;

const DIALOG: &str = "byleave: allow this call?";
const DOWN: &str = "\x1b[B";

/// A machine with the starter policy, a host, and a repository in `work`.
struct Desk {
    host: RealHost,
    sandbox: Sandbox,
    admin: Client,
    model: Model,
    _server: Server,
}

impl Desk {
    async fn new(host: RealHost, sandbox: Sandbox, steps: impl IntoIterator<Item = Step>) -> Self {
        let (_server, admin) = Server::local(&sandbox).await;
        let model = Model::start(steps.into_iter().chain([say("All is done.")])).await;
        host.set_up(&sandbox, &model);
        let work = sandbox.repository("work").await;
        for (key, value) in [("user.name", "Agent"), ("user.email", "agent@example.com")] {
            sandbox.git(&work, &["config", key, value]).await;
        }
        sandbox.dir("outside");
        let desk = Self { host, sandbox, admin, model, _server };
        match host {
            // The sandbox leaves /tmp writable, and this whole machine may be there.
            RealHost::Codex => desk.append(
                "home/.codex/config.toml",
                &format!(
                    "[projects.'{work}']\ntrust_level = 'trusted'\n\
                     [notice.model_migrations]\n'gpt-5.5' = 'gpt-6-sol'\n\
                     [sandbox_workspace_write]\nexclude_slash_tmp = true\n"
                ),
            ),
            RealHost::Gemini => desk.append(
                "home/.gemini/trustedFolders.json",
                &json!({work: "TRUST_FOLDER"}).to_string(),
            ),
            _ => {}
        }
        desk
    }

    fn append(&self, file: &str, text: &str) {
        let before = fs::read_to_string(self.sandbox.path(file)).unwrap_or_default();
        self.sandbox.write(file, before + text);
    }

    fn has(&self, file: &str) -> bool {
        Path::new(&self.sandbox.path(file)).exists()
    }

    async fn install(&self) {
        self.sandbox.json(&["install", self.host.profile()]).await;
    }

    /// The host's terminal, with a first prompt.
    fn start(&self, flags: &[&str]) -> Process {
        let prompt: &[&str] = match self.host {
            RealHost::OpenCode => &["--prompt", "Go"],
            RealHost::Gemini => &["--prompt-interactive", "Go"],
            _ => &["Go"],
        };
        let program = self.sandbox.path(&format!("bin/{}", self.host.profile()));
        let mut command = self.sandbox.command(program);
        command.args(["--model", self.host.model()]).args(flags).args(prompt);
        self.host.environ(command, &self.model).start_at_terminal()
    }

    /// Waits for the open gate whose title has `text`.
    async fn card(&self, text: &str) -> Gate {
        let open = async || self.admin.inbox().await.into_iter().find(|it| it.title.contains(text));
        eventually(&format!("a card about {text}"), open).await
    }

    /// The verdict and the decider of each call that opened an ask.
    async fn asks(&self) -> Vec<(Verdict, ActorKind)> {
        let decisions = self.admin.decisions().await.into_iter();
        let asks = decisions.filter(|it| !it.gate_id.is_empty());
        asks.map(|it| (it.verdict(), it.decided_by.unwrap_or_default().kind())).collect()
    }
}

fn with_bubblewrap() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.link("bin/bwrap", tools::pinned("bwrap"));
    sandbox
}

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

fn question(text: &str) -> Value {
    let option = |label: &str| json!({"label": label, "description": "A colour"});
    let options = [option("Red"), option("Blue")];
    json!({"questions": [{"id": "a", "header": "Kite", "question": text, "options": options}]})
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

fn escalated(command: &str) -> Step {
    let input =
        json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed"});
    Step::Call("exec_command", input)
}

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn on_codex_a_small_fix_has_no_interruption_and_its_push_has_one() {
    let (host, sandbox) = (RealHost::Codex, with_bubblewrap());
    sandbox.write("work/sum.js", "module.exports = (a, b) => a - b;\n");
    let test = r#"require("node:assert").equal(require("./sum")(2, 3), 5);"#;
    let fix = "*** Begin Patch\n*** Update File: sum.js\n@@\n-module.exports = (a, b) => a - b;\n\
               +module.exports = (a, b) => a + b;\n*** End Patch";
    let run_tests = format!("{} --test", tools::pinned("node").display());
    let steps = [
        host.read("README.md"),
        host.bash("grep -n exports sum.js"),
        host.write("sum.test.js", test),
        host.bash(&run_tests),
        Step::Call("apply_patch", json!(fix)),
        host.write("CHANGES.md", "The sum adds."),
        host.bash(&run_tests),
        escalated("git add -A && git commit -qm 'Fix the sum'"),
        escalated("git push -q origin HEAD:refs/heads/fix"),
    ];
    let desk = Desk::new(host, sandbox, steps).await;
    let (work, remote) = (desk.sandbox.path("work"), desk.sandbox.dir("outside/shop.git"));
    desk.sandbox.git(&remote, &["init", "-q", "--bare"]).await;
    desk.sandbox.git(&work, &["remote", "add", "origin", &remote]).await;
    desk.install().await;
    let terminal = desk.start(&[]);

    // No key is pressed, so any prompt of the host's would hold the turn for good.
    let push = desk.admin.next_gate("ask").await;
    assert!(push.title.contains("git push"), "{push:?}");
    terminal.shows(&push.id).await;
    desk.admin.answer(&push.id, "allow").await.unwrap();
    terminal.shows("All is done.").await;
    assert!(desk.model.saw(4, "AssertionError") && desk.model.saw(7, "pass 1"));
    assert_eq!(desk.sandbox.git(&remote, &["log", "-1", "--format=%s", "fix"]).await, "Fix the sum");
    assert_eq!(desk.asks().await.len(), 1);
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
    assert!(terminal.shows("All is done.").await.contains("touch by-rule"));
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
    super::own_rules::allow_all(&desk.sandbox).await;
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
