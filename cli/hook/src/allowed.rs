//! The shell commands that the hook has allowed and the host has yet to start.
//!
//! Each is a file in the state directory, which `byleave shell` removes as it starts the command.

use std::{
    cmp::Reverse,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use byleave_domain::ids;
use serde::{Deserialize, Serialize};

use crate::race::Race;

/// After this long, no host is still asking its own question about a command.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// One allowed command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Allowed {
    /// The command as the agent wrote it.
    pub command: String,
    /// Its ticket for the sandbox. Without one it runs outside.
    pub ticket: Option<PathBuf>,
    /// Whether it may start after the main agent's turn has ended.
    pub by_subagent: bool,
    /// For one that waits in its host's dialog, what it must win to start.
    pub race: Option<Race>,
}

/// What a host's wrapper does with a script.
pub enum Found {
    /// Runs it as this was allowed.
    Allowed(Allowed),
    /// Confines it by this ticket. It may be a confined command that another hook has rewritten.
    Unknown(PathBuf),
    /// Runs it, as no command waits to be confined.
    Nothing,
}

/// The allowed commands of one state directory.
pub struct AllowedCommands(PathBuf);

impl AllowedCommands {
    pub fn of(state_dir: &Path) -> Self {
        Self(state_dir.join("allowed"))
    }

    /// Saves a command, and returns its id. One for the wrapper of the process `host` is found by
    /// its text, and any other by that id.
    pub fn add(&self, allowed: &Allowed, host: Option<u32>) -> io::Result<String> {
        fs::create_dir_all(&self.0)?;
        for (file, written) in self.files(|_| true)? {
            if written.elapsed().is_ok_and(|age| age > LIFETIME) {
                let _ = fs::remove_file(file);
            }
        }
        let id = ids::random("cmd");
        let name = host.map_or_else(|| id.clone(), |pid| format!("{pid}-{id}"));
        // A wrapper may look at any moment, and must not see half of it.
        let staged = self.0.join(format!(".{id}"));
        fs::write(&staged, serde_json::to_vec(allowed)?)?;
        fs::rename(staged, self.0.join(name)).map(|()| id)
    }

    /// Takes the command with this id.
    pub fn take(&self, id: &str) -> io::Result<Option<Allowed>> {
        if !id.strip_prefix("cmd-").is_some_and(|rest| rest.chars().all(char::is_alphanumeric)) {
            return Ok(None);
        }
        let file = self.0.join(id);
        Ok(read(&file)?.filter(|_| fs::remove_file(&file).is_ok()))
    }

    /// Removes the command with this id, which its host will not start.
    pub fn forget(&self, id: &str) -> io::Result<()> {
        let files = self.files(|name| name.ends_with(id))?;
        files.into_iter().try_for_each(|(file, _)| unless_missing(fs::remove_file(file)).map(drop))
    }

    /// Takes `command` from those of the process `host`, or of any process if that is not known.
    pub fn take_for_wrapper(&self, host: Option<u32>, command: Option<&str>) -> io::Result<Found> {
        let mut waiting = self.of_host(host)?;
        waiting.sort_by_key(|(_, allowed)| allowed.ticket.is_none());
        for (file, allowed) in &waiting {
            if Some(allowed.command.as_str()) == command && fs::remove_file(file).is_ok() {
                return Ok(Found::Allowed(allowed.clone()));
            }
        }
        // It stays, since the command that it was written for may still come.
        let newest = waiting.into_iter().find_map(|(_, allowed)| allowed.ticket);
        Ok(newest.map_or(Found::Nothing, Found::Unknown))
    }

    /// Forgets what the main agent never started, so that the person's own commands run free again.
    pub fn end_turn(&self, host: u32) -> io::Result<()> {
        let waiting = self.of_host(Some(host))?.into_iter();
        waiting
            .filter(|(_, allowed)| !allowed.by_subagent)
            .try_for_each(|(file, _)| fs::remove_file(file))
    }

    /// Newest first.
    fn of_host(&self, host: Option<u32>) -> io::Result<Vec<(PathBuf, Allowed)>> {
        let is_its = |name: &str| {
            let pid = name.split_once('-').and_then(|(pid, _)| pid.parse().ok());
            pid.is_some() && (host.is_none() || pid == host)
        };
        let mut files = self.files(is_its)?;
        files.sort_by_key(|(_, written)| Reverse(*written));
        let found =
            files.into_iter().map(|(file, _)| Ok(read(&file)?.map(|allowed| (file, allowed))));
        found.filter_map(Result::transpose).collect()
    }

    fn files(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<(PathBuf, SystemTime)>> {
        let Some(entries) = unless_missing(fs::read_dir(&self.0))? else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        for entry in entries {
            let entry = entry?;
            if is_wanted(&entry.file_name().to_string_lossy())
                && let Some(found) = unless_missing(entry.metadata())?
            {
                files.push((entry.path(), found.modified()?));
            }
        }
        Ok(files)
    }
}

fn read(file: &Path) -> io::Result<Option<Allowed>> {
    unless_missing(fs::read(file))?.map(|bytes| Ok(serde_json::from_slice(&bytes)?)).transpose()
}

/// Another process may have just taken a file.
fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn while_a_confined_command_waits_only_an_allowed_one_gets_out_and_only_once() {
        let scratch = tempfile::tempdir().unwrap();
        let commands = AllowedCommands::of(scratch.path());
        let add = |command: &str, ticket: Option<&str>, by_subagent| {
            let allowed = Allowed {
                command: command.into(),
                ticket: ticket.map(Into::into),
                by_subagent,
                race: None,
            };
            commands.add(&allowed, Some(7)).unwrap()
        };
        let is_confined =
            |host, command| match commands.take_for_wrapper(host, Some(command)).unwrap() {
                Found::Allowed(allowed) => allowed.ticket.is_some(),
                Found::Unknown(_) => true,
                Found::Nothing => false,
            };
        add("make", Some("ticket"), false);
        let id = add("git push", None, false);
        assert!(commands.take(&format!("7-{id}")).unwrap().is_none());
        assert!(!is_confined(Some(8), "ls"), "that is another session");
        assert!(is_confined(Some(7), "ls") && is_confined(None, "ls"));
        assert!(!is_confined(Some(7), "git push") && is_confined(Some(7), "git push"));
        assert!(is_confined(Some(7), "make") && !is_confined(Some(7), "ls"));

        let by_id =
            Allowed { command: "make".into(), ticket: None, by_subagent: false, race: None };
        let id = commands.add(&by_id, None).unwrap();
        assert!(commands.take(&id).unwrap().is_some() && commands.take(&id).unwrap().is_none());

        add("never started", Some("ticket"), false);
        commands.end_turn(7).unwrap();
        assert!(!is_confined(Some(7), "ls"));
        add("make", Some("ticket"), true);
        commands.end_turn(7).unwrap();
        assert!(is_confined(Some(7), "make"));
    }
}
