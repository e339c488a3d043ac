//! The boundary at which a call's purpose is taken off, so that nothing that judges can see it.

use serde_json::Value;

use byleave_proto::v1::{Call, Subagent};
use byleave_runtime::{Error, Result, ids, limits};

const PURPOSE_FIELD: &str = "_permissionPurpose";
const NESTING: usize = 100;

/// A call without its purpose.
pub struct Submitted {
    pub tool: String,
    pub input: Value,
    pub cwd: String,
    pub lineage: Vec<Subagent>,
    /// Tells a retry from another call with the same request id.
    pub fingerprint: String,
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
    let mut input = parse(&call.input_json)?;
    let inline = input.as_object_mut().and_then(|fields| fields.shift_remove(PURPOSE_FIELD));
    let purpose = inline.as_ref().and_then(Value::as_str).and_then(tidy).or(tidy(&call.purpose));
    let fingerprint = ids::derived("call", &[&call.tool, &call.input_json, &call.cwd]);
    let Call { tool, cwd, lineage, .. } = call;
    Ok((Submitted { tool, input, cwd, lineage, fingerprint }, Purpose(purpose)))
}

impl Submitted {
    /// The command, path or name that the call is about, short enough for a list.
    pub fn subject(&self) -> String {
        let named = ["command", "path", "url", "query", "tool", "name", "pattern"]
            .iter()
            .find_map(|field| self.input.get(field)?.as_str());
        limits::clip(named.unwrap_or_default(), 1000).into_owned()
    }
}

fn parse(text: &str) -> Result<Value> {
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
