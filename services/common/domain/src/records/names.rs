//! The titles of runs and the names of projects, for lists whose rows hold only ids.

use std::collections::HashMap;

use byleave_proto::v1::{Project, Run};

use super::labels::{RunLabel, first_named};

/// What to call some runs and projects.
#[derive(Debug, Default)]
pub struct Names {
    runs: HashMap<String, String>,
    projects: HashMap<String, String>,
}

impl Names {
    /// The names of these.
    pub fn new(runs: &[Run], projects: &[Project]) -> Self {
        let projects = projects.iter().map(|project| (project.id.clone(), project.name.clone()));
        // A run still names a project that has been removed.
        let bound = runs.iter().map(|run| (run.bound_project_id.clone(), run.project_name.clone()));
        Self {
            runs: runs.iter().map(|run| (run.id.clone(), run.label().to_owned())).collect(),
            projects: bound.filter(|(_, name)| !name.is_empty()).chain(projects).collect(),
        }
    }

    /// A run's title, or else its id.
    pub fn run<'a>(&'a self, id: &'a str) -> &'a str {
        first_named([self.runs.get(id).map_or("", String::as_str), id])
    }

    /// A project's name, or else its id.
    pub fn project<'a>(&'a self, id: &'a str) -> &'a str {
        first_named([self.projects.get(id).map_or("", String::as_str), id])
    }
}
