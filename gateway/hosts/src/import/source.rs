//! One file of rules, parsed but not yet converted.

use std::sync::Arc;

use super::front_matter::FrontMatter;
use super::importer::{Inputs, ReadyPolicy, Rules, without_bom};
use super::{Conversion, Error, Origin, detect};
use crate::{ALL, Host, listed};

/// The rules of one file.
#[derive(Debug, Clone)]
pub struct Source {
    host: &'static dyn Host,
    rules: Arc<dyn Rules>,
}

impl Source {
    /// Parses a file. Returns `None` for an agent's Markdown file that has no rules.
    pub fn read(text: &str, origin: Origin) -> Result<Option<Self>, Error> {
        let (path, content) = (origin.path, without_bom(text));
        let placed = origin.stated.or(origin.placed).or_else(|| detect::by_path(path));
        if path.ends_with(".md") || content.trim_start().starts_with("---") {
            return Self::read_agent(content, path, placed);
        }
        let host = origin.stated.map_or_else(|| detect::by_content(content, path, placed), Ok)?;
        let rules = host.importer().format.read(text, origin, placed == Some(host))?;
        Ok(Some(Self { host, rules }))
    }

    fn read_agent(
        markdown: &str,
        path: &str,
        placed: Option<&'static dyn Host>,
    ) -> Result<Option<Self>, Error> {
        let front = FrontMatter::read(markdown)?;
        let host = placed.map_or_else(|| detect::by_front_matter(&front), Ok)?;
        let Some(read) = host.importer().format.agent_reader() else {
            let able = ALL.iter().filter(|host| host.importer().format.agent_reader().is_some());
            let owners = able.map(|host| format!("{}'s", host.about().title));
            return Err(Error::AgentFile(listed(owners, "and")));
        };
        Ok(read(&front, path)?.map(|rules| Self { host, rules }))
    }

    /// The host whose format it was read in.
    pub fn host(&self) -> &'static dyn Host {
        self.host
    }

    /// The rules in it that are for single agents, by name. Each goes to a scope of its own.
    pub fn agents(&self) -> Vec<(String, Self)> {
        let agents = self.rules.by_agent().into_iter();
        agents.map(|(name, rules)| (name, Self { host: self.host, rules })).collect()
    }

    pub(super) fn as_policy(&self) -> Option<ReadyPolicy<'_>> {
        self.rules.as_policy()
    }
}

/// The files that one conversion reads: a scope's own, and those of wider scopes, widest first.
#[derive(Clone, Copy)]
pub(super) struct Files<'a> {
    pub wider: &'a [&'a Source],
    pub own: &'a [&'a Source],
}

impl<'a> Files<'a> {
    /// The hosts that have files for the scope itself.
    pub fn hosts(self) -> Vec<&'static dyn Host> {
        let has_file =
            |host: &&'static dyn Host| self.own.iter().any(|source| source.host == *host);
        ALL.iter().copied().filter(has_file).collect()
    }

    /// Converts the files of one host.
    pub fn convert(self, host: &'static dyn Host, is_default: bool) -> Conversion {
        let of_host = |sources: &'a [&'a Source]| {
            let sources = sources.iter().filter(|source| source.host == host);
            sources.map(|source| &*source.rules).collect()
        };
        host.importer().format.convert(&Inputs {
            wider: of_host(self.wider),
            own: of_host(self.own),
            is_default,
            is_shared: self.hosts().len() > 1,
        })
    }
}
