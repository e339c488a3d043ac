//! Allows on files, and the paths that Claude Code asks about whatever is allowed.

use super::globs::Allowed;
use crate::import::draft::{Draft, OUTSIDE, Rule, patterns};
use byleave_policy::Action;

pub(super) const EDITS: &[&str] = &["write", "edit", "path_write"];

const PROTECTED_DIRECTORIES: &str =
    ".git .config/git .vscode .idea .husky .cargo .devcontainer .yarn .mvn";
const PROTECTED_FILES: &str = ".git .gitconfig .gitmodules .bashrc .bash_profile .bash_login \
    .bash_aliases .bash_logout .zshrc .zprofile .zshenv .zlogin .zlogout .profile .envrc .npmrc \
    .yarnrc .yarnrc.yml .pnp.* .pnpmfile.cjs bunfig.toml .bunfig.toml .bazelrc .bazelversion \
    .bazeliskrc .pre-commit-config.y*ml lefthook.y*ml .lefthook.y*ml gradle-wrapper.properties \
    maven-wrapper.properties .devcontainer.json .ripgreprc pyrightconfig.json .mcp.json .claude.json";
/// Anchored, since a run's own directory may be a worktree below a `.claude`.
const CLAUDE_DIRECTORIES: &[&str] =
    &["./.claude/*", "./*/.claude/*", "../*.claude/*", "~/.claude/*"];
const WORKTREES: &str = "./.claude/worktrees/*";
/// The parts of those that Claude Code writes to in the course of its work.
const WORK_AREAS: &[&str] = &[WORKTREES, "~/.claude/projects/*/memory/*", "~/.claude/plans/*"];

/// One `Read(…)` or `Edit(…)` allow.
pub(super) struct PathAllow {
    pub edits: bool,
    pub allowed: Allowed,
}

/// Adds all the allows to `rules`: `paths`, and those on whole tools and names in `others`.
pub(super) fn allow(rules: &mut Draft, others: &Draft, mut paths: Vec<PathAllow>, shared: bool) {
    // The asks that bound a `*` must not override other allows, so those rules go first.
    paths.sort_by_key(|PathAllow { allowed, .. }| {
        (allowed.excess.is_empty(), allowed.excess.first().map(|first| first.matches('/').count()))
    });
    let (in_work_areas, paths): (Vec<_>, Vec<_>) = paths.iter().partition(|path| {
        let is_within =
            |pattern: &String| WORK_AREAS.iter().any(|area| patterns::includes(area, pattern));
        path.edits && path.allowed.patterns.iter().all(is_within)
    });
    paths.iter().for_each(|path| add(rules, path));
    rules.append(others);

    let protects = shared || rules.allows_any("path_write");
    if protects {
        let covers_worktrees = (rules.get("path_write").iter())
            .rfind(|rule| {
                patterns::overlap("path_write", &rule.pattern, WORKTREES)
                    && !rule.pattern.starts_with(['/', '~'])
            })
            .is_some_and(|rule| {
                rule.action == Action::Allow && patterns::includes(&rule.pattern, WORKTREES)
            });
        rules.bound(&["path_write"], CLAUDE_DIRECTORIES);
        if covers_worktrees {
            rules.add(&["path_write"], &[WORKTREES], Action::Allow);
        }
    }
    in_work_areas.iter().for_each(|path| add(rules, path));
    if protects || !in_work_areas.is_empty() {
        let directories = PROTECTED_DIRECTORIES.split(' ').map(|name| format!("*/{name}/*"));
        let files = PROTECTED_FILES.split(' ').map(|name| format!("*/{name}"));
        let protected =
            [format!("{WORKTREES}/.claude/*")].into_iter().chain(directories).chain(files);
        protected.for_each(|pattern| rules.push("path_write", Rule::implied(pattern)));
    }
}

fn add(rules: &mut Draft, PathAllow { edits, allowed }: &PathAllow) {
    // Reads in the project need no rule. An edit reads its file too.
    let outside = match allowed.patterns.iter().all(|pattern| pattern.starts_with("./")) {
        true => &[][..],
        false if *edits => OUTSIDE,
        false => &["external_directory_read"],
    };
    let surfaces = [if *edits { EDITS } else { &[] }, outside].concat();
    rules.add(&surfaces, &allowed.patterns, Action::Allow);
    rules.bound(&surfaces, &allowed.excess);
}
