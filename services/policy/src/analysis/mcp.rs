//! The names by which `mcp` rules know a call.

use serde_json::Value;

/// Tool names are short; more splits than this are not guesses worth making.
const MAX_SPLITS: usize = 8;

/// The hosts' own tools for a server's resources, which a surface may name as any other tool.
const HOST_TOOLS: &[&str] = &[
    "ListMcpResourcesTool",
    "ReadMcpResourceDirTool",
    "ReadMcpResourceTool",
    "RefreshMcpTools",
    "list_mcp_resource_templates",
    "list_mcp_resources",
    "read_mcp_resource",
];

#[derive(Debug, Clone, Default)]
pub(crate) struct McpTarget {
    /// The first is the one to show.
    pub names: Vec<String>,
    /// Names that hold if a server is part of the tool's name. They only ever tighten.
    pub guesses: Vec<String>,
    /// It lists or describes, and calls nothing.
    pub discovery: bool,
    /// What the host calls it, usually `mcp__server__tool`, which a surface may also name.
    pub host_name: Option<String>,
}

impl McpTarget {
    /// `None` when a field that says what is called is not a string.
    pub(super) fn of_input(input: &Value) -> Option<Self> {
        let field = |name| match input.get(name) {
            None | Some(Value::Null) => Some(None),
            Some(value) => {
                value.as_str().map(|text| Some(text.trim()).filter(|text| !text.is_empty()))
            }
        };
        let server = field("server")?;
        let about = |server: Option<&str>| Self {
            names: server.map(str::to_owned).into_iter().collect(),
            ..Self::default()
        };
        let (target, operation) = if let Some(tool) = field("tool")? {
            return Some(Self::tool(server, tool).doing("mcp_call"));
        } else if let Some(server) = field("connect")? {
            (about(Some(server)), "mcp_connect")
        } else if let Some(tool) = field("describe")? {
            (Self::tool(server, tool), "mcp_describe")
        } else if field("search")?.is_some() {
            (about(server), "mcp_search")
        } else {
            (about(server), if server.is_some() { "mcp_list" } else { "mcp_status" })
        };
        Some(Self { discovery: true, ..target.doing(operation) })
    }

    pub(super) fn of_tool_name(name: &str) -> Option<Self> {
        let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
        Some(Self::tool(Some(server), tool).doing("mcp_call"))
    }

    fn tool(server: Option<&str>, tool: &str) -> Self {
        let (server, tool) = match (server, tool.split_once(':')) {
            (None, Some((prefix, rest))) => (Some(prefix), rest),
            (Some(server), Some((prefix, rest))) if server == prefix => (Some(server), rest),
            _ => (server, tool),
        };
        let mut target = Self::default();
        if let Some(server) = server {
            let host_name = format!("mcp__{server}__{tool}");
            target.names.extend(qualified(server, tool));
            target.names.push(host_name.clone());
            target.host_name = Some(host_name);
        }
        if HOST_TOOLS.contains(&tool) {
            target.host_name = Some(tool.to_owned());
        }
        target.names.push(tool.to_owned());
        let separators = tool.match_indices(['_', ':']).take(MAX_SPLITS);
        let halves = separators.filter_map(|(at, _)| Some((tool.get(..at)?, tool.get(at + 1..)?)));
        for (server_part, tool_part) in
            halves.flat_map(|(left, right)| [(left, right), (right, left)])
        {
            if server.is_none_or(|server| server == server_part) {
                target.guesses.extend(qualified(server_part, tool_part));
            }
        }
        target
    }

    fn doing(mut self, operation: &str) -> Self {
        self.names.extend([operation.to_owned(), "mcp".to_owned()]);
        self
    }
}

fn qualified(server: &str, tool: &str) -> [String; 3] {
    [format!("{server}:{tool}"), format!("{server}_{tool}"), server.to_owned()]
}
