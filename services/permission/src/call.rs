//! The boundary at which a call's purpose is taken off, so that nothing that judges can see it.

use serde_json::Value;

use byleave_domain::{Error, Result, ids, limits};
use byleave_proto::v1::{Call, Decision, Stamp, Subagent};

const PURPOSE_FIELD: &str = "_permissionPurpose";
/// What the log has in place of a secret.
pub const MASK: &str = "REDACTED";
const NESTING: usize = 100;

/// A call without its purpose.
pub struct Submitted {
    pub tool: String,
    pub input: Value,
    pub cwd: String,
    pub lineage: Vec<Subagent>,
    /// The active agent.
    pub agent: String,
}

/// What the agent says a call is for.
pub struct Purpose(pub Option<String>);

/// Reads a call, and parts it from its purpose.
pub fn read(call: Call) -> Result<(Submitted, Purpose)> {
    if call.tool.is_empty() {
        return Err(Error::missing("call.tool"));
    }
    limits::check("the bytes in a tool's name", &call.tool, limits::NAME_BYTES)?;
    limits::check("the bytes in a path", &call.cwd, limits::PATH_BYTES)?;
    if !call.cwd.starts_with('/') {
        return Err(Error::Invalid("`call.cwd` must be an absolute path".into()));
    }
    if call.lineage.len() > NESTING {
        return Err(Error::Limit { name: "the nesting of subagents", limit: NESTING });
    }
    let names = call.lineage.iter().flat_map(|agent| [&agent.id, &agent.name]);
    for name in names.chain([&call.agent]) {
        limits::check("the bytes in an agent's name", name, limits::NAME_BYTES)?;
    }
    let mut input = parse(&call.input_json)?;
    let purpose = take_purpose(&call.tool, &mut input).or_else(|| tidy(&call.purpose));
    let Call { tool, cwd, lineage, mut agent, .. } = call;
    if let Some(innermost) = lineage.last().filter(|_| agent.is_empty()) {
        agent.clone_from(&innermost.name);
    }
    Ok((Submitted { tool, input, cwd, lineage, agent }, Purpose(purpose)))
}

impl Submitted {
    /// The call behind a recorded decision, with `input_json` for its input.
    pub fn recorded(decision: &Decision, input_json: &str) -> Result<Self> {
        Ok(Self {
            tool: decision.tool.clone(),
            input: parse(input_json)?,
            cwd: decision.cwd.clone(),
            lineage: decision.lineage.clone(),
            agent: decision.agent.clone(),
        })
    }

    pub fn as_policy_call<'a>(&'a self, input: &'a Value) -> byleave_policy::Call<'a> {
        byleave_policy::Call { tool: &self.tool, input }
    }
}

/// The id of the decision on a request, which every retry of it shares.
pub fn decision_id(request_id: &str, stamp: &Stamp) -> String {
    ids::ordered("dec", request_id, &[&stamp.owner, &stamp.session_id])
}

/// Tells a retry from another call with the same request id. That id salts it, so that the log
/// cannot test a guess at a masked secret.
pub fn fingerprint(call: &Call, request_id: &str) -> String {
    ids::derived("call", &[request_id, &call.tool, &call.input_json, &call.cwd])
}

/// The command, path or name that a call's judged fields are about, short enough for a list.
pub fn subject(fields: &Value) -> String {
    let named =
        ["command", "path", "url", "tool", "name"].iter().filter_map(|name| fields.get(name));
    let first_file = fields.get("files").and_then(|files| files.get(0)?.get("path"));
    let any = fields.as_object().into_iter().flat_map(|fields| fields.values());
    let text = named.chain(first_file).chain(any).find_map(Value::as_str);
    limits::clip(text.unwrap_or_default(), 1000).into_owned()
}

/// Removes every field that states a purpose, and returns the first that says anything.
fn take_purpose(tool: &str, input: &mut Value) -> Option<String> {
    let take = |object: &mut Value, field: &str| object.as_object_mut()?.shift_remove(field);
    let stated = [
        take(input, PURPOSE_FIELD),
        // An MCP tool's own arguments are one level down.
        input.get_mut("arguments").and_then(|arguments| take(arguments, PURPOSE_FIELD)),
        // For other tools a description may be a real argument.
        matches!(tool, "bash" | "task").then(|| take(input, "description")).flatten(),
    ];
    stated.iter().flatten().filter_map(Value::as_str).find_map(tidy)
}

/// Reads a call's input, which must be a JSON object.
pub fn parse(text: &str) -> Result<Value> {
    let too_deep = Error::Limit { name: "the nesting of a call's input", limit: NESTING };
    match serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }) {
        Ok(input) if depth(&input) > NESTING => Err(too_deep),
        Ok(input @ Value::Object(_)) => Ok(input),
        Ok(_) => Err(Error::Invalid("`call.input_json` must be a JSON object".into())),
        // serde_json stops a little deeper than we do, and has no error code to match on.
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep),
        Err(error) => Err(Error::Invalid(format!("`call.input_json` is not JSON: {error}"))),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn tidy(purpose: &str) -> Option<String> {
    let one_line = purpose.replace(char::is_control, " ");
    Some(one_line.trim().to_owned()).filter(|purpose| !purpose.is_empty())
}
