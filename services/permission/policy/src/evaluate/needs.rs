//! Which facts a verdict still lacks, all named at once.

use std::collections::{BTreeMap, BTreeSet};

use crate::findings::{Location, Subject};
use crate::rules::{Rules, Watch};
use crate::{Analysis, Facts, NeedFacts, Policy, host_files};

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
        [&analysis.run_dir, &analysis.home, &analysis.state_dir].into_iter().for_each(need);
    }
    if paths.is_empty() && globs.is_empty() && searches.is_empty() {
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
        check_tracked: patterns(may_meet_tracked, |rules| &rules.watched_tracked),
        paths: paths.into_iter().collect(),
        globs: globs.into_iter().collect(),
        searches: searches.into_values().cloned().collect(),
    })
}
