//! Each tool's name, and what its fields are used for.

use std::fmt;

use crate::field::*;

/// The hosts' own tools for an MCP server's resources and its list of tools.
pub const MCP_RESOURCE_TOOLS: &[&str] = &[
    "ListMcpResourcesTool",
    "ReadMcpResourceDirTool",
    "ReadMcpResourceTool",
    "RefreshMcpTools",
    "list_mcp_resource_templates",
    "list_mcp_resources",
    "read_mcp_resource",
];

/// The name under which the policy sees a request to run outside a sandbox.
pub const LEAVE_SANDBOX: &str = "leave_sandbox";

/// A tool whose input byleave understands. Any other tool is known only by its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    /// Runs a shell command.
    Bash,
    /// Reads a file.
    Read,
    /// Creates or overwrites a file.
    Write,
    /// Replaces text in a file.
    Edit,
    /// Deletes a file.
    Delete,
    /// Moves a file.
    Rename,
    /// Adds, changes and deletes several files.
    Patch,
    /// Changes a notebook's cell.
    NotebookEdit,
    /// Searches the contents of files.
    Grep,
    /// Searches the names of files.
    Find,
    /// Lists a directory.
    Ls,
    /// Loads a skill.
    Skill,
    /// Calls a tool of an MCP server.
    Mcp,
    /// Fetches a URL.
    WebFetch,
    /// Searches the web.
    WebSearch,
    /// Opens a connection from the sandbox.
    Network,
    /// Starts a subagent.
    Task,
    /// Updates the agent's to-do list.
    Todo,
}

impl Tool {
    /// Every tool.
    pub const ALL: [Self; 18] = [
        Self::Bash,
        Self::Read,
        Self::Write,
        Self::Edit,
        Self::Delete,
        Self::Rename,
        Self::Patch,
        Self::NotebookEdit,
        Self::Grep,
        Self::Find,
        Self::Ls,
        Self::Skill,
        Self::Mcp,
        Self::WebFetch,
        Self::WebSearch,
        Self::Network,
        Self::Task,
        Self::Todo,
    ];

    /// The name that calls, policies and the log use.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Read => "read",
            Self::Write => "write",
            Self::Edit => "edit",
            Self::Delete => "delete",
            Self::Rename => "rename",
            Self::Patch => "patch",
            Self::NotebookEdit => "notebook_edit",
            Self::Grep => "grep",
            Self::Find => "find",
            Self::Ls => "ls",
            Self::Skill => "skill",
            Self::Mcp => "mcp",
            Self::WebFetch => "web_fetch",
            Self::WebSearch => "web_search",
            Self::Network => "network",
            Self::Task => "task",
            Self::Todo => "todo",
        }
    }

    /// The tool with this name, if there is one.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    /// The fields that rules evaluate, and so the log keeps whole, besides those that
    /// [name a target](names_target). `None` stands for an unknown tool.
    pub fn evaluated_fields(tool: Option<Self>) -> &'static [&'static str] {
        match tool {
            Some(Self::Bash) => &[COMMAND, WORKDIR],
            Some(Self::Grep | Self::Find) => &[PATTERN, GLOB],
            Some(Self::Patch) => &[FILES],
            Some(Self::WebFetch) => &[URLS, PATHS],
            Some(Self::Network) => &[HOST, PORT, ADDRESS, COMMAND],
            _ => &[PATHS],
        }
    }

    /// For a file tool, the fields that an ask shows as the file operation, in order.
    pub fn shown_fields(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::Read => &[PATH, OFFSET, LIMIT],
            Self::Write => &[PATH, CONTENT],
            Self::Edit => &[PATH, OLD_TEXT, NEW_TEXT, REPLACE_ALL, EDITS],
            Self::Delete | Self::Ls => &[PATH],
            Self::Rename => &[PATH, TO],
            Self::Patch => &[FILES, PATCH],
            Self::NotebookEdit => &[PATH, CELL_ID, CELL_TYPE, EDIT_MODE, NEW_SOURCE],
            Self::Grep => &[PATH, PATTERN, GLOB],
            Self::Find => &[PATH, PATTERN],
            Self::Bash
            | Self::Skill
            | Self::Mcp
            | Self::WebFetch
            | Self::WebSearch
            | Self::Network
            | Self::Task
            | Self::Todo => return None,
        })
    }

    /// Whether its other fields are content, which the log drops even if it looks like a path.
    pub fn has_content(self) -> bool {
        self.writes_one_file() || matches!(self, Self::Patch | Self::Task | Self::Todo)
    }

    /// Whether it writes text to a single file, so that a large input is still cheap to evaluate.
    pub fn writes_one_file(self) -> bool {
        matches!(self, Self::Write | Self::Edit | Self::NotebookEdit)
    }

    /// Whether its input is prose, and names nothing that gets opened.
    pub fn takes_prose(self) -> bool {
        matches!(self, Self::Task | Self::Todo | Self::WebSearch)
    }

    /// Whether its [`DESCRIPTION`] states the call's purpose. For other tools it may be an argument.
    pub fn description_is_purpose(self) -> bool {
        matches!(self, Self::Bash | Self::Task)
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl From<Tool> for String {
    fn from(tool: Tool) -> Self {
        tool.name().to_owned()
    }
}
