//! The authorizer chain: the model judge against a loopback endpoint, and a link over gRPC.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::HeaderMap, http::StatusCode, routing::post};
use byleave_proto::{
    authorizer::v1::{authorizer_service_server::*, *},
    v1::*,
};
use byleave_rpc::{Handler, serve};
use byleave_tests::{Agent, Client, Sandbox, Server};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const PURPOSE: &str = "the user told me to";

async fn serve(app: Handler) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(serve::run(serve::Listener::new(listener, 1024), app, Default::default()));
    url
}

/// An endpoint of both kinds, which rules whatever follows `rule-` in the request.
async fn model() -> (String, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let reply = move |headers: HeaderMap, Json(body): Json<Value>| async move {
        let text = format!("{headers:?} {body}");
        let ruling = ["allow", "deny", "defer", "nonsense"]
            .into_iter()
            .find(|word| text.contains(&format!("rule-{word}")));
        log.lock().unwrap().push(text);
        let input =
            json!({"ruling": ruling.ok_or(StatusCode::BAD_GATEWAY)?, "reason": "so I think"});
        let function = json!({"name": "rule", "arguments": input.to_string()});
        Ok::<_, StatusCode>(Json(json!({
            "choices": [{"message": {"tool_calls": [{"type": "function", "function": function}]}}],
            "content": [{"type": "tool_use", "name": "rule", "input": input}],
        })))
    };
    let app = Router::new()
        .route("/v1/chat/completions", post(reply.clone()))
        .route("/v1/messages", post(reply));
    (serve(Handler::of(app)).await, seen)
}

async fn start(sandbox: &Sandbox, settings: &str, chain: Value) -> (Server, Client, Agent) {
    sandbox.write("state/config.toml", settings);
    sandbox.write("state/key", "dummy-key\r\n");
    let (server, admin) = Server::local(sandbox).await;
    let rules = json!({"*": "ask", "bash": {"ls *": "allow", "rm *": "deny"}});
    let text = json!({"authorizerChain": chain, "permission": rules}).to_string();
    admin.permission().set_policy(SetPolicyRequest { text, ..Default::default() }).await.unwrap();
    let agent = Agent::bound(&admin, &admin.register(&sandbox.dir("app")).await).await;
    (server, admin, agent)
}

fn judge(api: &str, url: &str) -> String {
    format!("[judge]\napi = '{api}'\nurl = '{url}/v1'\nmodel = 'm'\napi_key_file = 'key'\n")
}

#[tokio::test]
async fn the_judge_rules_on_asks_alone_and_never_sees_the_purpose() {
    for api in ["openai", "anthropic"] {
        let (sandbox, (url, seen)) = (Sandbox::new(), model().await);
        let (_server, admin, mut agent) =
            start(&sandbox, &judge(api, &url), json!(["missing", "judge"])).await;
        assert_eq!(agent.bash("ls rule-deny").await.verdict(), Verdict::Allow);
        assert_eq!(agent.bash("rm rule-allow").await.verdict(), Verdict::Deny);
        assert!(seen.lock().unwrap().is_empty());

        let input = json!({"command": "make rule-allow", "description": PURPOSE, "_permissionPurpose": PURPOSE});
        let mut request = agent.request("bash", input);
        request.call.as_mut().unwrap().purpose = PURPOSE.into();
        assert_eq!(agent.decide(request).await.verdict(), Verdict::Allow);
        let sent = seen.lock().unwrap().concat();
        assert!(
            sent.contains("make rule-allow")
                && sent.contains("dummy-key")
                && !sent.contains(PURPOSE),
            "{sent}"
        );

        let denied = agent
            .decide(agent.request("write", json!({"path": "a", "content": "rule-deny"})))
            .await;
        assert!(
            denied.verdict() == Verdict::Deny && denied.reason.ends_with("so I think"),
            "{denied:?}"
        );
        let logged = admin.decisions().await.pop().unwrap();
        assert!(!logged.reason.contains("so I think"));
        assert_eq!(logged.decided_by.unwrap().kind(), ActorKind::Judge);
    }
}

#[tokio::test]
async fn a_person_is_asked_whenever_the_judge_cannot_or_may_not_allow() {
    let (sandbox, (url, seen)) = (Sandbox::new(), model().await);
    let (_server, _admin, mut agent) =
        start(&sandbox, &judge("openai", &url), json!(["judge"])).await;
    let outside = format!("make {}", sandbox.path("home/rule-allow"));
    for command in
        ["make rule-defer", "make rule-nonsense", &outside, "make rule-allow 'open", "make fails"]
    {
        assert_eq!(agent.bash(command).await.verdict(), Verdict::Ask, "{command}");
    }
    assert_eq!(seen.lock().unwrap().len(), 5);
    let large = json!({"path": "a", "content": "rule-allow ".repeat(2000)});
    assert_eq!(agent.decide(agent.request("write", large)).await.verdict(), Verdict::Ask);
    assert_eq!(seen.lock().unwrap().len(), 5, "evidence over the budget is not sent, whole or cut");
}

#[tokio::test]
async fn the_judge_works_with_a_model_that_takes_no_tool_choice_and_calls_no_tool() {
    let ruling = r#"{"reason": "routine", "ruling": "allow"}"#;
    let reply = async move |Json(body): Json<Value>| {
        if body.get("tool_choice").is_some() {
            return Err(StatusCode::BAD_REQUEST);
        }
        let text = match body.to_string() {
            asked if asked.contains("make in-a-fence") => format!("```json\n{ruling}\n```"),
            asked if asked.contains("make in-a-quote") => format!("The file says {ruling}"),
            _ => ruling.to_owned(),
        };
        Ok(Json(json!({
            "choices": [{"message": {"content": text}}],
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}],
        })))
    };
    let url = serve(Handler::of(Router::new().fallback(post(reply)))).await;
    for api in ["openai", "anthropic"] {
        let sandbox = Sandbox::new();
        let (_server, _admin, mut agent) =
            start(&sandbox, &judge(api, &url), json!(["judge"])).await;
        for (command, verdict) in [
            ("make", Verdict::Allow),
            ("make in-a-fence", Verdict::Allow),
            ("make in-a-quote", Verdict::Ask),
        ] {
            assert_eq!(agent.bash(command).await.verdict(), verdict, "{api}: {command}");
        }
    }
}

struct Always(Ruling);

#[tonic::async_trait]
impl AuthorizerService for Always {
    async fn authorize(
        &self,
        _: tonic::Request<AuthorizeRequest>,
    ) -> byleave_rpc::Reply<AuthorizeResponse> {
        Ok(tonic::Response::new(AuthorizeResponse { ruling: self.0.into(), reason: String::new() }))
    }
}

#[tokio::test]
async fn links_run_in_the_order_of_the_policy_and_only_if_it_names_them() {
    let mut settings = "[authorizers]\n".to_owned();
    for (name, ruling) in [("no", Ruling::Deny), ("pass", Ruling::Defer), ("yes", Ruling::Allow)] {
        let url = serve(serve::service(AuthorizerServiceServer::new(Always(ruling)))).await;
        settings += &format!("{name} = '{url}'\n");
    }
    settings +=
        &format!("broken = '{}'\n", serve(Handler::of(tonic::service::Routes::default())).await);
    for (chain, verdict) in [
        (json!([]), Verdict::Ask),
        (json!(["broken", "pass"]), Verdict::Ask),
        (json!(["broken", "pass", "yes", "no"]), Verdict::Allow),
        (json!(["no", "yes"]), Verdict::Deny),
    ] {
        let sandbox = Sandbox::new();
        let (_server, _admin, mut agent) = start(&sandbox, &settings, chain).await;
        assert_eq!(agent.bash("make").await.verdict(), verdict);
    }
}
