//! A scripted model behind Anthropic's Messages API, on loopback.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, extract::State, response::IntoResponse, routing::post};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

/// One reply of the model.
#[derive(Debug, Clone)]
pub enum Step {
    /// It ends its turn on this message.
    Say(String),
    /// It calls a tool with this input.
    Call(&'static str, Value),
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

    /// Starts serving `steps`.
    pub async fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let script = Script { steps: steps.into_iter().collect(), ..Script::default() };
        let script = Arc::new(Mutex::new(script));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = Router::new().route("/v1/messages", post(reply)).with_state(script.clone());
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

async fn reply(
    State(script): State<Arc<Mutex<Script>>>,
    Json(request): Json<Value>,
) -> impl IntoResponse {
    let mut script = script.lock().unwrap();
    let model = request["model"].clone();
    // A request without tools is the host's own errand, such as finding a title.
    let step = if request["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
        script.requests.push(request);
        script.steps.pop_front()
    } else {
        None
    };
    let step = step.unwrap_or_else(|| Step::Say("Nothing is scripted.".to_owned()));
    ([("content-type", "text/event-stream")], events(step, script.requests.len(), &model))
}

fn events(step: Step, number: usize, model: &Value) -> String {
    let (block, delta, stop_reason) = match step {
        Step::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Step::Call(name, input) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "usage": {"input_tokens": Model::INPUT_TOKENS, "output_tokens": 0},
    });
    let stop = json!({"stop_reason": stop_reason});
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}),
        json!({"type": "message_stop"}),
    ]
    .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
    .concat()
}
