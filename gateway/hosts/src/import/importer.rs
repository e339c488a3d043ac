//! What each host provides for importing: where its rule files are, and how to read them.

use std::{any::Any, fmt::Debug, sync::Arc};

use byleave_policy::PolicyFile;
use serde_json::{Map, Value};

use super::{Conversion, Error, Note, Origin, front_matter::FrontMatter, outline::Outline};

/// One host's importer.
pub struct Importer {
    /// Where the host keeps its rule files.
    pub locations: Locations,
    pub(crate) format: &'static dyn Format,
}

/// Where a host keeps its rule files.
#[derive(Debug)]
pub struct Locations {
    /// The user's config directories.
    pub user_dirs: &'static [UserDir],
    /// The name of a project's config directory.
    pub project_dir: &'static str,
    /// The directories inside a config directory that hold rule files.
    pub rule_dirs: &'static [&'static str],
    /// Other directories that lie between a config directory and a rule file.
    pub package_dirs: &'static [&'static str],
    /// The stem of a file that the host also reads outside its config directories.
    pub loose_file: Option<&'static str>,
    /// What is imported when the person names no file.
    pub default_files: Option<DefaultFiles>,
    /// The rule files that the host applies, from its config directory. A name may start with `*`.
    pub user_files: &'static [&'static str],
    /// The same from the top of a project.
    pub project_files: &'static [&'static str],
}

/// One of the user's config directories.
#[derive(Debug)]
pub struct UserDir {
    /// The variable that names its base.
    pub variable: &'static str,
    /// The base without that variable, relative to the home directory.
    pub default: &'static str,
    /// The directory, relative to the base. Empty for the base itself.
    pub subdir: &'static str,
}

/// The rule files of a config directory, relative to it.
#[derive(Debug)]
pub struct DefaultFiles {
    /// The main file.
    pub config: &'static str,
    /// The directory with one Markdown file for each agent.
    pub agents_dir: &'static str,
}

/// How well a file's content matches a host's format, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    /// The only match that overrides the file's location.
    Certain,
    /// It has the name or the main key of this host's files.
    Typical,
    /// It has a key that only this host has.
    UniqueKey,
    /// It has keys that this host has, and that others may.
    CommonKey,
    /// It may be this host's, so it is refused, with this reason.
    Ambiguous(&'static str),
    /// The host takes any file that no other matches.
    Fallback,
}

/// The rules of an agent's Markdown file, or `None` if it has none.
pub(crate) type AgentRules = Result<Option<Arc<dyn Rules>>, Error>;

/// The format of a host's rule files.
pub(crate) trait Format: Sync {
    /// Whether only this host has files with this name.
    fn owns_name(&self, _name: &str) -> bool {
        false
    }

    /// Whether `dir`, inside `parent`, is this host's although it is not named like
    /// [`Locations::project_dir`].
    fn owns_dir(&self, _dir: &str, _parent: Option<&str>) -> bool {
        false
    }

    /// How well a file matches. `is_placed` says that its location points to this host.
    fn recognise(&self, file: &Outline, is_placed: bool) -> Option<Match>;

    /// Whether only this host's agent files have such front matter.
    fn recognises_agent(&self, _front: &FrontMatter) -> bool {
        false
    }

    /// Parses a file. `text` may start with a byte-order mark.
    fn read(&self, text: &str, origin: Origin, is_placed: bool) -> Result<Arc<dyn Rules>, Error>;

    /// The parser of agents' Markdown files, if this host keeps rules in them.
    fn agent_reader(&self) -> Option<fn(&FrontMatter, &str) -> AgentRules> {
        None
    }

    /// Converts this host's files, and combines them as the host does.
    fn convert(&self, inputs: &Inputs) -> Conversion;
}

/// The parsed rules of one file, in its host's own terms.
pub(crate) trait Rules: Any + Debug + Send + Sync {
    /// The rules that are for single agents, by name.
    fn by_agent(&self) -> Vec<(String, Arc<dyn Rules>)> {
        Vec::new()
    }

    /// The file, if it is a valid policy as it stands.
    fn as_policy(&self) -> Option<ReadyPolicy<'_>> {
        None
    }
}

/// A file that needs no conversion.
pub(crate) struct ReadyPolicy<'a> {
    pub text: &'a str,
    pub file: &'a PolicyFile,
    pub notes: &'a [Note],
    /// The keys beside `permission` that can stay when other hosts' rules join these.
    pub settings: Map<String, Value>,
}

/// One host's files for one conversion.
pub(crate) struct Inputs<'a> {
    /// Those of wider scopes, widest first.
    pub wider: Vec<&'a dyn Rules>,
    pub own: Vec<&'a dyn Rules>,
    /// Whether they are for the default scope.
    pub is_default: bool,
    /// Whether other hosts have files for the same scope.
    pub is_shared: bool,
}

/// `rules` as the type that their host parsed them into.
pub(crate) fn downcast<'a, T: Rules>(rules: &[&'a dyn Rules]) -> Vec<&'a T> {
    rules.iter().filter_map(|&rules| (rules as &dyn Any).downcast_ref()).collect()
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
