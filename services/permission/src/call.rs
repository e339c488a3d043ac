//! A call with its directory and agent, parsed from a request or read back from the log.
//!
//! Parsing removes the call's purpose, so that no rule or authorizer can see it.

use byleave_domain::{Error, Result, Stamp, ids, limits};
use byleave_proto::v1::{Call, Decision, Subagent};
use byleave_tool_call::{InputError, MAX_INPUT_DEPTH, MAX_INPUT_VALUES, RedactedCall, ToolCall};

const MAX_SUBAGENT_DEPTH: usize = 100;

/// A tool call, and who makes it where.
pub struct AgentCall<C> {
    /// The tool and its input.
    pub tool_call: C,
    /// The directory that it is made in.
    pub cwd: String,
    /// The subagents that led to it, outermost first.
    pub lineage: Vec<Subagent>,
    /// The active agent, if it has a name.
    pub agent: Option<String>,
}

/// A whole call. Only this form can be decided, or settle an open ask.
pub type LiveCall = AgentCall<ToolCall>;

/// A call as the log has it, which is good only for reports.
pub type LoggedCall = AgentCall<RedactedCall>;

/// What the agent says a call is for, on one line.
pub struct Purpose(pub String);

/// A request's call, separated from its purpose.
pub struct Submission {
    /// The call.
    pub call: LiveCall,
    /// Its purpose, if it states one.
    pub purpose: Option<Purpose>,
}

impl TryFrom<Call> for Submission {
    type Error = Error;

    fn try_from(call: Call) -> Result<Self> {
        if call.tool.is_empty() {
            return Err(Error::missing("call.tool"));
        }
        limits::check("the bytes in a tool's name", &call.tool, limits::NAME_BYTES)?;
        limits::check("the bytes in a path", &call.cwd, limits::PATH_BYTES)?;
        if !call.cwd.starts_with('/') {
            return Err(Error::Invalid("`call.cwd` must be an absolute path".into()));
        }
        if call.lineage.len() > MAX_SUBAGENT_DEPTH {
            return Err(Error::Limit {
                name: "the nesting of subagents",
                limit: MAX_SUBAGENT_DEPTH,
            });
        }
        let names = call.lineage.iter().flat_map(|agent| [&agent.id, &agent.name]);
        for name in names.chain([&call.agent]) {
            limits::check("the bytes in an agent's name", name, limits::NAME_BYTES)?;
        }
        let Call { tool, input_json, cwd, lineage, agent, purpose, .. } = call;
        let mut tool_call: ToolCall = parse(tool, &input_json)?;
        let purpose =
            tool_call.take_purposes().iter().chain([&purpose]).find_map(|text| Purpose::new(text));
        let agent = non_empty(&agent).or_else(|| non_empty(&lineage.last()?.name));
        Ok(Self { call: AgentCall { tool_call, cwd, lineage, agent }, purpose })
    }
}

impl TryFrom<&Decision> for LoggedCall {
    type Error = Error;

    fn try_from(decision: &Decision) -> Result<Self> {
        Ok(Self::of_decision(decision, parse(decision.tool.clone(), &decision.input_json)?))
    }
}

impl<C> AgentCall<C> {
    /// `tool_call`, with the directory and agent that `decision` records.
    pub fn of_decision(decision: &Decision, tool_call: C) -> Self {
        let (cwd, lineage) = (decision.cwd.clone(), decision.lineage.clone());
        Self { tool_call, cwd, lineage, agent: non_empty(&decision.agent) }
    }
}

impl Purpose {
    fn new(text: &str) -> Option<Self> {
        non_empty(text.replace(char::is_control, " ").trim()).map(Self)
    }
}

/// Parses a call's input, with errors worded for the API.
pub fn parse<C>(tool: String, input_json: &str) -> Result<C>
where
    C: for<'a> TryFrom<(String, &'a str), Error = InputError>,
{
    C::try_from((tool, input_json)).map_err(|error| match error {
        InputError::TooDeep => {
            Error::Limit { name: "the nesting of a call's input", limit: MAX_INPUT_DEPTH }
        }
        InputError::TooManyValues => {
            Error::Limit { name: "the values in a call's input", limit: MAX_INPUT_VALUES }
        }
        _ => Error::Invalid(format!("`call.input_json` {error}")),
    })
}

/// The id of the decision on a request, which every retry of it shares.
pub fn decision_id(request_id: &str, stamp: &Stamp) -> String {
    let scope = [stamp.owner.as_deref(), stamp.session.as_deref()];
    ids::ordered("dec", request_id, &scope.map(Option::unwrap_or_default))
}

/// Tells a retry from another call with the same request id. That id salts it, so that the log
/// cannot test a guess at a masked secret.
pub fn fingerprint(call: &Call, request_id: &str) -> String {
    ids::derived("call", &[request_id, &call.tool, &call.input_json, &call.cwd])
}

/// What a call is about, short enough for a list.
pub fn subject(call: &RedactedCall) -> String {
    limits::clip(&call.subject().unwrap_or_default(), 1000).into_owned()
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
