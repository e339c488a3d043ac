//! The directory tree of `tests/cases/tree.json`, and a disk that answers for it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use byleave_policy::*;
use serde_json::{Value, json};

pub const ALLOW_ALL: &str = r#"{"yoloMode": true, "permission": {"*": "allow"}}"#;

pub fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name))
        .unwrap()
}

pub fn compile(files: &[&str]) -> Policy {
    let layer = |(index, text): (usize, &&str)| Layer {
        scope: format!("scope{index}"),
        version: index as u64 + 1,
        file: PolicyFile::parse(text.as_bytes()).unwrap(),
    };
    Policy::compile(&files.iter().enumerate().map(layer).collect::<Vec<_>>())
}

pub struct World {
    _directory: tempfile::TempDir,
    pub root: String,
    pub home: String,
    pub project: String,
    pub state_dir: String,
}

impl World {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap().to_str().unwrap().to_owned();
        let tree: Value =
            serde_json::from_str(&include_str!("../cases/tree.json").replace("{ROOT}", &root))
                .unwrap();
        for directory in tree["dirs"].as_array().unwrap() {
            fs::create_dir_all(directory.as_str().unwrap()).unwrap();
        }
        for (path, content) in tree["files"].as_object().unwrap() {
            fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
            fs::write(path, content.as_str().unwrap()).unwrap();
        }
        for (link, target) in tree["symlinks"].as_object().unwrap() {
            symlink(target.as_str().unwrap(), link).unwrap();
        }
        let state_dir = format!("{root}/home/.state/byleave");
        fs::create_dir_all(&state_dir).unwrap();
        fs::write(format!("{state_dir}/token"), "").unwrap();
        let (home, project) = (format!("{root}/home"), format!("{root}/home/project"));
        Self { _directory: directory, root, home, project, state_dir }
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("{ROOT}", &self.root).replace("{STATE}", &self.state_dir)
    }

    pub fn policy(&self, name: &str) -> Policy {
        compile(&[&self.fill(&fixture(&format!("policies/{name}.json")))])
    }

    pub fn place(&self) -> Place<'_> {
        Place {
            cwd: &self.project,
            run_dir: &self.project,
            home: &self.home,
            state_dir: &self.state_dir,
            hosts: byleave_hosts::guarded_files(),
            ..Place::default()
        }
    }

    pub fn call(&self, policy: &Policy, tool: &str, input: &Value) -> Verdict {
        let input = serde_json::from_str(&self.fill(&input.to_string())).unwrap();
        decide(policy, CallRef { tool, input: &input }, self.place())
    }

    pub fn bash(&self, policy: &Policy, command: &str) -> Verdict {
        self.call(policy, "bash", &json!({ "command": command }))
    }

    /// Checks lines of a verdict and a command, or a verdict and `@tool input`. `␤` is a newline.
    #[track_caller]
    pub fn expect(&self, policy: &Policy, table: &str) {
        let mut wrong = Vec::new();
        for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (expected, call) = line.split_once(' ').unwrap();
            let verdict = match call.trim().strip_prefix('@').and_then(|call| call.split_once(' '))
            {
                Some((tool, input)) => {
                    self.call(policy, tool, &serde_json::from_str(input).unwrap())
                }
                None => self.bash(policy, &call.trim().replace('␤', "\n")),
            };
            if verdict.action.as_str() != expected {
                wrong.push(format!("{line}\n    {}", verdict.reason));
            }
        }
        assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    }
}

/// Evaluates a call, and holds the engine to a single round of facts.
pub fn decide(policy: &Policy, call: CallRef, place: Place) -> Verdict {
    let analysis = policy.analyse(call, place).unwrap();
    policy
        .evaluate(&analysis, &Facts::default())
        .unwrap_or_else(|need| policy.evaluate(&analysis, &answer(need)).unwrap())
}

pub fn answer(need: NeedFacts) -> Facts {
    let mut facts = Facts::default();
    let mut paths = need.paths;
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        require_literal_separator: true,
        case_sensitive: true,
    };
    for text in need.globs {
        let pattern = glob::Pattern::new(&text).unwrap();
        // `glob_with` drops every dotfile under this option, even for `.env*`, so filter after.
        let found = glob::glob(&text)
            .unwrap()
            .flatten()
            .filter(|path| pattern.matches_path_with(path, options));
        let matches: Vec<String> = found.map(|path| path.to_str().unwrap().to_owned()).collect();
        paths.extend(matches.clone());
        facts.globs.insert(text, Some(matches));
    }
    for search in need.searches {
        let mut matches = Vec::new();
        for root in glob::glob(&search.roots).unwrap().flatten() {
            list(&root, &search.traversal, 1, &mut matches);
        }
        paths.extend(matches.clone());
        facts.searches.insert(search.id, Some(matches));
    }
    for directory in need.git {
        let top = Path::new(&directory).ancestors().find(|top| top.join(".git").exists());
        let fact = |top: &Path| GitFact {
            git_dir: top.join(".git").to_str().unwrap().to_owned(),
            has_submodules: top.join(".gitmodules").exists(),
            finds_none: false,
        };
        facts.git.insert(directory.clone(), top.map(fact).unwrap_or_default());
    }
    for path in paths {
        let mut resolved = PathBuf::new();
        let kind = match resolve(Path::new(&path), &mut resolved, &mut 40) {
            None => PathKind::Unresolved,
            Some(()) if resolved.is_dir() => PathKind::Directory,
            Some(()) if resolved.exists() => PathKind::File,
            Some(()) => PathKind::Missing,
        };
        facts
            .paths
            .insert(path, PathFact { resolved: resolved.to_str().unwrap().to_owned(), kind });
    }
    facts
}

/// Every file that a search may open. The permission service's tests have the exact walk.
fn list(directory: &Path, traversal: &Traversal, depth: u32, files: &mut Vec<String>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let (name, kind) = (entry.file_name().into_string().unwrap(), entry.file_type().unwrap());
        let names = || traversal.only_names.iter().chain(&traversal.globs);
        let fits = |glob: &String| glob::Pattern::new(glob).map_or(true, |it| it.matches(&name));
        if kind.is_dir() && traversal.max_depth.is_none_or(|most| depth < most) {
            list(&entry.path(), traversal, depth + 1, files);
        } else if kind.is_file() && (names().next().is_none() || names().any(fits)) {
            files.push(entry.path().to_str().unwrap().to_owned());
        }
    }
}

fn resolve(path: &Path, resolved: &mut PathBuf, links_left: &mut u32) -> Option<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            other => {
                resolved.push(other);
                if let Ok(target) = resolved.read_link() {
                    *links_left = links_left.checked_sub(1)?;
                    resolved.pop();
                    resolve(&target, resolved, links_left)?;
                }
            }
        }
    }
    Some(())
}
