//! One file of rules, read but not yet converted.

use super::front_matter::FrontMatter;
use super::{Conversion, Error, Host, detect};
use crate::{
    claude_code::import as claude_code, codex::import as codex, gemini_cli::import as gemini_cli,
    opencode::import as opencode, pi::import as pi,
};

/// Where a file comes from.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    /// Its absolute path.
    pub path: &'a str,
    /// Whose file the person says it is.
    pub stated: Option<Host>,
    /// The host whose configuration directory it is in, if that has an unusual name.
    pub placed: Option<Host>,
    /// Whether it is in a project, and not among the user's own settings.
    pub in_project: bool,
    /// Where the `/path` patterns of Claude Code's settings start: `.` for a project's file, and
    /// its own directory for a user's.
    pub claude_root: &'a str,
}

/// The rules of one file.
#[derive(Debug, Clone)]
pub struct Source(Parsed);

#[derive(Debug, Clone)]
enum Parsed {
    Pi(pi::Config),
    ClaudeCode(claude_code::Settings),
    OpenCode(opencode::Config),
    Codex(codex::Rules),
    GeminiCli(gemini_cli::Policy),
}

macro_rules! of_host {
    ($sources:expr, $variant:ident) => {
        &Vec::from_iter($sources.iter().filter_map(|source| match &source.0 {
            Parsed::$variant(parsed) => Some(parsed),
            _ => None,
        }))
    };
}

impl Source {
    /// Reads a file. It gives `None` for an agent's Markdown file that has no rules.
    pub fn read(text: &str, origin: Origin) -> Result<Option<Self>, Error> {
        let (whole, text) = (text, text.trim_start_matches('\u{feff}'));
        let placed = origin.stated.or(origin.placed).or_else(|| detect::by_path(origin.path));
        if origin.path.ends_with(".md") || text.trim_start().starts_with("---") {
            return Self::agent(text, origin.path, placed);
        }
        let host = origin.stated.map_or_else(|| detect::host(text, origin.path, placed), Ok)?;
        Ok(Some(Self(match host {
            Host::Pi => Parsed::Pi(pi::Config::read(whole, placed == Some(Host::Pi))?),
            Host::ClaudeCode => {
                Parsed::ClaudeCode(claude_code::Settings::read(text, origin.claude_root)?)
            }
            Host::OpenCode => Parsed::OpenCode(opencode::Config::read(text, origin.path)?),
            Host::Codex => Parsed::Codex(codex::Rules::read(text, origin.path)?),
            Host::GeminiCli => Parsed::GeminiCli(gemini_cli::Policy::read(text, origin)?),
        })))
    }

    fn agent(markdown: &str, path: &str, placed: Option<Host>) -> Result<Option<Self>, Error> {
        let front = FrontMatter::read(markdown)?;
        let parsed = match placed.map_or_else(|| agents_host(&front), Ok)? {
            Host::Pi => pi::Config::of_agent(&front)?.map(Parsed::Pi),
            Host::OpenCode => opencode::Config::of_agent(&front, path)?.map(Parsed::OpenCode),
            _ => return Err(Error::Unsupported("only pi's and OpenCode's agent files are read")),
        };
        Ok(parsed.map(Self))
    }

    /// Whose file it was read as.
    pub fn host(&self) -> Host {
        match self.0 {
            Parsed::Pi(_) => Host::Pi,
            Parsed::ClaudeCode(_) => Host::ClaudeCode,
            Parsed::OpenCode(_) => Host::OpenCode,
            Parsed::Codex(_) => Host::Codex,
            Parsed::GeminiCli(_) => Host::GeminiCli,
        }
    }

    /// The rules in it that are for single agents, by name. Each goes to a scope of its own.
    pub fn agents(&self) -> Vec<(String, Self)> {
        match &self.0 {
            Parsed::OpenCode(config) => {
                config.agents().map(|(name, own)| (name, Self(Parsed::OpenCode(own)))).collect()
            }
            Parsed::GeminiCli(policy) => {
                policy.agents().map(|(name, own)| (name, Self(Parsed::GeminiCli(own)))).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn as_pi(&self) -> Option<&pi::Config> {
        match &self.0 {
            Parsed::Pi(config) => Some(config),
            _ => None,
        }
    }
}

fn agents_host(front: &FrontMatter) -> Result<Host, Error> {
    match front.to_json(&["permission"])? {
        _ if front.has("mode") => Ok(Host::OpenCode),
        Some(json) => detect::host(&json, "", None),
        None => Ok(Host::Pi),
    }
}

/// The files that one conversion reads: a scope's own, and those of wider scopes, widest first.
#[derive(Clone, Copy)]
pub(super) struct Files<'a> {
    pub wider: &'a [&'a Source],
    pub own: &'a [&'a Source],
}

impl Files<'_> {
    pub fn hosts(self) -> Vec<Host> {
        let is_among = |host: &Host| self.own.iter().any(|source| source.host() == *host);
        Host::ALL.into_iter().filter(is_among).collect()
    }

    /// Converts one host's files, and puts them together as that host does.
    pub fn convert(self, host: Host, is_default: bool) -> Conversion {
        let Self { wider, own } = self;
        match host {
            Host::Pi => pi::convert(of_host!(own, Pi), is_default),
            Host::ClaudeCode => {
                let place = claude_code::Place { is_default, shared: self.hosts().len() > 1 };
                claude_code::convert(of_host!(wider, ClaudeCode), of_host!(own, ClaudeCode), place)
            }
            Host::OpenCode => opencode::convert(of_host!(wider, OpenCode), of_host!(own, OpenCode)),
            Host::Codex => codex::convert(of_host!(wider, Codex), of_host!(own, Codex)),
            Host::GeminiCli => {
                gemini_cli::convert(of_host!(wider, GeminiCli), of_host!(own, GeminiCli))
            }
        }
    }
}
