//! `byleave policy allow`, `ask` and `deny`

use std::path::Path;

use anyhow::{Context, Result};
use byleave_client::Client;
use byleave_output::{self as output, Format, json, text};
use byleave_policy::{Action, NewRule, PolicyFile};
use byleave_proto::v1::{Policy, Scope};
use clap::builder::NonEmptyStringValueParser as Text;
use serde_json::json;

use super::{ScopeArgs, stored};

/// How often a rule is added anew, when someone else changes the policy meanwhile.
const RETRIES: usize = 20;

/// How many other rules a note names.
const NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// bash, edit (any change to a file), read, network, mcp, or another surface of a policy
    #[arg(value_parser = Text::new())]
    surface: String,
    /// What it matches, in quotes; * is any text, and a path starts at the project's top
    #[arg(value_parser = Text::new())]
    pattern: String,
    #[command(flatten)]
    scope: ScopeArgs,
}

/// What adding a rule came to.
struct Added {
    policy: Policy,
    rules: Vec<NewRule>,
    notes: Vec<String>,
    is_changed: bool,
}

pub async fn add(action: Action, args: Args, format: Format) -> Result<()> {
    let client = Client::admin()?;
    let scope = args.scope.resolve(&client).await?.unwrap_or_default();
    let mut rule = NewRule { surface: args.surface, pattern: args.pattern, action };
    if rule.is_of_paths() && Path::new(&rule.pattern).is_dir() && !rule.pattern.ends_with('/') {
        rule.pattern.push('/');
    }
    let added = add_to_latest(&client, &scope, &rule).await.context("no rule was added")?;
    if format.json {
        let rules = added.rules.iter().map(|NewRule { surface, pattern, action }| {
            json!({"surface": surface, "pattern": pattern, "action": action.as_str()})
        });
        let policy = json::one(&added.policy)?;
        return json::print([
            ("policy", policy),
            ("rules", rules.collect()),
            ("notes", added.notes.into()),
        ]);
    }
    let pattern = added.rules.first().map_or(&rule.pattern, |it| &it.pattern);
    let verdict = match action {
        Action::Allow => "is allowed",
        Action::Ask => "asks",
        Action::Deny => "is denied",
    };
    let when = if added.is_changed { "From now on" } else { "As before" };
    let said = format!("{when}, {} `{pattern}` {verdict}.", rule.surface);
    let lines = [said].into_iter().chain(added.notes).map(|line| text::line(&line));
    output::print(&Vec::from_iter(lines.chain([stored::in_force(&added.policy)])).join("\n"))
}

async fn add_to_latest(client: &Client, scope: &Scope, rule: &NewRule) -> Result<Added> {
    // The managed policy is evaluated apart from the others.
    let inherited = match *scope == Scope::default() || scope.managed {
        true => PolicyFile::default(),
        false => {
            PolicyFile::parse(stored::latest(client, &Scope::default()).await?.text.as_bytes())?
        }
    };
    let mut old = stored::latest(client, scope).await?;
    let mut retries = 0..RETRIES;
    loop {
        let edited = rule.add_to(&old.text, &inherited)?;
        let own = PolicyFile::parse(edited.text.as_bytes())?;
        let notes = edited.added.first().map(|it| notes(it, &own, &inherited)).unwrap_or_default();
        let (rules, is_changed) = (edited.added, edited.text != old.text);
        if !is_changed {
            return Ok(Added { policy: old, rules, notes, is_changed });
        }
        match stored::replace(client, scope, old.version, edited.text).await {
            Ok(policy) => return Ok(Added { policy, rules, notes, is_changed }),
            Err(error) => {
                let latest = stored::latest(client, scope).await?;
                if latest.version == old.version || retries.next().is_none() {
                    return Err(error);
                }
                old = latest;
            }
        }
    }
}

/// Where the rule meets stricter ones that it does not name.
fn notes(rule: &NewRule, own: &PolicyFile, inherited: &PolicyFile) -> Vec<String> {
    let note = |start: &str, rules: Vec<(&str, Action)>| {
        let named = rules.iter().take(NAMED).map(|(pattern, _)| format!("`{pattern}`"));
        let more = (rules.len() > NAMED).then(|| format!("and {} more", rules.len() - NAMED));
        let list = Vec::from_iter(named.chain(more)).join(", ");
        (!rules.is_empty()).then(|| format!("{start}: {list}."))
    };
    // A repeated key keeps its old place, so the rules that followed it still do.
    let is_repeated = |(surface, pattern, _)| surface == rule.surface && pattern == rule.pattern;
    let (mut kept, mut lifted) = (rule.stricter_within(own), rule.stricter_within(inherited));
    if inherited.rules().any(is_repeated) {
        kept.append(&mut lifted);
    }
    let kept = note("These stricter rules still hold", kept);
    let lifted = note("In this scope it overrides these stricter rules of the default one", lifted);
    kept.into_iter().chain(lifted).collect()
}
