//! Claude Code's `permissions` lists.
//!
//! There a deny beats an ask, which beats an allow, whichever file each is in. Here the last match
//! wins, so allows are written first and denies last.

mod domains;
mod files;
pub(super) mod format;
mod globs;
mod tools;

use crate::import::draft::{Draft, FALLBACK, OUTSIDE, commands::FIND_ACTIONS};
use crate::import::{Conversion, Error, Loss, Note};
use byleave_policy::Action;
use byleave_policy::syntax::json::{self, Fault, Field};

/// The commands that Claude Code runs without a rule.
const READ_ONLY: &str =
    "ls, cat, echo, pwd, head, tail, grep, find, wc, which, diff, stat, du, cd, git";
const KEYS: &[&str] = &["allow", "ask", "deny", "additionalDirectories", "defaultMode"];

/// The `permissions` of one settings file.
#[derive(Debug, Clone, Default)]
struct Settings {
    /// Where its `/path` patterns start.
    root: String,
    rules: Vec<(Action, String)>,
    /// The lists under `sandbox.network`.
    domains: Vec<(Action, String)>,
    directories: Vec<String>,
    /// Whatever would prompt is denied.
    never_asks: bool,
    /// The `external_directory` directions that are blocked.
    blocked: Vec<&'static str>,
    notes: Vec<Note>,
}

/// Where the converted rules will stand.
#[derive(Clone, Copy)]
struct Place {
    pub is_default: bool,
    /// Beside other hosts' rules, which may allow edits.
    pub shared: bool,
}

impl Settings {
    pub fn read(text: &str, root: &str) -> Result<Self, Error> {
        let settings = json::read(text.as_bytes(), |top| {
            let members = top.members()?;
            let named = |key| members.iter().find(|field| field.key == key);
            let mut settings = Self { root: root.to_owned(), ..Self::default() };
            if let Some(lists) = named("permissions") {
                lists.members()?.into_iter().try_for_each(|field| settings.read_key(field))?;
            }
            if let Some(sandbox) = named("sandbox") {
                settings.domains = domains::read_sandbox(*sandbox, &mut settings.notes)?;
            }
            Ok((named("permissions").is_some() || !settings.domains.is_empty()).then_some(settings))
        })?;
        settings.ok_or(Error::NoRules("it has no `permissions`; leave it out"))
    }

    fn read_key(&mut self, field: Field) -> Result<(), Fault> {
        const NO_MODES: Loss = Loss::LeftOut("a policy has no modes");
        let listed = |action| {
            let rules = field.items()?.map(|item| Ok((action, item.string()?.to_owned())));
            rules.collect::<Result<Vec<_>, Fault>>()
        };
        match field.key {
            "allow" => self.rules.extend(listed(Action::Allow)?),
            "ask" => self.rules.extend(listed(Action::Ask)?),
            "deny" => self.rules.extend(listed(Action::Deny)?),
            "additionalDirectories" => self.directories = field.names()?,
            "denyInsteadOfPrompting" => self.never_asks |= field.boolean()?,
            "blockReadsOutsideWorkingDirectories"
            | "blockFileToolReadsOutsideWorkingDirectories" => {
                self.blocked.extend(field.boolean()?.then_some("external_directory_read"));
            }
            "blockWritesOutsideWorkingDirectories" => {
                self.blocked.extend(field.boolean()?.then_some("external_directory_write"));
            }
            "defaultMode" => match field.string()? {
                "default" | "manual" => {}
                "dontAsk" => self.never_asks = true,
                mode => self.notes.push(NO_MODES.note(format!("defaultMode {mode}"))),
            },
            "disableBypassPermissionsMode" | "disableAutoMode" => {
                self.notes.push(NO_MODES.note(field.key));
            }
            key => {
                let guess = field.near_key(KEYS).map(|near| format!("; did you mean `{near}`?"));
                let message =
                    format!("left out: the key is not known{}", guess.unwrap_or_default());
                self.notes.push(Note::new(format!("permissions.{key}"), message));
            }
        }
        Ok(())
    }
}

fn convert(wider: &[&Settings], own: &[&Settings], place: Place) -> Conversion {
    let mut conversion = convert_together(&[wider, own].concat(), place);
    if !wider.is_empty() {
        conversion.notes = convert_together(own, place).notes;
    }
    conversion
}

fn convert_together(files: &[&Settings], place: Place) -> Conversion {
    let mut conversion = Conversion {
        defaults: Draft::cautious(&["task"], READ_ONLY),
        notes: files.iter().flat_map(|file| file.notes.clone()).collect(),
        ..Conversion::default()
    };
    conversion.defaults.add(&["bash"], FIND_ACTIONS, Action::Ask);
    let never_asks = files.iter().any(|file| file.never_asks);
    if never_asks && !place.is_default {
        conversion.rules.add(&[&[FALLBACK, "path_write"], OUTSIDE].concat(), &["*"], Action::Deny);
    }
    let listed = |action| {
        files.iter().flat_map(move |file| {
            let rules = file.rules.iter().filter(move |(listed, _)| *listed == action);
            rules.map(|(_, rule)| (rule.as_str(), file.root.as_str()))
        })
    };

    let (mut allowed, mut paths) = (Draft::default(), Vec::new());
    for (rule, root) in listed(Action::Allow) {
        let carried = tools::allow(&mut allowed, &mut paths, rule, root);
        conversion.note(format!("allow {rule}"), carried);
    }
    tools::keep_find_asking(&mut allowed);
    files::allow(&mut conversion.rules, &allowed, paths, place.shared);
    // Only `additionalDirectories` lifts these, and no allow does.
    files.iter().for_each(|file| conversion.rules.add(&file.blocked, &["*"], Action::Deny));
    for directory in files.iter().flat_map(|file| &file.directories) {
        let opened = globs::directory(directory)
            .map(|patterns| conversion.rules.add(OUTSIDE, &patterns, Action::Allow));
        conversion.note(format!("additionalDirectories {directory}"), opened);
    }
    add_domains(&mut conversion, files, Action::Allow);
    for action in [Action::Ask, Action::Deny] {
        for (rule, root) in listed(action) {
            let carried = tools::restrict(&mut conversion.rules, rule, action, root);
            conversion.note(format!("{action} {rule}"), carried);
        }
    }
    add_domains(&mut conversion, files, Action::Deny);
    if never_asks {
        conversion.defaults.deny_instead_of_asking();
        conversion.rules.deny_instead_of_asking();
    }
    conversion
}

fn add_domains(conversion: &mut Conversion, files: &[&Settings], action: Action) {
    let all = files.iter().flat_map(|file| &file.domains);
    for (_, domain) in all.filter(|(listed, _)| *listed == action) {
        let carried = domains::add(&mut conversion.rules, domain, action);
        conversion.note(format!("sandbox.network {action} {domain}"), carried);
    }
}
