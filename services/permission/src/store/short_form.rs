//! The short form in which most decisions are stored. Reading it gives back the same decision,
//! except that its path facts may come in another order.
//!
//! It is a [`Decision`] without its context and without what the row's columns hold. Each of its
//! texts is stored against those that it is likely to start with: a path against the run's
//! directory, and a reason against the sentence that the engine usually gives.
//!
//! The likely texts, and their order, are part of the storage format. Only append to them.

use std::collections::BTreeSet;

use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec};
use prost::Message;

use byleave_domain::{Error, Result};
use byleave_proto::v1::{Decision, Facts, Part, PathFact, PathKind, RuleRef, Verdict};

/// The first byte. No protobuf message starts with either, so an earlier release misreads none.
const PLAIN: u8 = 0;
/// Deflated, and without the path facts of matches that are plain files.
const PACKED: u8 = 1;

/// With more matches of globs and searches, packing is worth its time.
const MOST_PLAIN_MATCHES: usize = 8;
const DEFLATE_LEVEL: u8 = 6;

/// The row's own columns of these names.
pub struct Columns<'a> {
    pub tool: &'a str,
    pub subject: &'a str,
}

/// The short form of `decision`.
pub fn encode(decision: &Decision, columns: &Columns) -> Vec<u8> {
    let is_packed = decision.facts.as_ref().is_some_and(is_worth_packing);
    let packed = is_packed.then(|| {
        let mut decision = decision.clone();
        decision.facts.iter_mut().for_each(remove_plain_matches);
        decision
    });
    let short = Direction::Shorten.decision(packed.as_ref().unwrap_or(decision), decision, columns);
    let body = short.encode_to_vec();
    match is_packed {
        true => [&[PACKED], &*compress_to_vec(&body, DEFLATE_LEVEL)].concat(),
        false => [&[PLAIN], &*body].concat(),
    }
}

/// The decision in a short form, still without its context, id and time.
pub fn decode(body: &[u8], context: &Decision, columns: &Columns) -> Result<Decision> {
    let restore =
        |body| Ok(Direction::Restore.decision(&Decision::decode(body)?, context, columns));
    match body.split_first() {
        Some((&PLAIN, body)) => restore(body),
        Some((&PACKED, body)) => {
            let inflated = decompress_to_vec(body).map_err(|_| damaged())?;
            let mut decision = restore(&inflated)?;
            decision.facts.iter_mut().for_each(add_plain_matches);
            Ok(decision)
        }
        _ => Err(damaged()),
    }
}

fn damaged() -> Error {
    Error::Internal("a stored decision is damaged".into())
}

/// One walk over a decision serves both, so that they cannot disagree.
#[derive(Clone, Copy)]
enum Direction {
    Shorten,
    Restore,
}

impl Direction {
    fn decision(self, given: &Decision, context: &Decision, columns: &Columns) -> Decision {
        let tool = self.text(&given.tool, &[columns.tool]);
        let subject = self.text(&given.subject, &[columns.subject]);
        let place = context.place.as_ref();
        let machine = place.and_then(|place| place.machine.as_ref());
        let call = Call {
            tool: self.whole(&given.tool, &tool),
            subject: self.whole(&given.subject, &subject),
            run_dir: place.map_or("", |place| &place.run_dir),
            home: machine.map_or("", |machine| &machine.home),
            state_dir: machine.map_or("", |machine| &machine.state_dir),
        };
        let parts = Vec::from_iter(given.parts.iter().map(|part| self.part(part, &call)));
        let first_reason = self.whole(&given.parts, &parts).first().map_or("", |it| &it.reason);
        let field = if call.tool == "bash" { "command" } else { "path" };
        let usual_input = ["{\"", field, "\":\"", call.subject, "\"}"].concat();
        let input_start = usual_input.strip_suffix('}').unwrap_or_default();
        Decision {
            reason: self.text(&given.reason, &[first_reason]),
            input_json: self.text(&given.input_json, &[&usual_input, input_start]),
            facts: given.facts.as_ref().map(|facts| self.facts(facts, &call)),
            tool,
            subject,
            parts,
            verdict: given.verdict,
            decided_by: given.decided_by.clone(),
            gate_id: given.gate_id.clone(),
            fingerprint: self.text(&given.fingerprint, &["", "call-"]),
            policy_verdict: given.policy_verdict,
            monitored: given.monitored,
            settled_at: given.settled_at,
            input_pruned: given.input_pruned,
            confined: given.confined,
            // The columns have these two, and the context has the rest.
            id: String::new(),
            created_at: None,
            stamp: None,
            place: None,
            policy_versions: Default::default(),
            cwd: String::new(),
            lineage: Vec::new(),
            agent: String::new(),
        }
    }

    fn part(self, given: &Part, call: &Call) -> Part {
        let spanned = call.subject.get(given.start as usize..given.end as usize);
        let spanned = spanned.filter(|text| !text.is_empty()).unwrap_or(call.subject);
        let value = self.text(&given.value, &[spanned, call.run_dir, call.home]);
        let surface = self.text(&given.surface, &[call.tool, "path"]);
        let whole_surface = self.whole(&given.surface, &surface);
        let rule = given.rule.as_ref().map(|rule| RuleRef {
            surface: self.text(&rule.surface, &[whole_surface, "path"]),
            scope: self.text(&rule.scope, &["default"]),
            pattern: rule.pattern.clone(),
            version: rule.version,
        });
        let sentence = usual_reason(
            self.whole(&given.value, &value),
            given.verdict(),
            self.whole(&given.rule, &rule).as_ref(),
        );
        let unfinished = sentence.strip_suffix('.').unwrap_or_default();
        let opening = unfinished.rsplit_once(" under the ").map_or("", |(opening, _)| opening);
        Part {
            reason: self.text(&given.reason, &[&sentence, unfinished, opening]),
            cause: self.text(&given.cause, &["rule", "fallback"]),
            value,
            surface,
            rule,
            considered: given.considered.clone(),
            ..*given
        }
    }

    fn facts(self, given: &Facts, call: &Call) -> Facts {
        let fact = |given: &PathFact| {
            let path =
                self.text(&given.path, &[call.run_dir, call.home, call.state_dir, call.subject]);
            let resolved = self.text(&given.resolved, &[self.whole(&given.path, &path)]);
            PathFact { path, resolved, kind: given.kind }
        };
        Facts {
            paths: given.paths.iter().map(fact).collect(),
            globs: given.globs.clone(),
            repositories: given.repositories.clone(),
            files: given.files.clone(),
            searches: given.searches.clone(),
            tracked: given.tracked.clone(),
            git: given.git.clone(),
            rules_digest: given.rules_digest.clone(),
            ..*given
        }
    }

    /// A short text is empty if it is the first of `likely`. Or else a letter says which of those it
    /// starts with, or a dash that it starts with none, and its remainder follows.
    fn text(self, given: &str, likely: &[&str]) -> String {
        let mut lettered = ('a'..).zip(likely.iter().copied());
        match self {
            Self::Shorten if likely.first() == Some(&given) => String::new(),
            Self::Shorten => {
                let fitting =
                    lettered.filter_map(|(it, start)| Some((it, given.strip_prefix(start)?)));
                let (letter, rest) =
                    fitting.min_by_key(|(_, rest)| rest.len()).unwrap_or(('-', given));
                [&*letter.encode_utf8(&mut [0; 4]), rest].concat()
            }
            Self::Restore => {
                let mut rest = given.chars();
                let letter = rest.next().unwrap_or('a');
                let start = lettered.find(|(it, _)| *it == letter).map_or("", |(_, start)| start);
                [start, rest.as_str()].concat()
            }
        }
    }

    /// Of a value and what was made of it, the one that is not shortened.
    fn whole<'a, T: ?Sized>(self, given: &'a T, made: &'a T) -> &'a T {
        match self {
            Self::Shorten => given,
            Self::Restore => made,
        }
    }
}

/// The texts that a decision's parts and facts repeat.
struct Call<'a> {
    tool: &'a str,
    subject: &'a str,
    run_dir: &'a str,
    home: &'a str,
    state_dir: &'a str,
}

/// If the engine words a reason in another way, that only takes more room.
fn usual_reason(value: &str, verdict: Verdict, rule: Option<&RuleRef>) -> String {
    let outcome = match verdict {
        Verdict::Ask => "needs approval",
        Verdict::Deny => "is denied",
        Verdict::Allow | Verdict::Unspecified => "is allowed",
    };
    let (surface, pattern) = rule.map_or(("", ""), |rule| (&rule.surface, &rule.pattern));
    ["`", value, "` ", outcome, " under the ", surface, " rule `", pattern, "`."].concat()
}

fn matches(facts: &Facts) -> impl Iterator<Item = &String> {
    let of_globs = facts.globs.iter().flat_map(|glob| &glob.matches);
    of_globs.chain(facts.searches.iter().flat_map(|search| &search.matches))
}

fn matches_without_a_fact(facts: &Facts) -> BTreeSet<&String> {
    let known = BTreeSet::from_iter(facts.paths.iter().map(|fact| &fact.path));
    matches(facts).filter(|path| !known.contains(path)).collect()
}

fn is_worth_packing(facts: &Facts) -> bool {
    matches(facts).count() > MOST_PLAIN_MATCHES && matches_without_a_fact(facts).is_empty()
}

fn remove_plain_matches(facts: &mut Facts) {
    let mut paths = std::mem::take(&mut facts.paths);
    let matched = BTreeSet::from_iter(matches(facts));
    let is_plain = |fact: &PathFact| fact.kind() == PathKind::File && fact.resolved == fact.path;
    paths.retain(|fact| !(is_plain(fact) && matched.contains(&fact.path)));
    facts.paths = paths;
}

fn add_plain_matches(facts: &mut Facts) {
    let plain = |path: &String| PathFact {
        path: path.clone(),
        resolved: path.clone(),
        kind: PathKind::File.into(),
    };
    let added = Vec::from_iter(matches_without_a_fact(facts).into_iter().map(plain));
    facts.paths.extend(added);
}

#[cfg(test)]
mod tests;
