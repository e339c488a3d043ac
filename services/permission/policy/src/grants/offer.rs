//! The pattern to offer for an ask: wide enough to be of use again, and no wider.

use super::{
    Grant, GrantNeed, GrantPattern, Grants, PatternWidth, commands, literal, names, places,
};
use super::{OUTSIDE_SANDBOX, without_secrets};
use crate::rules::network::NETWORK;

/// A tool with such a name would be granted that whole surface.
const RESERVED: &[&str] =
    &["path_read", "path_write", "external_directory_read", "external_directory_write", NETWORK];

impl GrantNeed<'_> {
    pub(crate) fn offer(&self, home: &str) -> Option<GrantPattern> {
        let (surface, pattern) = match *self {
            Self::Command(command, width) => {
                let pattern = without_secrets("bash", &commands::offer(&command.words, width)?);
                // A `*` in place of a secret within code would stand for any code.
                let grant = Grant { id: String::new(), surface: "bash".to_owned(), pattern };
                let grants = Grants::compile(std::slice::from_ref(&grant));
                grants.covering(&Self::Command(command, PatternWidth::Usual), home)?;
                ("bash", grant.pattern)
            }
            Self::Outside(command, width) => {
                (OUTSIDE_SANDBOX, Self::Command(command, width).offer(home)?.pattern)
            }
            Self::Path { surface, path, is_directory, width } => {
                (surface, places::offer(surface, path, is_directory, width, home)?)
            }
            Self::Mcp(name) => ("mcp", names::offer_mcp(name)),
            Self::Skill(name) => ("skill", literal(name)),
            Self::Connection(connection) => (NETWORK, connection.endpoint.to_string()),
            Self::Tool(name) if RESERVED.contains(&name) || names::runs_code(name) => return None,
            Self::Tool(name) => (name, "*".to_owned()),
        };
        Some(GrantPattern {
            pattern: without_secrets(surface, &pattern),
            surface: surface.to_owned(),
        })
    }
}
