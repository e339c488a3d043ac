//! Connections and fetches, under the `network` surface.

use std::net::IpAddr;

use byleave_tool_call::Tool;

use super::{Evaluator, quote};
use crate::endpoint::Endpoint;
use crate::findings::{Connection, Subject};
use crate::grants::GrantNeed;
use crate::rules::{Rule, network::NETWORK};
use crate::{Action, Analysis, Cause, Facts, Grants, Part, Place, Policy, Verdict, paths};

impl Policy {
    /// Whether it, or its managed policy, has `network` rules. With none the network is open.
    pub fn limits_network(&self) -> bool {
        self.rules.network.is_written || self.managed.as_deref().is_some_and(Self::limits_network)
    }

    /// The verdict on a connection. `address` is the private one that its name resolved to.
    pub fn connection(
        &self,
        endpoint: &Endpoint,
        address: Option<IpAddr>,
        grants: &Grants,
    ) -> Verdict {
        let mut analysis = Analysis::at(Place::default());
        let connection = Connection { endpoint: endpoint.clone(), address };
        analysis.push(Subject::Connection(connection), None);
        analysis.managed = Some(Box::new(analysis.clone()));
        // It needs no facts, and a verdict without parts asks.
        self.evaluate_with(&analysis, &Facts::default(), grants)
            .unwrap_or_else(|_| Verdict::from_parts(Vec::new()))
    }

    /// Whether any port of the private `host` may be allowed, which spares looking at each.
    pub fn may_allow_private(&self, host: &str, grants: &Grants) -> bool {
        let mut named = [&self.rules.network].into_iter().chain(grants.network.as_ref());
        !self.rules.network.is_written || named.any(|rules| rules.has_allow_naming(host))
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn connection(&mut self, connection: &Connection) {
        if self.rules.network.is_written {
            return self.ruled_connection(connection, None);
        }
        let (value, why) = (connection.endpoint.to_string(), "the policy has no network rules");
        self.unruled(NETWORK, &value, Action::Allow, Cause::Fallback, why);
    }

    /// A `web_fetch` rule decides the URLs that no `network` rule matches, and can only tighten
    /// for the others.
    pub(super) fn fetch(&mut self, urls: &[String]) {
        let (rules, tool) = (self.rules, Tool::WebFetch.name());
        let own = rules.other_tool(tool);
        let (files, remote): (Vec<_>, Vec<_>) =
            urls.iter().partition(|url| paths::from_file_url(url).is_some());
        if own.is_some() || !rules.network.is_written || remote.is_empty() || !files.is_empty() {
            self.ruled(tool, tool, own, &[GrantNeed::Tool(tool)]);
        }
        for url in remote.into_iter().filter(|_| rules.network.is_written) {
            let Some(endpoint) = Endpoint::of_url(url) else {
                let why = "the host that it names cannot be read";
                self.unruled(NETWORK, url, Action::Ask, Cause::Unreadable, why);
                continue;
            };
            let is_left = own.is_some() && rules.network.last(&endpoint).is_none();
            if !is_left || endpoint.is_private() {
                self.ruled_connection(&Connection { endpoint, address: None }, own);
            }
        }
    }

    /// `otherwise` stands in for the fallback.
    fn ruled_connection(&mut self, connection: &Connection, otherwise: Option<&'a Rule>) {
        let (rules, endpoint) = (self.rules, &connection.endpoint);
        let (value, need) = (endpoint.to_string(), [GrantNeed::Connection(connection)]);
        let rule = rules.network.last(endpoint).or(otherwise);
        if !connection.is_private() || rules.action(rule) == Action::Deny {
            return self.ruled(NETWORK, &value, rule, &need);
        }
        let resolved = connection.address.map(|address| Endpoint::at(address, endpoint.port()));
        let by_name = rules.network.last_naming(endpoint);
        let denying_address = resolved.as_ref().and_then(|it| rules.network.last_targeted(it));
        let denying_address = denying_address.filter(|deny| {
            deny.action == Action::Deny && by_name.is_none_or(|named| named.order < deny.order)
        });
        let named = by_name.or_else(|| rules.network.last_naming(resolved.as_ref()?));
        let named = named.filter(|named| {
            rule.is_some_and(|rule| rule.order == named.order)
                || (named.action == Action::Allow && rules.action(rule) == Action::Allow)
        });
        match denying_address.or(named) {
            Some(rule) => self.ruled(NETWORK, &value, Some(rule), &need),
            None => self.unnamed_private(connection, rule.or(rules.fallback.as_deref())),
        }
    }

    /// Asks about a private address that only `rule`, with its wildcard, speaks of.
    fn unnamed_private(&mut self, connection: &Connection, rule: Option<&Rule>) {
        let value = connection.endpoint.to_string();
        let (action, cause, rule, said) = match self.granted(&[GrantNeed::Connection(connection)]) {
            Some(grant) => {
                let said =
                    format!("is allowed by the remembered approval `{}`", grant.source.pattern);
                (Action::Allow, Cause::Grant, Some(grant), said)
            }
            None => {
                let what = match connection.address {
                    _ if connection.endpoint.is_loopback() => "is on this machine".to_owned(),
                    Some(address) => format!("leads to the private address {address}"),
                    None => "is private".to_owned(),
                };
                let said = format!("needs approval: it {what}, and no network rule names it");
                // An allow is no objection, which matters in the managed policy.
                let asking = rule.filter(|rule| rule.action != Action::Allow);
                (Action::Ask, Cause::PrivateAddress, asking, said)
            }
        };
        let (reason, rule) =
            (format!("{} {said}.", quote(&value)), rule.map(|it| it.source.clone()));
        let surface = NETWORK.to_owned();
        self.push(Part { surface, value, span: None, action, cause, rule, reason });
    }
}
