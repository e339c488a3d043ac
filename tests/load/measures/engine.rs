//! Analysis and verdict alone, over the policy engine's shell cases.

use std::{fs, hint::black_box, time::Instant};

use byleave_disk as facts;
use byleave_policy::{
    CallRef, Facts, Layer, NeedFacts, PathFact, PathKind, Place, Policy, PolicyFile,
};
use byleave_proto::v1;
use byleave_tests::{Sandbox, tools};
use serde_json::Value;

use crate::{
    Effort,
    drive::{ms, quantile},
    report::{Report, Target::AtMost},
};

pub fn run(effort: Effort, report: &mut Report) {
    let disk = Sandbox::new();
    let (root, home, state_dir) =
        (disk.dir("tree"), disk.path("tree/home"), disk.path("tree/home/.state/byleave"));
    let fixture = |name: &str| {
        let text = fs::read_to_string(tools::repository(&format!(
            "services/permission/policy/tests/cases/{name}"
        )));
        text.unwrap().replace("{ROOT}", &root).replace("{STATE}", &state_dir)
    };
    plant(&disk, &serde_json::from_str(&fixture("tree.json")).unwrap());
    disk.write(&format!("{state_dir}/token"), "");

    let mut times = Vec::new();
    for case in
        fixture("cases.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let [tool, cwd, policy] = ["tool", "cwd", "policy"].map(|key| case[key].as_str().unwrap());
        if tool != "bash" {
            continue;
        }
        let own =
            fs::read_to_string(format!("{cwd}/.pi/extensions/pi-permission-system/config.json"));
        let files = [fixture(&format!("policies/{policy}.json"))].into_iter().chain(own);
        let layer = |text: String| Layer {
            scope: "case".into(),
            version: 1,
            file: PolicyFile::parse(text.as_bytes()).unwrap(),
        };
        let policy = Policy::compile(&Vec::from_iter(files.map(layer)));
        let hosts = byleave_hosts::guarded_files();
        let place = Place {
            cwd,
            run_dir: cwd,
            home: &home,
            state_dir: &state_dir,
            hosts,
            ..Place::default()
        };
        let analyse = || policy.analyse(CallRef { tool, input: &case["input"] }, place).unwrap();
        let facts =
            policy.evaluate(&analyse(), &Facts::default()).err().map(gather).unwrap_or_default();
        // Their verdicts depend on a walk of the disk, which is no work of the engine's.
        if !facts.searches.is_empty() {
            continue;
        }
        let timed = (0..effort.pick(101, 1)).map(|_| {
            let start = Instant::now();
            let action = black_box(policy.evaluate(&analyse(), &facts)).unwrap().action;
            let time = ms(start.elapsed()) * 1000.0;
            assert!(case["accept"].as_array().unwrap().contains(&action.as_str().into()), "{case}");
            time
        });
        times.push(quantile(timed, 0.5));
    }
    let measure = format!("analysis and verdict, median us of {} shell cases", times.len());
    report.figure(&measure, quantile(times, 0.5), AtMost(20.0));
}

fn plant(disk: &Sandbox, tree: &Value) {
    for dir in tree["dirs"].as_array().unwrap() {
        disk.dir(dir.as_str().unwrap());
    }
    for (path, contents) in tree["files"].as_object().unwrap() {
        disk.write(path, contents.as_str().unwrap());
    }
    for (path, target) in tree["symlinks"].as_object().unwrap() {
        disk.link(path, target.as_str().unwrap());
    }
}

fn gather(NeedFacts { paths, globs, searches, .. }: NeedFacts) -> Facts {
    let mut found = v1::Facts::default();
    facts::gather(&v1::NeedFacts { paths, globs, ..Default::default() }, &mut found);
    let path = |fact: v1::PathFact| {
        let kind = match fact.kind() {
            v1::PathKind::Missing => PathKind::Missing,
            v1::PathKind::File => PathKind::File,
            v1::PathKind::Directory => PathKind::Directory,
            v1::PathKind::Unspecified => PathKind::Unresolved,
        };
        (fact.path, PathFact { resolved: fact.resolved, kind })
    };
    Facts {
        paths: found.paths.into_iter().map(path).collect(),
        globs: found.globs.into_iter().map(|glob| (glob.pattern, Some(glob.matches))).collect(),
        searches: searches.into_iter().map(|search| (search.id, None)).collect(),
        ..Facts::default()
    }
}
