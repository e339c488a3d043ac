//! Which facts a verdict still lacks, all named at once.

use std::collections::BTreeSet;

use crate::analysis::{Location, Subject};
use crate::{Analysis, Facts, NeedFacts};

pub(super) fn check(analysis: &Analysis, facts: &Facts) -> Result<(), NeedFacts> {
    let (mut paths, mut globs) = (BTreeSet::new(), BTreeSet::new());
    let mut need = |path: &String| {
        if !path.is_empty() && !facts.paths.contains_key(path) {
            paths.insert(path.clone());
        }
    };
    let mut on_disk = false;
    let managed = analysis.managed.iter().flat_map(|managed| &managed.findings);
    for finding in analysis.findings.iter().chain(managed) {
        let Subject::Path(used) = &finding.subject else { continue };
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
        on_disk = true;
    }
    if on_disk {
        [&analysis.run_dir, &analysis.home, &analysis.state_dir].into_iter().for_each(need);
    }
    if paths.is_empty() && globs.is_empty() {
        return Ok(());
    }
    Err(NeedFacts { paths: paths.into_iter().collect(), globs: globs.into_iter().collect() })
}
