//! What both fuzz targets do with a policy and a call.

use byleave_policy::{
    CallRef, Facts, Layer, NeedFacts, PathFact, PathKind, Place, Policy, PolicyFile, Safeguards,
    Verdict,
};
use serde_json::Value;

const PLACE: Place = Place {
    cwd: "/r/home/project/src",
    run_dir: "/r/home/project",
    home: "/r/home",
    state_dir: "/r/home/.state/byleave",
    hosts: &[],
    accounts: &[],
    safeguards: Safeguards { sandbox: true, snapshots: true, writable_path: false },
    is_scratch: true,
};

/// Compiles a file over the starter policy.
pub fn compile(file: PolicyFile) -> Policy {
    let files = PolicyFile::parse(byleave_policy::STARTER.as_bytes()).into_iter().chain([file]);
    let layers = files.map(|file| Layer { scope: "fuzz".into(), version: 1, file });
    Policy::compile(&layers.collect::<Vec<_>>())
}

/// Evaluates a call, unless it is over a limit. Panics if one round of facts is not enough.
pub fn decide(policy: &Policy, tool: &str, input: &Value) -> Option<Verdict> {
    let analysis = policy.analyse(CallRef { tool, input }, PLACE).ok()?;
    let verdict = policy
        .evaluate(&analysis, &Facts::default())
        .or_else(|need| policy.evaluate(&analysis, &invent(need)));
    assert!(verdict.is_ok(), "a second round of facts: {verdict:?}");
    verdict.ok()
}

/// A made-up disk, on which a path's length decides what it is.
fn invent(need: NeedFacts) -> Facts {
    let mut facts = Facts::default();
    let mut paths = need.paths;
    for glob in need.globs {
        let found = glob.replace(['*', '?', '[', ']'], "x");
        facts.globs.insert(glob, (found.len() % 7 != 0).then(|| vec![found.clone()]));
        paths.push(found);
    }
    for search in need.searches {
        let found = format!("{}/.env", search.roots);
        facts.searches.insert(search.id, (found.len() % 5 != 0).then(|| vec![found.clone()]));
        paths.push(found);
    }
    for path in paths {
        let (resolved, kind) = match path.len() % 9 {
            0 => (path.clone(), PathKind::Unresolved),
            1 => ("/r/outside/linked".to_owned(), PathKind::File),
            2..=4 => (path.clone(), PathKind::Directory),
            5..=6 => (path.clone(), PathKind::Missing),
            _ => (path.clone(), PathKind::File),
        };
        facts.paths.insert(path, PathFact { resolved, kind });
    }
    facts
}
