//! What a hook does around an allowed call, for the demo's scripted agent.

use std::{
    env,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use byleave_output::{say, text};
use byleave_proto::v1::{Enforcement, Safeguards};
use byleave_sandbox::{Bubblewrap, Ticket};
use byleave_state::{Home, Settings};
use byleave_undo::Conversation;
use tokio::process::Command;

/// The sandbox and the snapshots, as far as this machine has them.
pub struct Protection {
    home: Home,
    bubblewrap: Option<Bubblewrap>,
    conversation: Conversation,
}

impl Protection {
    /// Says why, if there is no sandbox.
    pub fn new(home: &Home) -> Self {
        let bubblewrap = byleave_sandbox::probe(home, &Settings::default())
            .inspect_err(|why| say(&format!("Here commands ask, since {why}.\n")))
            .ok();
        Self { home: home.clone(), bubblewrap, conversation: Conversation::new(home, "demo") }
    }

    /// What to promise the server for a call in `dir`.
    pub fn safeguards(&self, dir: &Path) -> Safeguards {
        let snapshots = self.conversation.can_snapshot(&Settings::default(), dir);
        Safeguards { sandbox: self.bubblewrap.is_some(), snapshots, ..Safeguards::default() }
    }

    /// Takes the snapshot, runs a confined command, and shows what came of it.
    pub async fn apply(&self, enforcement: Enforcement, command: &str, dir: &Path) -> Result<()> {
        if let Some(rules) = enforcement.rules.as_ref().filter(|_| enforcement.snapshot) {
            self.conversation.before_call(rules, Instant::now() + Duration::from_secs(60))?;
        }
        let Some(bubblewrap) = self.bubblewrap.clone().filter(|_| enforcement.confined) else {
            say(match enforcement.snapshot {
                true => "  ✓ allowed, after a snapshot that `byleave undo` can restore",
                false => "  ✓ allowed",
            });
            return Ok(());
        };
        let ticket = Ticket::new(&self.home, bubblewrap, enforcement, command.into(), None);
        let mut confine = Command::new(env::current_exe()?);
        confine.arg("confine").arg(ticket.write()?).current_dir(dir);
        let ran = confine.output().await.context("cannot start the sandbox")?;
        say("  ✓ allowed, in the sandbox");
        say(&text::block(
            "    ",
            String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).trim_end(),
        ));
        Ok(())
    }
}
