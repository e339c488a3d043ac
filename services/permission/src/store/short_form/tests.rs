use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use byleave_proto::v1::{GlobFact, Machine, Place};

use super::*;
use crate::store::contexts::swap_context;

fn read_back(decision: &Decision, columns: &Columns) -> Decision {
    let mut read = decode(&encode(decision, columns), decision, columns).unwrap();
    swap_context(&mut read, &mut decision.clone());
    read
}

fn place(run_dir: String, home: String, state_dir: String) -> Option<Place> {
    let machine = Some(Machine { home, state_dir, ..Machine::default() });
    Some(Place { run_dir, machine, ..Place::default() })
}

fn file(path: &str) -> PathFact {
    PathFact { path: path.into(), resolved: path.into(), kind: PathKind::File.into() }
}

#[test]
fn any_decision_reads_back_as_it_was() {
    const PIECES: [&str; 12] =
        ["", "", "a", "b", "-", "/srv", "é", "`", ".", "bash", "rule", " under the "];
    fn text(random: &mut StdRng) -> String {
        [(); 2].map(|()| *PIECES.choose(random).unwrap()).concat()
    }
    let random = &mut StdRng::seed_from_u64(19);
    for _ in 0..5000 {
        let (surface, pattern, scope) = (text(random), text(random), text(random));
        let rule =
            random.random_bool(0.8).then_some(RuleRef { surface, pattern, scope, version: 3 });
        let (value, verdict) = (text(random), random.random_range(0..4));
        let usual = usual_reason(&value, verdict.try_into().unwrap(), rule.as_ref());
        let reason =
            usual.chars().take(random.random_range(0..70)).collect::<String>() + &text(random);
        let part = Part {
            surface: text(random),
            cause: text(random),
            start: random.random_range(0..3),
            end: random.random_range(0..6),
            considered: Vec::new(),
            value,
            verdict,
            rule,
            reason,
        };
        let fact = PathFact { path: text(random), resolved: text(random), kind: 1 };
        let decision = Decision {
            tool: text(random),
            subject: text(random),
            reason: [part.reason.clone(), text(random)].choose(random).unwrap().clone(),
            input_json: format!(r#"{{"path":"{}"}}{}"#, text(random), text(random)),
            parts: vec![part; random.random_range(0..3)],
            facts: Some(Facts { paths: vec![fact], ..Facts::default() }),
            place: place(text(random), text(random), text(random)),
            ..Decision::default()
        };
        let columns = Columns { tool: &text(random), subject: &text(random) };
        assert_eq!(read_back(&decision, &columns), decision);
    }
}

#[test]
fn the_matches_of_a_glob_keep_their_facts() {
    let matches = Vec::from_iter((10..40).map(|number| format!("/srv/{number}.rs")));
    let mut paths = Vec::from_iter(matches.iter().map(|path| file(path)));
    paths[3].resolved = "/srv/.env".into();
    paths[5].set_kind(PathKind::Directory);
    let globs = vec![GlobFact { pattern: "/srv/*.rs".into(), matches, incomplete: false }];
    // One that has no fact must not be given one.
    for known in [30, 29] {
        let facts =
            Facts { paths: paths[..known].into(), globs: globs.clone(), ..Facts::default() };
        let decision = Decision { facts: Some(facts), ..Decision::default() };
        let mut read = read_back(&decision, &Columns { tool: "", subject: "" });
        read.facts.as_mut().unwrap().paths.sort_by_key(|fact| fact.path.clone());
        assert_eq!(read, decision);
    }
}

/// These bytes are stored in databases, so this test must never need a change.
#[test]
fn a_stored_form_keeps_its_meaning() {
    let body = b"\0\x4a\x0e\x18\x01\x2a\x08\x12\x04ls *\x20\x02\x40\x06\
                 \x72\x0e\x0a\x07\x0a\x05a/src\x0a\x03\x0a\x01c";
    let place = place("/srv".into(), "/home/ada".into(), "/state".into());
    let columns = Columns { tool: "bash", subject: "ls src" };
    let read = decode(body, &Decision { place, ..Decision::default() }, &columns).unwrap();
    assert_eq!(read.reason, "`ls src` is allowed under the bash rule `ls *`.");
    assert_eq!(read.input_json, r#"{"command":"ls src"}"#);
    let Part { surface, cause, rule, .. } = &read.parts[0];
    assert_eq!([surface, cause, &rule.as_ref().unwrap().scope], ["bash", "rule", "default"]);
    let paths = read.facts.unwrap().paths;
    assert_eq!([&paths[0].resolved, &paths[1].path], ["/srv/src", "/state"]);
    assert!(Decision::decode(&body[..]).is_err());
}
