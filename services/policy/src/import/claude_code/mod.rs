//! Claude Code's `permissions` lists.
//!
//! There a deny beats an ask, which beats an allow; here the last match wins. So allows are written
//! first and denies last. What cannot be said exactly errs to the strict side: an allow is left
//! out, and a deny or ask is widened.

mod commands;
mod draft;
mod globs;
mod tools;

use super::{Converted, Note};
use crate::file::json::{self, Field};
use crate::{Action, ParseError, PolicyFile};
use draft::Draft;

/// The `permissions` of one settings file.
#[derive(Debug, Clone, Default)]
pub struct ClaudeSettings {
    root: String,
    rules: Vec<(Action, String)>,
    directories: Vec<String>,
    /// Whatever would prompt is denied.
    never_asks: bool,
    /// The `external_directory` directions that are blocked.
    blocked: Vec<&'static str>,
    notes: Vec<Note>,
}

/// Where a converted policy will stand.
#[derive(Debug, Clone, Copy)]
pub enum Destination<'a> {
    /// In the default scope, so it also states what Claude Code does when no rule matches.
    Default,
    /// Above these policies, from which it inherits the rest.
    Above(&'a [PolicyFile]),
}

/// What became of an entry that is not carried over exactly.
enum Loss {
    LeftOut(&'static str),
    Widened { to: String, why: &'static str },
}

impl ClaudeSettings {
    /// Reads a settings file, or gives `None` if it has no `permissions`. `root` is where its
    /// `/path` patterns start: `.` for a project's file, and its own directory for a user's.
    pub fn parse(bytes: &[u8], root: &str) -> Result<Option<Self>, ParseError> {
        json::read(bytes, |top| {
            let Some(lists) = top.members()?.into_iter().find(|key| key.key == "permissions")
            else {
                return Ok(None);
            };
            let mut settings = Self { root: root.to_owned(), ..Self::default() };
            lists.members()?.into_iter().try_for_each(|field| settings.read(field))?;
            Ok(Some(settings))
        })
    }

    fn read(&mut self, field: Field) -> Result<(), json::Fault> {
        let listed = |action| Ok(field.names()?.into_iter().map(move |rule| (action, rule)));
        match field.key {
            "allow" => self.rules.extend(listed(Action::Allow)?),
            "ask" => self.rules.extend(listed(Action::Ask)?),
            "deny" => self.rules.extend(listed(Action::Deny)?),
            "additionalDirectories" => self.directories = field.names()?,
            "denyInsteadOfPrompting" => self.never_asks |= field.boolean()?,
            "blockReadsOutsideWorkingDirectories" => {
                self.blocked.extend(field.boolean()?.then_some("external_directory_read"));
            }
            "blockWritesOutsideWorkingDirectories" => {
                self.blocked.extend(field.boolean()?.then_some("external_directory_write"));
            }
            "defaultMode" => match field.string()? {
                "default" => {}
                "dontAsk" => self.never_asks = true,
                mode => self.notes.push(
                    Loss::LeftOut("a policy has no modes").note(format!("defaultMode {mode}")),
                ),
            },
            "disableBypassPermissionsMode" | "disableAutoMode" => {
                self.notes.push(Loss::LeftOut("a policy has no modes").note(field.key.to_owned()));
            }
            // It may be a misspelt `deny`, or a restriction that is newer than this reader.
            _ => {
                let known = ["allow", "ask", "deny", "additionalDirectories", "defaultMode"];
                return Err(field.unknown_key(&known));
            }
        }
        Ok(())
    }
}

impl Loss {
    fn note(self, entry: String) -> Note {
        let message = match self {
            Self::LeftOut(why) => format!("left out: {why}"),
            Self::Widened { to, why } => format!("widened to {to}: {why}"),
        };
        Note { entry, message }
    }
}

/// Converts settings files into one policy, in which a deny from any of them beats every allow.
pub fn claude_code(files: &[ClaudeSettings], destination: Destination) -> Converted {
    let mut draft = Draft::new(files.iter().any(|file| file.never_asks));
    let mut notes: Vec<_> = files.iter().flat_map(|file| file.notes.clone()).collect();
    if matches!(destination, Destination::Default) {
        draft.add(&["read", "grep", "find", "ls", "todo"], &["*"], Action::Allow);
    }
    if matches!(destination, Destination::Default) || draft.never_asks {
        // `path_write` holds a redirect, which an allowed command does not cover there either.
        draft.add(&["*", "external_directory", "path_write"], &["*"], Action::Ask);
    }
    for file in files {
        draft.add(&file.blocked, &["*"], Action::Deny);
    }
    for directory in files.iter().flat_map(|file| &file.directories) {
        match globs::directory(directory) {
            Ok(patterns) => draft.add(tools::OUTSIDE, &patterns, Action::Allow),
            Err(loss) => notes.push(loss.note(format!("additionalDirectories {directory}"))),
        }
    }
    for action in [Action::Allow, Action::Ask, Action::Deny] {
        for file in files {
            for (_, rule) in file.rules.iter().filter(|(listed, _)| *listed == action) {
                let carried = tools::convert(&mut draft, rule, action, &file.root);
                notes.extend(carried.err().map(|loss| loss.note(format!("{action} {rule}"))));
            }
        }
    }
    if draft.allows_any("bash") && draft.restricts_all("path_write") {
        let message = "stricter here: a command that may write one of its operands is also held \
            by the `path_write` rule `*`; remove that rule to let it, and its redirects, through";
        notes.push(Note { entry: "allow Bash(…)".to_owned(), message: message.to_owned() });
    }
    let weaker = match destination {
        Destination::Default => &[],
        Destination::Above(weaker) => weaker,
    };
    Converted { text: draft.finish(weaker), notes }
}
