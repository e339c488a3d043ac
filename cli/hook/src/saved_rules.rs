//! A conversation's rules as a remote server last sent them. They decide nothing: they only tell
//! which facts to send with a tool call, so that the server need not ask.

use std::{fs, io, path::PathBuf, time::Duration};

use byleave_domain::ids;
use byleave_hosts::{EventKind, Host, HostEvent};
use byleave_proto::v1::{Facts, RunRules, Safeguards};
use byleave_state::Home;
use prost::Message;
use tokio::time::timeout;

const FOLDER: &str = "rules";
const LIFETIME: Duration = Duration::from_secs(2 * 24 * 60 * 60);

/// The server may ask for the same again, and there must be time left for that.
const LOOKUP_TIME: Duration = Duration::from_secs(1);

/// The file of one conversation.
pub struct SavedRules<'a> {
    home: &'a Home,
    event: &'a HostEvent,
    file: PathBuf,
}

impl<'a> SavedRules<'a> {
    pub fn of(home: &'a Home, host: &dyn Host, event: &'a HostEvent) -> Self {
        let file = home.path(FOLDER).join(ids::derived(host.name(), &[&event.host_session_id]));
        Self { home, event, file }
    }

    /// The facts for the event, if it is a tool call and there are rules.
    pub async fn facts(&self, safeguards: Option<Safeguards>) -> Option<Facts> {
        let EventKind::ToolCall(call) = &self.event.kind else { return None };
        let rules = RunRules::decode(&*fs::read(&self.file).ok()?).ok()?;
        let looking = Box::pin(byleave_permission::early_facts(rules, call, safeguards?));
        timeout(LOOKUP_TIME, looking).await.ok()?.ok()?
    }

    /// Replaces the rules in one step, as the hook of a parallel call may be reading them.
    pub fn save(&self, rules: &RunRules) -> io::Result<()> {
        fs::create_dir_all(self.home.path(FOLDER))?;
        self.home.remove_older(FOLDER, LIFETIME);
        let staged = self.file.with_extension(ids::random("new"));
        fs::write(&staged, rules.encode_to_vec())?;
        fs::rename(staged, &self.file)
    }
}
