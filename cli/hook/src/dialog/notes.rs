//! What the hooks of one call leave for each other: a directory for each call, in the state directory.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use byleave_client::LEASE_SECONDS;
use byleave_domain::ids;
use byleave_hosts::{CallRef, Host, HostEvent};
use byleave_proto::v1::HostQuestion;
use byleave_state::Home;
use serde::{Deserialize, Serialize};

use crate::race::Race;

/// A host that was killed leaves its notes behind.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const FILE: &str = "note.json";
const CLAIMED: &str = "claimed";

/// What a call's gates are about.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// Whether the call may run.
    Ask,
    /// The same, where a person has allowed it before any dialog opened.
    AllowedAsk,
    Plan,
    Questions,
}

impl Subject {
    /// The subject of a call that asks these.
    pub fn of(questions: &[HostQuestion]) -> Self {
        match questions {
            [] => Self::Ask,
            [only] if only.plan.is_some() => Self::Plan,
            _ => Self::Questions,
        }
    }
}

/// The answer to one gate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub gate_id: String,
    pub options: Vec<String>,
    pub reason: String,
}

/// A call whose dialog is not over, or whose answer the server has yet to hear.
#[derive(Serialize, Deserialize)]
pub struct Note {
    dir: PathBuf,
    pub call_id: String,
    /// A digest of [`CallRef::content`].
    content: String,
    pub subject: Subject,
    pub gate_ids: Vec<String>,
    /// The id of its command among the allowed ones.
    pub command_id: Option<String>,
    /// What is still to be sent to the server.
    pub unreported: Vec<Report>,
}

impl Note {
    pub fn race(&self) -> Race {
        Race(self.dir.clone())
    }

    pub fn save(&self) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        // Another hook may look at any moment, and must not see half of it.
        let staged = self.dir.join(ids::random("staged"));
        fs::write(&staged, serde_json::to_vec(self)?)?;
        fs::rename(staged, self.dir.join(FILE))
    }

    pub fn remove(self) {
        let _ = fs::remove_dir_all(self.dir);
    }
}

/// The notes of one conversation.
pub struct Notes {
    dir: PathBuf,
    prefix: String,
}

impl Notes {
    pub fn of(home: &Home, host: &dyn Host, event: &HostEvent) -> Self {
        let prefix = ids::derived("call", &[host.name(), &event.host_session_id]);
        Self { dir: home.path("dialogs"), prefix }
    }

    /// A note to save, in place of any earlier one about a call with this id.
    pub fn create(&self, call: &CallRef, subject: Subject, gate_ids: Vec<String>) -> Note {
        let dir = self.dir_of(&call.id);
        for old in self.dirs().filter(|old| *old == dir || age(old) > LIFETIME) {
            let _ = fs::remove_dir_all(old);
        }
        let (call_id, content) = (call.id.clone(), ids::digest(&[&call.content]));
        Note { dir, call_id, content, subject, gate_ids, command_id: None, unreported: Vec::new() }
    }

    pub fn get(&self, call_id: &str) -> Option<Note> {
        read(&self.dir_of(call_id))
    }

    pub fn all(&self) -> Vec<Note> {
        let is_ours = |dir: &PathBuf| {
            dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&self.prefix))
        };
        self.dirs().filter(is_ours).filter_map(|dir| read(&dir)).collect()
    }

    /// The note for a dialog that has just opened. Each is given out once, so that one approval
    /// closes one dialog.
    pub fn claim(&self, call: &CallRef) -> Option<Note> {
        let mut notes = Vec::from_iter(self.get(&call.id));
        if call.id.is_empty() {
            // An old note with the same content is about some earlier call.
            let (content, fresh) =
                (ids::digest(&[&call.content]), Duration::from_secs(LEASE_SECONDS.into()));
            notes = self.all();
            notes.retain(|note| note.content == content && age(&note.dir) < fresh);
            notes.sort_by_cached_key(|note| age(&note.dir));
        }
        notes.into_iter().find(|note| fs::File::create_new(note.dir.join(CLAIMED)).is_ok())
    }

    fn dir_of(&self, call_id: &str) -> PathBuf {
        self.dir.join(ids::derived(&self.prefix, &[call_id]))
    }

    fn dirs(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.dir).into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()))
    }
}

fn read(dir: &Path) -> Option<Note> {
    serde_json::from_slice(&fs::read(dir.join(FILE)).ok()?).ok()
}

fn age(dir: &Path) -> Duration {
    fs::metadata(dir).ok().and_then(|it| it.modified().ok()?.elapsed().ok()).unwrap_or_default()
}
