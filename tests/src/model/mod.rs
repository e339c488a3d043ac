//! A scripted model on loopback, behind the API of each host's provider.

mod dialects;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

/// One reply of the model.
#[derive(Debug, Clone)]
pub enum Step {
    /// It ends its turn on this message.
    Say(String),
    /// It calls a tool with this input.
    Call(&'static str, Value),
    /// The provider says that the account has reached its limit, as often as it is asked.
    Limit,
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    requests: Vec<Value>,
}

/// A model that gives its steps in order and keeps the request that led to each.
pub struct Model {
    url: String,
    script: Arc<Mutex<Script>>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Model {
    /// Input tokens reported for each reply.
    pub const INPUT_TOKENS: u64 = 100;
    /// Output tokens, likewise.
    pub const OUTPUT_TOKENS: u64 = 10;
    /// Tokens read from the cache, which are not among the input tokens.
    pub const CACHED_TOKENS: u64 = 20;

    /// In a call's input, stands for the plan file that Claude Code has named in its request.
    pub const PLAN_FILE: &str = "<the plan file>";

    /// Starts serving `steps`.
    pub async fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let script = Script { steps: steps.into_iter().collect(), ..Script::default() };
        let script = Arc::new(Mutex::new(script));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = Router::new().fallback(post(reply)).with_state(script.clone());
        Self { url, script, serving: tokio::spawn(axum::serve(listener, app).into_future()) }
    }

    /// The variables that make Claude Code talk to this model and to nothing else.
    pub fn claude_env(&self) -> [(&str, &str); 5] {
        [
            ("ANTHROPIC_BASE_URL", &self.url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ]
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether the request that led to a step holds `text`, in any dialect.
    pub fn saw(&self, step: usize, text: &str) -> bool {
        self.requests()[step].to_string().contains(text)
    }

    /// The requests so far: one for each step given.
    pub fn requests(&self) -> Vec<Value> {
        self.script.lock().unwrap().requests.clone()
    }

    /// The system prompt of the request that led to a step.
    pub fn system_prompt(&self, step: usize) -> String {
        text(&self.requests()[step]["system"])
    }

    /// What the model was told between its previous step and this one.
    pub fn heard(&self, step: usize) -> String {
        let request = &self.requests()[step];
        let messages = request["messages"].as_array().unwrap();
        let news = messages.rsplit(|message| message["role"] == "assistant").next().unwrap();
        news.iter().map(text).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

fn text(content: &Value) -> String {
    match content {
        Value::String(line) => format!("{line}\n"),
        Value::Array(blocks) => blocks.iter().map(text).collect(),
        Value::Object(block) => {
            ["text", "content"].into_iter().filter_map(|key| block.get(key)).map(text).collect()
        }
        _ => String::new(),
    }
}

fn with_plan_file(mut step: Step, request: &Value) -> Step {
    if let Step::Call(_, input) = &mut step
        && input["file_path"] == Model::PLAN_FILE
    {
        let said = text(&request["messages"]);
        let is_plan = |word: &&str| word.contains("/plans/") && word.ends_with(".md");
        input["file_path"] = said.split_whitespace().rfind(is_plan).unwrap().into();
    }
    step
}

async fn reply(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    Json(request): Json<Value>,
) -> Response {
    let mut script = script.lock().unwrap();
    let model = request["model"].clone();
    // A request without tools is the host's own errand, such as finding a title.
    let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    let step = match script.steps.front() {
        Some(Step::Limit) => {
            let error = json!({"type": "usage_limit_reached", "code": "insufficient_quota", "message": "You have hit your usage limit."});
            let headers = [("x-should-retry", "false"), ("retry-after-ms", "1")];
            return (StatusCode::TOO_MANY_REQUESTS, headers, Json(json!({"error": error})))
                .into_response();
        }
        // Codex asks for its title in a format.
        _ if request["text"]["format"].is_object() => None,
        _ if has_tools || uri.path().ends_with("/responses") => {
            let step = script.steps.pop_front().map(|step| with_plan_file(step, &request));
            script.requests.push(request);
            step
        }
        _ => None,
    };
    let step = step.unwrap_or_else(|| Step::Say("Nothing is scripted.".to_owned()));
    let id = format!("{:08x}", rand::random::<u32>());
    let events = match uri.path().rsplit(['/', ':']).next().unwrap() {
        "messages" => dialects::anthropic(step, &id, &model),
        "responses" => dialects::responses(step, &id),
        "completions" => dialects::chat(step, &id, &model),
        "streamGenerateContent" => dialects::gemini(step),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let event = |event: &Value| {
        let name =
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        format!("{name}data: {event}\n\n")
    };
    ([("content-type", "text/event-stream")], events.iter().map(event).collect::<String>())
        .into_response()
}
