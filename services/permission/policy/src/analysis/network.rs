//! Reads the input of the tools that the `network` surface evaluates.

use serde_json::Value;

use byleave_tool_call::field;

use crate::endpoint::Endpoint;
use crate::findings::Connection;

/// The input of the `network` tool, or the name of the field that cannot be read.
pub(super) fn connection(input: &Value) -> Result<Connection, &str> {
    let is_known =
        |name: &str| matches!(name, field::HOST | field::PORT | field::ADDRESS | field::COMMAND);
    // A host's own tool of this name must not pass for a connection.
    let mut names = input.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    if let Some(other) = names.find(|name| !is_known(name)) {
        return Err(other);
    }
    let port = input.get(field::PORT).and_then(|port| u16::try_from(port.as_u64()?).ok());
    let port = port.ok_or(field::PORT)?;
    let endpoint = input.get(field::HOST).and_then(|host| Endpoint::new(host.as_str()?, port));
    let address = |value: &Value| value.as_str()?.parse().ok();
    let address = input.get(field::ADDRESS).map(|value| address(value).ok_or(field::ADDRESS));
    Ok(Connection { endpoint: endpoint.ok_or(field::HOST)?, address: address.transpose()? })
}

/// Every URL in the input of `web_fetch`.
pub(super) fn urls(input: &Value) -> Vec<String> {
    let more = input.get(field::URLS).and_then(Value::as_array).into_iter().flatten();
    let all = input.get(field::URL).into_iter().chain(more);
    all.filter_map(Value::as_str).map(str::to_owned).collect()
}
