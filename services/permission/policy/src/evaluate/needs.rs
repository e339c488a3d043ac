//! Which facts a verdict still lacks, all named at once.

use std::collections::{BTreeMap, BTreeSet};

use super::run_dir;
use crate::findings::{Command, Location, Subject};
use crate::rules::{Rules, Watch};
use crate::{Analysis, Facts, NeedFacts, Policy, host_files, paths, programs};

pub(super) fn check(policy: &Policy, analysis: &Analysis, facts: &Facts) -> Result<(), NeedFacts> {
    let all_rules = || {
        let managed = policy.managed.iter().map(|managed| &managed.rules);
        [&policy.rules].into_iter().chain(managed)
    };
    let (mut paths, mut globs, mut searches) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    let mut need = |path: &String| {
        if !path.is_empty() && !facts.paths.contains_key(path) {
            paths.insert(path.clone());
        }
    };
    let mut on_disk = false;
    let managed = analysis.managed.iter().flat_map(|managed| &managed.findings);
    for finding in analysis.findings.iter().chain(managed) {
        match &finding.subject {
            Subject::Path(used) => {
                used.unless_directories.iter().for_each(&mut need);
                if let Location::Disk(path) | Location::Glob { literal: path, .. } = &used.location
                    && analysis.can_confine
                {
                    run_dir::temp_entry(&paths::normalise(path)).iter().for_each(&mut need);
                }
                match &used.location {
                    Location::Name { .. } => continue,
                    Location::Disk(path) => need(path),
                    Location::Glob { pattern, literal } => {
                        need(literal);
                        match facts.globs.get(pattern) {
                            Some(matches) => matches.iter().flatten().for_each(&mut need),
                            None => drop(globs.insert(pattern.clone())),
                        }
                    }
                }
            }
            Subject::Search(used) if all_rules().any(|rules| rules.watches(used)) => {
                need(&used.root);
                used.unless_directories.iter().chain(&used.if_directory).for_each(&mut need);
                match facts.searches.get(&used.search.id) {
                    Some(matches) => matches.iter().flatten().for_each(&mut need),
                    None => drop(searches.insert(&used.search.id, &used.search)),
                }
            }
            _ => continue,
        }
        on_disk = true;
    }
    if on_disk {
        [&analysis.run_dir, &analysis.home, &analysis.state_dir].into_iter().for_each(&mut need);
    }
    if analysis.can_confine {
        commands(analysis).filter_map(run_dir::checkout_path).for_each(|path| need(&path));
    }
    if analysis.can_confine || run_dir::wants_snapshot(analysis) {
        paths.extend(run_dir::is_restorable(analysis, facts).err().into_iter().flatten());
    }
    let mut git = git_directories(policy, analysis);
    git.retain(|directory| !facts.git.contains_key(directory));
    if paths.is_empty() && globs.is_empty() && searches.is_empty() && git.is_empty() {
        return Ok(());
    }
    let patterns = |wanted: bool, watch: fn(&Rules) -> &Watch| {
        let rules = all_rules().filter(|_| wanted);
        rules.flat_map(|rules| watch(rules).patterns.clone()).collect()
    };
    let may_meet_tracked = !(globs.is_empty() && searches.is_empty())
        || paths.iter().any(|path| all_rules().any(|rules| rules.watched_tracked.matches(path)));
    let mut watched: Vec<_> = patterns(!searches.is_empty(), |rules| &rules.watched_reads);
    if !searches.is_empty() {
        watched.extend(BTreeSet::from_iter(host_files::sign_in_patterns(analysis.hosts)));
    }
    Err(NeedFacts {
        watched,
        git: git.into_iter().collect(),
        check_tracked: patterns(may_meet_tracked, |rules| &rules.watched_tracked),
        paths: paths.into_iter().collect(),
        globs: globs.into_iter().collect(),
        searches: searches.into_values().cloned().collect(),
    })
}

fn commands(analysis: &Analysis) -> impl Iterator<Item = &Command> {
    analysis.findings.iter().filter_map(|finding| match &finding.subject {
        Subject::Command(command) => Some(command),
        _ => None,
    })
}

/// Where git runs in a call that may leave the sandbox unasked, and the run's own directory.
fn git_directories(policy: &Policy, analysis: &Analysis) -> BTreeSet<String> {
    /// Each costs a process. In further ones git is not trusted.
    const MOST: usize = 4;
    let may_leave = || {
        analysis.asks_outside
            || policy.rules.lets_out
            || commands(analysis).any(|command| programs::needs_sign_in(&command.words))
    };
    let all = commands(analysis).filter_map(|command| command.git_directory.as_ref());
    let all = BTreeSet::from_iter(all.filter(|_| analysis.can_confine));
    if all.is_empty() || analysis.run_dir.is_empty() || !may_leave() {
        return BTreeSet::new();
    }
    all.into_iter().take(MOST).chain([&analysis.run_dir]).cloned().collect()
}
