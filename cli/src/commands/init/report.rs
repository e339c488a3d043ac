//! What `init` prints.

use std::path::Path;

use anyhow::Result;
use byleave_hosts::import::Note;
use byleave_policy::{Action, NewRule};
use serde_json::{Value, json};

use super::plan::{FoundHost, Plan};
use super::rules::Update;
use crate::commands::install::Change;
use byleave_output::{json, text};
use byleave_state::local_disk;

/// How many of the person's own rules, or of the notes on them, are listed. `--json` has all.
const SHOWN: usize = 12;

/// The plan, in sections.
pub fn plan(plan: &Plan) -> String {
    let sections = [
        ("Hosts", hosts(plan)),
        ("Rules", rules(plan)),
        ("Repository", vec![repository(plan)]),
        ("Sandbox", sandbox(plan)),
    ];
    Vec::from_iter(sections.iter().map(|(title, lines)| section(title, lines))).join("\n\n")
}

/// What has come of it, and what to do next.
pub fn ending(plan: &Plan) -> String {
    let result = match plan.problems().next() {
        Some(_) => "Partly done.",
        None if plan.changes_anything() => "Done.",
        None => "There is nothing to change.",
    };
    format!("\n{result}\n\n{}", section("Next", &next(plan)))
}

fn section(title: &str, lines: &[String]) -> String {
    lines.iter().fold(title.to_owned(), |all, line| format!("{all}\n  {}", text::line(line)))
}

fn hosts(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for found in &plan.hosts {
        let title = found.host.about().title;
        lines.push(match &found.problem {
            Some(problem) => format!("{title}: cannot get its hooks: {problem}"),
            None if found.is_managed => format!("{title}: its managed settings call byleave"),
            None if found.changes.is_empty() => format!("{title}: already calls byleave"),
            None => format!("{title}: install the hooks"),
        });
        let line = |change: &Change| format!("  {} {}", change.action(), short(&change.after.path));
        lines.extend(found.changes.iter().map(line));
    }
    if lines.is_empty() {
        let names = byleave_hosts::choices(|host| host.title);
        lines.push(format!("There is no {names} on PATH or in your home directory."));
    }
    lines
}

fn rules(plan: &Plan) -> Vec<String> {
    if let Some(team) = &plan.team {
        return vec![
            format!("The policy of {team} is your team's, and stays as it is."),
            "An admin can bring a host's rules in with `byleave policy import`.".to_owned(),
        ];
    }
    let mut lines = Vec::from_iter(plan.rules.updates.iter().flat_map(update));
    if lines.is_empty() && plan.rules.unreadable.is_empty() {
        lines.push("No host has rules of yours, so the policy stays as it is.".to_owned());
    }
    for file in &plan.rules.unreadable {
        lines.push(format!("Skipped {}, with any denies in it: {}", short(&file.path), file.why));
    }
    lines
}

fn update(update: &Update) -> Vec<String> {
    let files = Vec::from_iter(update.files.iter().map(|path| short(path))).join(", ");
    let place = if update.scope.in_project { "this repository" } else { "every project" };
    let scope = match update.scope.agent.as_str() {
        "" => place.to_owned(),
        agent => format!("the agent {agent} in {place}"),
    };
    let mut lines = vec![match update.text {
        Some(_) => format!("Add for {scope}, from {files}:"),
        None => format!("Nothing to add for {scope} from {files}."),
    }];
    for action in [Action::Deny, Action::Ask, Action::Allow] {
        let added = listed(update.added.iter().filter(|rule| rule.action == action));
        // A repository's own files loosen nothing that is not shown.
        let is_whole = update.scope.in_project && action == Action::Allow;
        lines.extend(if is_whole { added } else { first_of(added) });
    }
    if !update.withheld.is_empty() {
        lines.push(
            "Left out, since they came with the repository; `byleave init` without --yes offers them:"
                .to_owned(),
        );
        lines.extend(listed(update.withheld.iter()));
    }
    let note = |Note { entry, message }: &Note| format!("  note   {entry}: {message}");
    lines.extend(first_of(update.notes.iter().map(note).collect()));
    lines
}

/// One line for each pattern, with all its surfaces.
fn listed<'a>(rules: impl Iterator<Item = &'a NewRule>) -> Vec<String> {
    let mut patterns: Vec<(&NewRule, Vec<&str>)> = Vec::new();
    for rule in rules {
        match patterns.iter_mut().find(|(first, _)| first.pattern == rule.pattern) {
            Some((_, surfaces)) => surfaces.push(&rule.surface),
            None => patterns.push((rule, vec![&rule.surface])),
        }
    }
    let line = |(rule, surfaces): (&NewRule, Vec<&str>)| {
        format!("  {:<6} {}  ({})", rule.action.as_str(), rule.pattern, surfaces.join(", "))
    };
    patterns.into_iter().map(line).collect()
}

fn first_of(mut lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(SHOWN);
    lines.truncate(SHOWN);
    lines.extend((more > 0).then(|| format!("         and {more} more, which --json lists")));
    lines
}

fn repository(plan: &Plan) -> String {
    let Some(repository) = &plan.repository else {
        return "This directory is in none that can be a project.".to_owned();
    };
    let path = short(repository.path.as_ref());
    match (&repository.project, &plan.team) {
        (Some(project), _) => format!("{path} is already the project {}.", project.name),
        (None, Some(team)) => format!("Register {path} on {team}."),
        (None, None) => format!("Register {path}."),
    }
}

fn sandbox(plan: &Plan) -> Vec<String> {
    let mut lines = vec![match &plan.sandbox {
        Ok(bubblewrap) => format!("It works, with {}.", bubblewrap.path),
        Err(why) => format!("Commands that do more than read will ask, because {why}."),
    }];
    lines.extend(plan.hosts.iter().filter_map(|FoundHost { host, obstacle, .. }| {
        Some(format!("Commands of {} will ask, since {}.", host.about().title, obstacle.as_ref()?))
    }));
    lines
}

fn next(plan: &Plan) -> Vec<String> {
    let ready = plan.hosts.iter().filter(|found| found.problem.is_none());
    let programs = Vec::from_iter(ready.map(|found| format!("`{}`", found.host.about().profile)));
    if programs.is_empty() {
        return vec![
            "Once a host is ready, run `byleave init` again.".to_owned(),
            "`byleave demo` shows byleave at work, and needs no host.".to_owned(),
        ];
    }
    vec![
        format!(
            "Start {} as you always do. Restart any session that is open.",
            programs.join(" or ")
        ),
        "`byleave top` or `byleave console` shows who needs you.".to_owned(),
        "`byleave uninstall --all` takes the hooks out again.".to_owned(),
    ]
}

/// A path with `~` for the home directory.
fn short(path: &Path) -> String {
    match path.strip_prefix(local_disk::home()) {
        Ok(rest) if rest != path => format!("~/{}", rest.display()),
        _ => path.display().to_string(),
    }
}

/// The whole plan. `is_done` says that it has been carried out.
pub fn print_json(plan: &Plan, is_done: bool) -> Result<()> {
    let host = |found: &FoundHost| {
        json!({
            "host": found.host.name(),
            "changes": Value::from_iter(found.changes.iter().map(Change::json)),
            "managed": found.is_managed,
            "problem": found.problem,
            "sandbox_obstacle": found.obstacle,
        })
    };
    let rules = |rules: &[NewRule]| {
        Value::from_iter(rules.iter().map(|NewRule { action, surface, pattern }| {
            json!({"action": action.as_str(), "surface": surface, "pattern": pattern})
        }))
    };
    let note = |note: &Note| json!({"entry": note.entry, "message": note.message});
    let update = |update: &Update| {
        json!({
            "in_project": update.scope.in_project,
            "agent": update.scope.agent,
            "files": Value::from_iter(update.files.iter().map(|path| path.to_string_lossy())),
            "added": rules(&update.added),
            "withheld": rules(&update.withheld),
            "notes": Value::from_iter(update.notes.iter().map(note)),
        })
    };
    let skipped = plan.rules.unreadable.iter();
    let skipped = skipped.map(|file| json!({"path": file.path.to_string_lossy(), "why": file.why}));
    let repository = plan.repository.as_ref().map(|repository| {
        json!({
            "path": repository.path,
            "project_id": repository.project.as_ref().map(|project| &project.id),
            "already_registered": repository.was_registered,
            "problem": repository.problem,
        })
    });
    let problem = plan.sandbox.as_ref().err().map(ToString::to_string);
    json::print([
        ("changed", (is_done && plan.changes_anything()).into()),
        ("hosts", plan.hosts.iter().map(host).collect()),
        ("team", plan.team.clone().into()),
        ("rules", plan.rules.updates.iter().map(update).collect()),
        ("skipped", skipped.collect()),
        ("repository", repository.into()),
        ("sandbox", json!({"works": problem.is_none(), "problem": problem})),
    ])
}
