//! The names by which `mcp` rules know a call.

use serde_json::Value;

use byleave_tool_call::MCP_RESOURCE_TOOLS;

/// Tool names are short; more splits than this are not guesses worth making.
const MAX_SPLITS: usize = 8;

/// pi and Codex cut a name to this many characters, or just under.
const CUT_NAME_CHARS: usize = 62;

/// What a call's name may have been before its host changed it.
#[derive(Debug, Clone)]
pub(crate) enum McpName {
    /// A server, or a tool whose server is not known.
    Alone(String),
    Tool {
        server: String,
        tool: String,
    },
    /// A tool of whose name only the start is left.
    Cut {
        server: String,
        start: String,
    },
    /// A resource that the host looks for on every server.
    AnyServer,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct McpTarget {
    /// The first is the one to show.
    pub names: Vec<String>,
    /// Names that hold if a server is part of the tool's name. They only ever tighten.
    pub guesses: Vec<String>,
    /// What its names may stand for. These too only ever tighten.
    pub readings: Vec<McpName>,
    /// It lists or describes, and calls nothing.
    pub discovery: bool,
    /// What the host calls it, usually `mcp__server__tool`, which a surface may also name.
    pub host_name: Option<String>,
}

impl McpTarget {
    /// `None` when a field that says what is called is not a string.
    pub fn of_input(input: &Value) -> Option<Self> {
        let field = |name| match input.get(name) {
            None | Some(Value::Null) => Some(None),
            Some(value) => {
                value.as_str().map(|text| Some(text.trim()).filter(|text| !text.is_empty()))
            }
        };
        let server = field("server")?;
        let about = |server: Option<&str>| Self {
            names: server.map(str::to_owned).into_iter().collect(),
            readings: server.map(|server| McpName::Alone(server.to_owned())).into_iter().collect(),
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

    pub fn of_tool_name(name: &str) -> Option<Self> {
        let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
        Some(Self::tool(Some(server), tool).doing("mcp_call"))
    }

    fn tool(server: Option<&str>, tool: &str) -> Self {
        let (server, tool) = match (server, tool.split_once(':')) {
            (None, Some((prefix, rest))) => (Some(prefix), rest),
            (Some(server), Some((prefix, rest))) if server == prefix => (Some(server), rest),
            _ => (server, tool),
        };
        let mut target = Self { readings: readings(server, tool), ..Self::default() };
        if let Some(server) = server {
            let host_name = format!("mcp__{server}__{tool}");
            target.names.extend(qualified(server, tool));
            target.names.push(host_name.clone());
            target.host_name = Some(host_name);
        }
        if MCP_RESOURCE_TOOLS.contains(&tool) {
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

fn readings(server: Option<&str>, tool: &str) -> Vec<McpName> {
    let of = |server: &str, tool: &str| McpName::Tool { server: server.into(), tool: tool.into() };
    let splits = |at: &'static str| {
        let found = tool.match_indices(at).take(MAX_SPLITS);
        found
            .filter_map(move |(start, _)| Some((tool.get(..start)?, tool.get(start + at.len()..)?)))
    };
    let Some(server) = server else {
        if tool == "read_mcp_resource" {
            return vec![McpName::AnyServer];
        }
        let joined = splits("_").map(|(server, tool)| of(server, tool));
        return joined.chain([McpName::Alone(tool.to_owned())]).collect();
    };
    let mut readings = vec![of(server, tool)];
    // The server's own name may hold `__`.
    readings.extend(splits("__").map(|(more, tool)| of(&format!("{server}__{more}"), tool)));
    let (plain_server, plain_tool) = (without_hash(server), without_hash(tool));
    if (plain_server, plain_tool) != (server, tool) {
        readings.push(of(plain_server, plain_tool));
    }
    if plain_tool != tool && "mcp____".len() + server.len() + tool.len() >= CUT_NAME_CHARS {
        readings.push(McpName::Cut { server: plain_server.into(), start: plain_tool.into() });
    }
    readings
}

/// pi adds 8 hex digits to a name that is too long or taken, and Codex adds 12.
fn without_hash(name: &str) -> &str {
    let is_hash =
        |end: &str| matches!(end.len(), 8 | 12) && end.bytes().all(|c| c.is_ascii_hexdigit());
    name.rsplit_once('_').filter(|(_, end)| is_hash(end)).map_or(name, |(plain, _)| plain)
}

fn qualified(server: &str, tool: &str) -> [String; 3] {
    [format!("{server}:{tool}"), format!("{server}_{tool}"), server.to_owned()]
}
