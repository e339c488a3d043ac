//! The policies that the server keeps: `set`, `reset`, `show`, `history`, `rules` and `monitor`.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, Result};
use byleave_domain::ids;
use byleave_policy::Warning;
use byleave_proto::v1::{
    GetPolicyRequest, ListPoliciesRequest, ListRulesRequest, Policy, Scope, SetPolicyRequest,
};

use super::{ScopeArgs, file, lint};
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record::time, table, text};

pub async fn set(
    path: &Path,
    replaces: Option<u64>,
    scope: &ScopeArgs,
    format: Format,
) -> Result<()> {
    let (client, text) = (Client::admin()?, file::read(path)?);
    let not_set = || format!("{} was not set", path.display());
    let warnings = byleave_policy::lint(text.as_bytes()).with_context(not_set)?;
    let scope = scope.resolve(&client).await?;
    let stored = match replaces {
        Some(version) => replace(&client, &scope.unwrap_or_default(), version, text).await,
        None => store(&client, scope, text, None).await,
    };
    report(&stored.with_context(not_set)?, path, &warnings, format)
}

/// Prints that the file at `path` is now in force.
pub fn report(policy: &Policy, path: &Path, warnings: &[Warning], format: Format) -> Result<()> {
    if format.json {
        return json::print([("policy", json::one(policy)?), ("warnings", lint::json(warnings))]);
    }
    output::write(&lint::lines(path, warnings))?;
    output::print(&in_force(policy))
}

pub async fn reset(text: &str, format: Format) -> Result<()> {
    let policy = store(&Client::admin()?, None, text.to_owned(), None).await?;
    if format.json {
        return json::print([("policy", json::one(&policy)?)]);
    }
    output::print(&in_force(&policy))
}

pub async fn store(
    client: &Client,
    scope: Option<Scope>,
    text: String,
    monitor: Option<bool>,
) -> Result<Policy> {
    let request = SetPolicyRequest {
        request_id: ids::request_id(),
        text,
        scope,
        monitor,
        ..Default::default()
    };
    Ok(client.call(rpc!(permission.set_policy), request).await?.policy.unwrap_or_default())
}

/// Sets a scope's policy, unless someone has changed it since `version`.
pub async fn replace(client: &Client, scope: &Scope, version: u64, text: String) -> Result<Policy> {
    let request = SetPolicyRequest {
        request_id: ids::request_id(),
        text,
        scope: Some(scope.clone()),
        monitor: None,
        replaces_version: Some(version),
    };
    Ok(client.call(rpc!(permission.set_policy), request).await?.policy.unwrap_or_default())
}

/// A scope's policy in force, or an empty one of version 0.
pub async fn latest(client: &Client, scope: &Scope) -> Result<Policy> {
    if *scope != Scope::default() && current(client, Some(scope.clone())).await?.is_none() {
        return Ok(Policy { text: "{\n  \"permission\": {}\n}\n".into(), ..Policy::default() });
    }
    get(client, Some(scope.clone()), 0).await
}

/// A scope's policy in force, without its text, if it was ever set.
async fn current(client: &Client, scope: Option<Scope>) -> Result<Option<Policy>> {
    let scope = Some(scope.unwrap_or_default());
    let request = ListPoliciesRequest { scope, in_force: true, ..Default::default() };
    Ok(client.list(rpc!(permission.list_policies), request).await?.pop())
}

/// The text in force in a scope. Only the default scope always has one.
pub async fn text_in(client: &Client, scope: Scope) -> Result<Option<String>> {
    if scope != Scope::default() && current(client, Some(scope.clone())).await?.is_none() {
        return Ok(None);
    }
    Ok(Some(get(client, Some(scope), 0).await?.text))
}

async fn get(client: &Client, scope: Option<Scope>, version: u64) -> Result<Policy> {
    let request = GetPolicyRequest { scope, version };
    Ok(client.call(rpc!(permission.get_policy), request).await?.policy.unwrap_or_default())
}

pub fn in_force(policy: &Policy) -> String {
    let Policy { version, scope, .. } = policy;
    let mode = if policy.monitor { ", in monitor mode" } else { "" };
    text::line(&format!("Policy version {version} is in force in the scope {scope}{mode}."))
}

pub async fn show(version: Option<u64>, scope: &ScopeArgs, format: Format) -> Result<()> {
    let client = Client::admin()?;
    let policy = get(&client, scope.resolve(&client).await?, version.unwrap_or(0)).await?;
    if format.json {
        json::print([("policy", json::one(&policy)?)])
    } else if io::stdout().is_terminal() {
        output::print(&printable(&policy.text))
    } else {
        output::write(&policy.text)
    }
}

pub fn printable(policy: &str) -> String {
    text::block("", &policy.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub async fn history(in_force: bool, scope: &ScopeArgs, format: Format) -> Result<()> {
    let client = Client::admin()?;
    let scope = scope.resolve(&client).await?;
    let request = ListPoliciesRequest { scope, in_force, ..Default::default() };
    let policies = client.list(rpc!(permission.list_policies), request).await?;
    if format.json {
        return json::print([("policies", json::list(&policies)?)]);
    }
    let rows = policies.into_iter().map(|policy| {
        let Policy { scope, version, author, created_at, monitor, rule_count, .. } = policy;
        let mode = if monitor { "monitor" } else { "enforce" };
        [scope, version.to_string(), time(created_at), author, rule_count.to_string(), mode.into()]
    });
    let none = "No policy has been set here. Set one with `byleave policy set FILE`.";
    output::print(&table(["SCOPE", "VERSION", "TIME", "AUTHOR", "RULES", "MODE"], rows, none))
}

pub async fn rules(unused: bool, scope: &ScopeArgs, format: Format) -> Result<()> {
    let client = Client::admin()?;
    let request = ListRulesRequest { scope: scope.resolve(&client).await?, ..Default::default() };
    let mut rules = client.list(rpc!(permission.list_rules), request).await?;
    rules.retain(|used| !unused || used.hits == 0);
    if format.json {
        return json::print([("rules", json::list(&rules)?)]);
    }
    let rows = rules.into_iter().map(|used| {
        let action = match used.conditional_action.as_str() {
            "" => used.action().to_string(),
            conditional => conditional.to_owned(),
        };
        let rule = used.rule.unwrap_or_default();
        [used.hits.to_string(), time(used.last_hit_at), action, rule.surface, rule.pattern]
    });
    output::print(&table(["HITS", "LAST", "ACTION", "SURFACE", "PATTERN"], rows, "No rules."))
}

pub async fn monitor(on: Option<bool>, scope: &ScopeArgs, format: Format) -> Result<()> {
    let client = Client::admin()?;
    let scope = scope.resolve(&client).await?;
    let policy = match on {
        Some(_) => Some(store(&client, scope, String::new(), on).await?),
        None => current(&client, scope).await?,
    };
    let monitor = policy.is_some_and(|policy| policy.monitor);
    if format.json {
        return json::print([("monitor", monitor.into())]);
    }
    output::print(match monitor {
        true => "Monitor mode is on: only built-in and managed rules hold calls in this scope.",
        false => "Monitor mode is off in this scope.",
    })
}
