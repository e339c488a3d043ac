//! Conversions between the API's messages and the policy engine's values.

use byleave_domain::{Error, Result, Stamp};
use byleave_policy as policy;
use byleave_proto::v1;

/// Parses a policy's text.
pub fn policy_file(text: &str) -> Result<policy::PolicyFile> {
    policy::PolicyFile::parse(text.as_bytes())
        .map_err(|error| Error::InvalidPolicy(error.to_string()))
}

/// Whose a recorded decision is.
pub fn stamp(decision: &v1::Decision) -> Stamp {
    decision.stamp.clone().map(Stamp::from).unwrap_or_default()
}

/// What a client found on its disk, for the engine.
pub fn facts(facts: &v1::Facts) -> policy::Facts {
    let path = |fact: &v1::PathFact| {
        let kind = match fact.kind() {
            _ if !fact.resolved.starts_with('/') => policy::PathKind::Unresolved,
            v1::PathKind::Missing => policy::PathKind::Missing,
            v1::PathKind::File => policy::PathKind::File,
            v1::PathKind::Directory => policy::PathKind::Directory,
            v1::PathKind::Unspecified => policy::PathKind::Unresolved,
        };
        (fact.path.clone(), policy::PathFact { resolved: fact.resolved.clone(), kind })
    };
    let glob = |fact: &v1::GlobFact| {
        (fact.pattern.clone(), (!fact.incomplete).then(|| fact.matches.clone()))
    };
    let search =
        |fact: &v1::SearchFact| (fact.id.clone(), (!fact.incomplete).then(|| fact.matches.clone()));
    let git = |v1::GitFact { path, git_dir, has_submodules, finds_none }| {
        (path, policy::GitFact { git_dir, has_submodules, finds_none })
    };
    policy::Facts {
        git: facts.git.iter().cloned().map(git).collect(),
        searches: facts.searches.iter().map(search).collect(),
        tracked: facts.tracked.iter().cloned().collect(),
        paths: facts.paths.iter().map(path).collect(),
        globs: facts.globs.iter().map(glob).collect(),
    }
}

/// What the engine needs looked up, for a client.
pub fn need(need: policy::NeedFacts) -> v1::NeedFacts {
    let policy::NeedFacts { paths, globs, searches, watched, check_tracked, git } = need;
    let searches = searches.into_iter().map(search).collect();
    v1::NeedFacts { paths, globs, searches, watched, check_tracked, git, ..Default::default() }
}

fn search(policy::Search { id, roots, cwd, traversal }: policy::Search) -> v1::Search {
    let ignore_files = match traversal.ignore_files {
        policy::IgnoreFiles::None => v1::IgnoreFiles::Unspecified,
        policy::IgnoreFiles::Git => v1::IgnoreFiles::Git,
        policy::IgnoreFiles::Ripgrep => v1::IgnoreFiles::Ripgrep,
    };
    let symlinks = match traversal.symlinks {
        policy::Symlinks::Skip => v1::Symlinks::Unspecified,
        policy::Symlinks::Files => v1::Symlinks::Files,
        policy::Symlinks::Follow => v1::Symlinks::Follow,
    };
    v1::Search {
        id,
        roots,
        cwd,
        // Zero means no limit there, so a depth of none is taken as one.
        max_depth: traversal.max_depth.map_or(0, |depth| depth.max(1)),
        skip_hidden: traversal.skip_hidden,
        ignore_files: ignore_files.into(),
        symlinks: symlinks.into(),
        globs: traversal.globs,
        types: traversal.types,
        only_names: traversal.only_names,
        skip_names: traversal.skip_names,
        skip_directories: traversal.skip_directories,
    }
}

/// The API's name for an action.
pub fn verdict(action: policy::Action) -> v1::Verdict {
    match action {
        policy::Action::Allow => v1::Verdict::Allow,
        policy::Action::Ask => v1::Verdict::Ask,
        policy::Action::Deny => v1::Verdict::Deny,
    }
}

/// The parts, strictest first.
pub fn parts(verdict: &policy::Verdict) -> Vec<&policy::Part> {
    let mut parts: Vec<_> = verdict.parts.iter().collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.action));
    parts
}

/// A part with its value shortened. Its span, or an ask's evidence, leads to the whole.
pub fn part(part: &policy::Part) -> v1::Part {
    let span = part.span.clone().unwrap_or_default();
    v1::Part {
        surface: part.surface.clone(),
        value: byleave_domain::limits::clip(&part.value, 1000).into_owned(),
        verdict: verdict(part.action).into(),
        cause: part.cause.as_str().to_owned(),
        rule: part.rule.clone().map(rule),
        reason: part.reason.clone(),
        start: u32::try_from(span.start).unwrap_or_default(),
        end: u32::try_from(span.end).unwrap_or_default(),
        considered: Vec::new(),
    }
}

/// A rule as the API shows it, where a grant has the scope `grant:<id>`.
pub fn rule(policy::RuleRef { surface, pattern, origin }: policy::RuleRef) -> v1::RuleRef {
    let (scope, version) = match origin {
        policy::RuleOrigin::Policy { scope, version } => (scope, version),
        policy::RuleOrigin::Grant { id } => (format!("grant:{id}"), 0),
    };
    v1::RuleRef { surface, pattern, scope, version }
}

/// A further config directory of a host.
pub fn account(dir: &v1::ConfigDir) -> policy::Account {
    policy::Account { host: dir.host.clone(), config_dir: dir.path.clone() }
}

/// The limits that a gate shows. An unspecified scope forbids grants.
pub fn grant_limits(limits: policy::GrantLimits) -> v1::GrantLimits {
    let scope = match limits.reach {
        policy::GrantReach::None => v1::GrantScope::Unspecified,
        policy::GrantReach::Run => v1::GrantScope::Run,
        policy::GrantReach::Project => v1::GrantScope::Project,
    };
    let seconds = limits.max_age.map_or(0, |age| age.as_secs());
    let max_seconds = u32::try_from(seconds).unwrap_or(u32::MAX);
    v1::GrantLimits { scope: scope.into(), max_seconds, custom_patterns: limits.custom_patterns }
}
