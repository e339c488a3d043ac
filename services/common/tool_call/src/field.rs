//! The names of the fields in a tool's input.

/// What a patch does to one of its files: `add`, `update` or `delete`.
pub const ACTION: &str = "action";
/// The private IP address that a connection's host resolved to.
pub const ADDRESS: &str = "address";
/// Another name for [`ARGUMENTS`].
pub const ARGS: &str = "args";
/// An MCP tool's own input.
pub const ARGUMENTS: &str = "arguments";
/// The notebook cell to change.
pub const CELL_ID: &str = "cellId";
/// The type of that cell.
pub const CELL_TYPE: &str = "cellType";
/// A shell command.
pub const COMMAND: &str = "command";
/// The text that a write puts in a file.
pub const CONTENT: &str = "content";
/// The agent's own summary of a command or a task.
pub const DESCRIPTION: &str = "description";
/// Set when the agent asks for a command to run outside the sandbox.
pub const DISABLE_SANDBOX: &str = "dangerouslyDisableSandbox";
/// Whether a cell is replaced, inserted or deleted.
pub const EDIT_MODE: &str = "editMode";
/// Several replacements, each with [`OLD_TEXT`] and [`NEW_TEXT`].
pub const EDITS: &str = "edits";
/// The files of a patch, each with [`ACTION`] and [`PATH`].
pub const FILES: &str = "files";
/// The files that a search is limited to.
pub const GLOB: &str = "glob";
/// The name or IP address that a connection is to.
pub const HOST: &str = "host";
/// How many lines to read.
pub const LIMIT: &str = "limit";
/// A skill's name.
pub const NAME: &str = "name";
/// A notebook cell's new text.
pub const NEW_SOURCE: &str = "newSource";
/// The text that replaces [`OLD_TEXT`].
pub const NEW_TEXT: &str = "newText";
/// Whether a search also reads ignored files.
pub const NO_IGNORE: &str = "no_ignore";
/// The first line to read.
pub const OFFSET: &str = "offset";
/// The text that an edit replaces.
pub const OLD_TEXT: &str = "oldText";
/// The text of a patch.
pub const PATCH: &str = "patch";
/// A file or directory.
pub const PATH: &str = "path";
/// Several files, directories or globs.
pub const PATHS: &str = "paths";
/// What a search looks for.
pub const PATTERN: &str = "pattern";
/// The port that a connection is to.
pub const PORT: &str = "port";
/// Present when a command is PowerShell.
pub const POWERSHELL: &str = "powershell";
/// Why the agent says it makes the call.
pub const PURPOSE: &str = "_permissionPurpose";
/// Whether an edit replaces every occurrence.
pub const REPLACE_ALL: &str = "replaceAll";
/// An MCP server's name.
pub const SERVER: &str = "server";
/// A file's new path.
pub const TO: &str = "to";
/// An MCP tool's name.
pub const TOOL: &str = "tool";
/// The address to fetch.
pub const URL: &str = "url";
/// All the addresses to fetch, when there are several.
pub const URLS: &str = "urls";
/// The directory that a command runs in.
pub const WORKDIR: &str = "workdir";

/// Whether a host adapter must rename a host's field of this name, unless it maps the field itself.
///
/// Rules and evidence act on these, so a field that the host ignores must not be mistaken for one.
pub fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        CELL_ID
            | CELL_TYPE
            | EDIT_MODE
            | EDITS
            | FILES
            | GLOB
            | NAME
            | NEW_SOURCE
            | NEW_TEXT
            | OLD_TEXT
            | PATCH
            | PATH
            | REPLACE_ALL
            | TO
            | WORKDIR
    )
}

/// Whether a string in this field says what a call is about, whichever tool is called.
pub fn names_target(name: &str) -> bool {
    matches!(
        name,
        PATH | TO | URL | NAME | SERVER | TOOL | "connect" | "describe" | "search" | "query"
    )
}

/// Whether this field holds an MCP tool's own input.
pub fn is_mcp_arguments(name: &str) -> bool {
    matches!(name, ARGUMENTS | ARGS)
}

/// Whether this field holds all the new text of a file or a notebook cell.
pub fn is_new_content(name: &str) -> bool {
    matches!(name, CONTENT | NEW_SOURCE)
}

/// Whether this field holds the agent's own explanation, which no rule may see.
pub fn is_explanation(name: &str) -> bool {
    matches!(name, PURPOSE | DESCRIPTION)
}
