//! Which facts a verdict still lacks, all named at once.

use crate::analysis::{Location, Subject};
use crate::{Analysis, Facts, NeedFacts};

pub(super) fn check(analysis: &Analysis, facts: &Facts) -> Result<(), NeedFacts> {
    let (mut paths, mut globs) = (Vec::new(), Vec::new());
    let mut need = |path: &String| {
        if !path.is_empty() && !facts.paths.contains_key(path) {
            paths.push(path.clone());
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
                    None => globs.push(pattern.clone()),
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
    for needed in [&mut paths, &mut globs] {
        needed.sort_unstable();
        needed.dedup();
    }
    Err(NeedFacts { paths, globs })
}
