//! The policies that the hosts' rule files would change.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use byleave_hosts::import::{self, Addition, Note, Source};
use byleave_policy::NewRule;
use byleave_proto::v1::{GetPolicyRequest, ListPoliciesRequest, Project, Scope};

use super::rule_files::{Author, RuleFile, RuleFiles, Unreadable};
use byleave_client::{Client, rpc};

/// What becomes of the rule files.
#[derive(Default)]
pub struct Rules {
    /// Wider scopes come first.
    pub updates: Vec<Update>,
    pub unreadable: Vec<Unreadable>,
}

/// A scope, whose project may have no id yet.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub agent: String,
    pub in_project: bool,
}

/// What the files for one scope add to its policy.
pub struct Update {
    pub scope: Target,
    pub files: Vec<PathBuf>,
    /// The new policy, unless it stays as it is.
    pub text: Option<String>,
    pub replaces_version: u64,
    pub added: Vec<NewRule>,
    /// The allows of a repository that nobody has trusted or reviewed.
    pub withheld: Vec<NewRule>,
    pub notes: Vec<Note>,
}

impl Rules {
    /// A stranger's allows are added only if `is_reviewed`.
    pub async fn plan(
        client: &Client,
        found: RuleFiles,
        project: Option<&Project>,
        is_reviewed: bool,
    ) -> Result<Self> {
        let groups = by_scope(found.read);
        let mut rules = Self { updates: Vec::new(), unreadable: found.unreadable };
        for (scope, files) in &groups {
            let (mut wider, mut earlier) = (Vec::new(), Vec::new());
            for other in scope.wider() {
                let planned = rules.updates.iter().find(|update| update.scope == other);
                wider.extend(match planned.and_then(|update| update.text.clone()) {
                    Some(text) => Some(text),
                    None => in_force(client, &other, project).await?.0,
                });
                earlier.extend(groups.get(&other).into_iter().flatten().map(|file| &file.source));
            }
            let wider = Vec::from_iter(wider.iter().map(String::as_str));
            let (policy, version) = in_force(client, scope, project).await?;
            let mut update = Update::none(scope, files, version);
            let (unreviewed, own): (Vec<_>, Vec<_>) =
                files.iter().partition(|file| file.author == Author::Stranger && !is_reviewed);
            for (files, only_restrictions) in [(unreviewed, true), (own, false)] {
                let sources = Vec::from_iter(files.iter().map(|file| &file.source));
                let extended = import::extend(Addition {
                    policy: update.text.as_deref().or(policy.as_deref()),
                    wider: &wider,
                    sources: &sources,
                    earlier_sources: &earlier,
                    only_restrictions,
                });
                match extended {
                    Ok(extended) => update.take(extended),
                    Err(error) => rules.unreadable.extend(files.iter().map(|file| Unreadable {
                        path: file.path.clone(),
                        why: format!("its rules do not fit in the policy: {error}"),
                    })),
                }
                earlier.extend(sources);
            }
            rules.updates.push(update);
        }
        Ok(rules)
    }
}

impl Update {
    fn none(scope: &Target, files: &[RuleFile], replaces_version: u64) -> Self {
        Self {
            scope: scope.clone(),
            files: files.iter().map(|file| file.path.clone()).collect(),
            text: None,
            replaces_version,
            added: Vec::new(),
            withheld: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn take(&mut self, extended: import::Extended) {
        self.text = extended.text.or(self.text.take());
        self.added.extend(extended.added);
        self.withheld.extend(extended.withheld);
        for note in extended.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

impl Target {
    /// The scopes that apply wherever this one does, weakest first.
    fn wider(&self) -> Vec<Self> {
        let project = Self { agent: String::new(), in_project: self.in_project };
        let agent = Self { agent: self.agent.clone(), in_project: false };
        let mut wider = Vec::new();
        for scope in [Self::default(), project, agent] {
            if scope != *self && !wider.contains(&scope) {
                wider.push(scope);
            }
        }
        wider
    }
}

/// A file's rules for single agents go to those agents' scopes.
fn by_scope(files: Vec<RuleFile>) -> BTreeMap<Target, Vec<RuleFile>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for RuleFile { path, author, source } in files {
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".md"));
        let mut parts: Vec<(String, Source)> = source.agents();
        parts.push((name.unwrap_or_default().to_owned(), source));
        for (agent, source) in parts {
            let scope = Target { agent, in_project: author != Author::User };
            groups.entry(scope).or_default().push(RuleFile { path: path.clone(), author, source });
        }
    }
    groups
}

/// A scope's policy, if it has one, and its version.
async fn in_force(
    client: &Client,
    target: &Target,
    project: Option<&Project>,
) -> Result<(Option<String>, u64)> {
    let project_id = match project {
        _ if !target.in_project => String::new(),
        Some(project) => project.id.clone(),
        None => return Ok((None, 0)),
    };
    let scope = Some(Scope { project_id, agent: target.agent.clone(), ..Scope::default() });
    let set = ListPoliciesRequest { scope: scope.clone(), in_force: true, ..Default::default() };
    if *target != Target::default()
        && client.list(rpc!(permission.list_policies), set).await?.is_empty()
    {
        return Ok((None, 0));
    }
    let found = client.call(rpc!(permission.get_policy), GetPolicyRequest { scope, version: 0 });
    let policy = found.await?.policy.unwrap_or_default();
    Ok((Some(policy.text), policy.version))
}
