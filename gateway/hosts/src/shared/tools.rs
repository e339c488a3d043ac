//! Puts a host's tool call into byleave's vocabulary.

use byleave_proto::v1::Call;
use byleave_tool_call::{MCP_RESOURCE_TOOLS, Tool, field};
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

pub type Input = Map<String, Value>;

/// The host's name for a field, and ours.
pub type Fields = &'static [(&'static str, &'static str)];

/// Stands in [`Fields`] for the field in which the agent says why it makes the call.
pub const PURPOSE: &str = "";

/// A call whose input stays as it came. One that reaches an MCP server is a call of that server.
/// `fields` is `input`, already parsed.
pub fn whole(tool: &str, fields: &Input, input: &RawValue) -> serde_json::Result<Call> {
    if MCP_RESOURCE_TOOLS.contains(&tool) {
        let field = |name| fields.get(name).and_then(Value::as_str);
        // Gemini CLI has `serverName` for a list, and `server:uri` for a read.
        let in_uri = || field("uri")?.split_once(':').filter(|(_, uri)| !uri.starts_with("//"));
        let server = field("server").or(field("serverName")).or_else(|| Some(in_uri()?.0));
        return mcp(server.unwrap_or_default(), tool, input);
    }
    Ok(Call { tool: tool.into(), input_json: input.get().into(), ..Call::default() })
}

/// A call with its fields under our names.
pub fn renamed(tool: impl Into<String>, input: Input, fields: Fields) -> Call {
    let mut call = Call { tool: tool.into(), ..Call::default() };
    let mut ours = Input::new();
    for (key, value) in input {
        let key = match fields.iter().find(|(theirs, _)| *theirs == key) {
            Some((_, PURPOSE)) => {
                value.as_str().unwrap_or_default().clone_into(&mut call.purpose);
                continue;
            }
            Some((_, ours)) => (*ours).to_owned(),
            None if field::is_reserved(&key) || fields.iter().any(|(_, ours)| *ours == key) => {
                format!("host_{key}")
            }
            None => key,
        };
        ours.insert(key, value);
    }
    Call { input_json: Value::Object(ours).to_string(), ..call }
}

/// A call with its input as it came, and with the files that it opens also under `paths`.
pub fn opening(tool: &str, mut input: Input, files: Vec<Value>) -> Call {
    if !files.is_empty() {
        let named = input.get("paths").and_then(Value::as_array).cloned().unwrap_or_default();
        input.insert("paths".into(), [files, named].concat().into());
    }
    Call { tool: tool.into(), input_json: Value::Object(input).to_string(), ..Call::default() }
}

pub fn mcp(server: &str, tool: &str, arguments: &RawValue) -> serde_json::Result<Call> {
    #[derive(Serialize)]
    struct McpInput<'a> {
        server: &'a str,
        tool: &'a str,
        arguments: &'a RawValue,
    }
    let input_json = serde_json::to_string(&McpInput { server, tool, arguments })?;
    Ok(Call { tool: Tool::Mcp.into(), input_json, ..Call::default() })
}

/// Splits `mcp__server__tool`. Only the host's own word settles a server name that holds `__`.
/// The names stay as the host spells them there, which is how its own rules spell them.
pub fn split_mcp<'a>(name: &'a str, server: &'a str) -> Option<(&'a str, &'a str)> {
    let rest = name.strip_prefix("mcp__")?;
    let spelled = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let after = |server: &str| {
        let (server, rest) =
            rest.split_at_checked(server.len()).filter(|(own, _)| *own == server)?;
        Some((server, rest.strip_prefix("__")?))
    };
    let named = [server, &spelled].into_iter().filter(|server| !server.is_empty()).find_map(after);
    named.or_else(|| rest.split_once("__"))
}

/// Rewrites a path as the host will before it opens it.
pub fn respell(input: &mut Input, field: &str, spell: impl Fn(&str) -> String) {
    if let Some(Value::String(path)) = input.get_mut(field) {
        *path = spell(path);
    }
}

/// A call that a launched host reports, for showing progress.
pub fn reported(
    input: Option<&Value>,
    translate: impl FnOnce(&RawValue) -> serde_json::Result<Call>,
) -> Option<Call> {
    translate(&serde_json::value::to_raw_value(input?).ok()?).ok()
}
