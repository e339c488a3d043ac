//! The `network` surface: patterns of a host, with or without a port.

use std::fmt;
use std::net::Ipv6Addr;
use std::sync::Arc;

use super::{Index, Rule};
use crate::endpoint::Endpoint;
use crate::{Action, wildcard};

/// The surface's name.
pub const NETWORK: &str = "network";

/// A `network` pattern, with its host spelt as an [`Endpoint`]'s is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    host: String,
    /// Without one, every port matches.
    port: Option<u16>,
}

impl HostPattern {
    /// `None` if `text` can match no host.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let has_port = !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err();
        let (host, port) = match text.rsplit_once(':').filter(|_| has_port) {
            Some((host, port)) if !port.is_empty() && wildcard::is_catch_all(port) => (host, None),
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        let host = match host.contains(['*', '?']) {
            true => with_wildcards(host)?,
            false => Endpoint::new(host, 0)?.host().to_owned(),
        };
        Some(Self { host, port })
    }

    /// A deny or ask that is written as a URL holds for its whole host.
    fn of_rule(rule: &Rule) -> Option<Self> {
        let text = rule.source.pattern.as_str();
        let of_url = || {
            let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
            Self::parse(rest.split('/').next()?).filter(|_| rule.action != Action::Allow)
        };
        Self::parse(text).or_else(of_url)
    }

    /// Whether it names one host, without a wildcard.
    pub fn is_exact(&self) -> bool {
        !self.host.contains(['*', '?'])
    }

    /// Whether it is a pattern such as `10.*`, which must not match the name `10.example.com`.
    fn is_for_addresses(&self) -> bool {
        self.host.bytes().all(|byte| byte.is_ascii_digit() || b".*?".contains(&byte))
            && self.host.bytes().any(|byte| byte.is_ascii_digit())
    }
}

/// As `host:port`, so that patterns can be compared as plain wildcards.
impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(formatter, "{}:{port}", self.host),
            None => write!(formatter, "{}:*", self.host),
        }
    }
}

fn with_wildcards(host: &str) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_*?[]:".contains(&byte);
    let spelt = |label: &str| match label.is_ascii() {
        true => (!label.is_empty() && label.bytes().all(is_plain)).then(|| label.to_lowercase()),
        false => Some(Endpoint::new(label, 0)?.host().to_owned()),
    };
    let labels = host.strip_suffix('.').unwrap_or(host).split('.').map(spelt);
    Some(labels.collect::<Option<Vec<_>>>()?.join("."))
}

/// The rules or the grants of the `network` surface.
#[derive(Debug)]
pub(crate) struct NetworkRules {
    by_host: Index<(HostPattern, Arc<Rule>)>,
    /// Whether there is any rule, even one that can match nothing.
    pub is_written: bool,
}

impl NetworkRules {
    pub fn compile(rules: impl IntoIterator<Item = Arc<Rule>>) -> Self {
        let mut rules = rules.into_iter().peekable();
        let entry = |rule: Arc<Rule>| {
            let pattern = HostPattern::of_rule(&rule)?;
            Some((pattern.host.clone(), (pattern, rule)))
        };
        Self { is_written: rules.peek().is_some(), by_host: rules.filter_map(entry).collect() }
    }

    /// The last rule that matches.
    pub fn last(&self, endpoint: &Endpoint) -> Option<&Rule> {
        self.last_where(endpoint, |_, _| true)
    }

    /// The last rule that matches and has no wildcard in its host.
    pub fn last_naming(&self, endpoint: &Endpoint) -> Option<&Rule> {
        self.last_where(endpoint, |pattern, _| pattern.is_exact())
    }

    /// The last rule that matches and is not for every host.
    pub fn last_targeted(&self, endpoint: &Endpoint) -> Option<&Rule> {
        self.last_where(endpoint, |pattern, _| !wildcard::is_catch_all(&pattern.host))
    }

    /// Whether a deny names it, even if a later rule overrides that.
    pub fn has_deny(&self, endpoint: &Endpoint) -> bool {
        self.last_where(endpoint, |_, rule| rule.is_targeted_deny()).is_some()
    }

    /// Whether an allow names `host`, with any port.
    pub fn has_allow_naming(&self, host: &str) -> bool {
        let mut matching = self.by_host.matching(host);
        matching.any(|(pattern, rule)| pattern.is_exact() && rule.action == Action::Allow)
    }

    fn last_where(
        &self,
        endpoint: &Endpoint,
        admits: impl Fn(&HostPattern, &Rule) -> bool,
    ) -> Option<&Rule> {
        let is_address = endpoint.address().is_some() || endpoint.is_loopback();
        let fits = |(pattern, rule): &&(HostPattern, Arc<Rule>)| {
            pattern.port.is_none_or(|port| port == endpoint.port())
                && (is_address || !pattern.is_for_addresses())
                && admits(pattern, rule)
        };
        let spellings =
            [endpoint.host()].into_iter().chain(endpoint.is_loopback().then_some("127.0.0.1"));
        let found = spellings.filter_map(|host| self.by_host.matching(host).find(fits));
        found.map(|(_, rule)| rule.as_ref()).max_by_key(|rule| rule.order)
    }
}
