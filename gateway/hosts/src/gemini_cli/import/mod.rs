//! Gemini CLI's policy files. Of the rules that match, the one with the highest priority wins, and
//! of those the first. So they are written here in the opposite order.

pub(super) mod format;
mod regex;
mod tools;

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::import::draft::{Draft, Rule, commands::FIND_ACTIONS};
use crate::import::{Conversion, Error, Loss, Note, Origin};
use byleave_policy::Action;
use byleave_policy::syntax::json::{self, Fault};

/// The commands that Gemini CLI runs without a rule.
const READ_ONLY: &str = "cat, cd, cut, echo, false, grep, head, ls, nl, pwd, seq, stat, tail, tr, \
    true, uname, uniq, wc, which, whoami, find, git status, git log, git diff, git show, git branch";
/// Gemini CLI asks before it changes one of these, whatever is allowed.
const BUILD_FILES: &str = "BUILD WORKSPACE .bazelrc .blazerc Makefile makefile GNUmakefile \
    CMakeLists.txt package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lockb setup.py \
    setup.cfg pyproject.toml go.mod go.sum Cargo.toml Cargo.lock pom.xml build.gradle \
    build.gradle.kts settings.gradle settings.gradle.kts Dockerfile Dockerfile.* Containerfile \
    Containerfile.* *.bzl *.bazel *.bzlmod *.mk *.cmake";
const MAX_PRIORITY: u16 = 999;

#[derive(Debug, Clone)]
struct Policy {
    path: String,
    tier: Tier,
    /// The subagent whose rules these are.
    subagent: Option<String>,
    rules: Vec<Entry>,
    notes: Vec<Note>,
}

/// Any rule of a higher tier beats those of a lower one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Workspace,
    User,
    Admin,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    rule: Vec<toml::Spanned<Entry>>,
    #[serde(flatten)]
    others: toml::Table,
}

/// One `[[rule]]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    tool_name: Option<Names>,
    mcp_name: Option<String>,
    subagent: Option<String>,
    command_prefix: Option<Names>,
    command_regex: Option<String>,
    args_pattern: Option<String>,
    tool_annotations: Option<toml::Table>,
    decision: Decision,
    priority: u16,
    #[serde(default)]
    modes: Vec<String>,
    interactive: Option<bool>,
    #[serde(alias = "deny_message")]
    deny_message: Option<String>,
    #[serde(flatten)]
    others: toml::Table,
    #[serde(skip)]
    line: usize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Allow,
    AskUser,
    Deny,
}

impl Entry {
    fn action(&self) -> Action {
        match self.decision {
            Decision::Allow => Action::Allow,
            Decision::AskUser => Action::Ask,
            Decision::Deny => Action::Deny,
        }
    }

    fn describe(&self, path: &str) -> String {
        let names = self.mcp_name.iter().chain(self.tool_name.iter().flat_map(Names::all));
        let names = names.map(String::as_str).collect::<Vec<_>>().join(", ");
        format!(
            "{} {names} ({} line {})",
            self.action(),
            byleave_policy::syntax::paths::basename(path),
            self.line
        )
    }
}

impl Policy {
    pub fn read(text: &str, origin: Origin) -> Result<Self, Error> {
        const ELSEWHERE: &str = "it has no [[rule]]; Gemini CLI keeps its rules in policies/*.toml";
        if origin.path.ends_with(".json") {
            return Err(Error::Unsupported(ELSEWHERE));
        }
        let mut locate = json::locator(text.as_bytes());
        let file: File = toml::from_str(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let hint = "write TOML, with toolName, decision and priority in each [[rule]]";
            locate(Fault::new(offset, error.message().trim(), hint))
        })?;
        let mut rules = Vec::new();
        for entry in file.rule {
            let hint = "give it a toolName, and a priority from 0 to 999";
            let place = locate(Fault::new(entry.span().start, "the rule is not valid", hint));
            let entry = entry.into_inner();
            if entry.priority > MAX_PRIORITY
                || (entry.tool_name.is_none() && entry.mcp_name.is_none())
            {
                return Err(place.into());
            }
            rules.push(Entry { line: place.line, ..entry });
        }
        if rules.is_empty() {
            return Err(Error::NoRules(ELSEWHERE));
        }
        let left_out = |key: &String| Loss::LeftOut("only [[rule]] is read").note(key);
        let mut notes: Vec<_> = file.others.keys().map(left_out).collect();
        let is_admins =
            ["/etc/gemini-cli/", "/GeminiCli/"].iter().any(|dir| origin.path.contains(dir));
        let tier = match (is_admins, origin.in_project) {
            (true, _) => Tier::Admin,
            (false, false) => Tier::User,
            (false, true) => {
                let message = "Gemini CLI itself ignores a project's policies; here they now apply";
                notes
                    .push(Note::new(byleave_policy::syntax::paths::basename(origin.path), message));
                Tier::Workspace
            }
        };
        Ok(Self { path: origin.path.to_owned(), tier, subagent: None, rules, notes })
    }

    pub fn agents(&self) -> impl Iterator<Item = (String, Self)> {
        let names: BTreeSet<_> =
            self.rules.iter().filter_map(|rule| rule.subagent.clone()).collect();
        names.into_iter().map(|name| {
            let message = "these rules hold here only for a call that names its subagent, which \
                Gemini CLI's do not; Gemini CLI itself goes on applying them";
            let notes = vec![Note::new(format!("subagent {name}"), message)];
            (name.clone(), Self { subagent: Some(name), notes, ..self.clone() })
        })
    }
}

fn convert(wider: &[&Policy], own: &[&Policy]) -> Conversion {
    let mut conversion = Conversion {
        defaults: Draft::cautious(&["web_search", "task"], READ_ONLY),
        notes: own.iter().flat_map(|file| file.notes.clone()).collect(),
        ..Conversion::default()
    };
    conversion.defaults.add(&["bash"], FIND_ACTIONS, Action::Ask);

    let files = wider.iter().map(|file| (*file, false)).chain(own.iter().map(|file| (*file, true)));
    let mut entries = Vec::new();
    for (file, is_own) in files {
        let rules = file.rules.iter().filter(|entry| entry.subagent == file.subagent);
        entries.extend(rules.map(|entry| (file, entry, is_own)));
    }
    entries.sort_by_key(|(file, entry, _)| {
        (file.tier, entry.priority, std::cmp::Reverse((&file.path, entry.line)))
    });
    // A wider scope's rule is needed again only where it outranks one of this scope's.
    for (file, entry, is_own) in entries.into_iter().skip_while(|(.., is_own)| !is_own) {
        for loss in tools::add(&mut conversion.rules, entry).into_iter().filter(|_| is_own) {
            conversion.note(entry.describe(&file.path), Err(loss));
        }
    }
    conversion.notes.dedup();
    if conversion.rules.allows_any("path_write") {
        for name in BUILD_FILES.split(' ') {
            let pattern = if name.starts_with('*') { name.to_owned() } else { format!("*/{name}") };
            conversion.rules.tighten("path_write", Rule::implied(pattern));
        }
    }
    conversion
}
