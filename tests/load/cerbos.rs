//! Cerbos with its decision log, and the same 100 prefixes as three regular expressions.

use std::collections::HashMap;

use byleave_domain::ids;
use byleave_proto::v1::Verdict;
use byleave_rpc::Transport;
use byleave_tests::{Execute, Process, Sandbox, eventually, free_port, tools};
use http::uri::PathAndQuery;
use prost::Message;
use prost_types::Value;
use serde_json::json;
use tonic::{Request, Status, client::Grpc};

use crate::commands::{self, Command};

const RPC: &str = "/cerbos.svc.v1.CerbosService/CheckResources";
const EFFECT_ALLOW: i32 = 1;

pub struct Cerbos {
    pub process: Process,
    transport: Transport,
    _home: Sandbox,
}

impl Cerbos {
    pub async fn start() -> Self {
        let (home, port) = (Sandbox::new(), free_port());
        // Cerbos knows allow and deny, so an ask is a command that may run, but not by itself.
        let rule = |action, effect, verdict| {
            let expr =
                format!("R.attr.command.matches('^({})')", commands::prefixes(verdict).join("|"));
            json!({"actions": [action], "roles": ["agent"], "effect": effect, "condition": {"match": {"expr": expr}}})
        };
        let rules = [
            json!({"actions": ["run"], "roles": ["agent"], "effect": "EFFECT_ALLOW"}),
            rule("run", "EFFECT_DENY", Verdict::Deny),
            rule("unasked", "EFFECT_ALLOW", Verdict::Allow),
            rule("unasked", "EFFECT_DENY", Verdict::Ask),
        ];
        let policy = json!({"resource": "bash", "version": "default", "rules": rules});
        home.write(
            "policies/bash.json",
            json!({"apiVersion": "api.cerbos.dev/v1", "resourcePolicy": policy}).to_string(),
        );
        let config = json!({
            "server": {
                "grpcListenAddr": format!("127.0.0.1:{port}"),
                "httpListenAddr": format!("127.0.0.1:{}", free_port()),
                "apiExplorerEnabled": false,
            },
            "telemetry": {"disabled": true},
            "storage": {"driver": "disk", "disk": {"directory": home.path("policies"), "watchForChanges": false}},
            "audit": {
                "enabled": true, "accessLogsEnabled": false, "decisionLogsEnabled": true,
                "backend": "local", "local": {"storagePath": home.dir("audit")},
            },
        });
        let config = home.write("cerbos.yaml", config.to_string());
        let mut server = home.command(tools::pinned("cerbos"));
        let process = server.args(["server", "--log-level=error", "--config", &config]).start();
        let transport = Transport::connect(&format!("http://127.0.0.1:{port}")).unwrap();
        let cerbos = Self { process, transport, _home: home };
        eventually("Cerbos", async || cerbos.check("first", commands::next()).await.ok()).await;
        cerbos
    }

    pub async fn decide(&self, run_id: &str) {
        let command = commands::next();
        assert_eq!(self.check(run_id, command).await.unwrap(), command.verdict, "{}", command.text);
    }

    async fn check(&self, run_id: &str, command: &Command) -> Result<Verdict, Status> {
        let attr = HashMap::from([("command".into(), command.text.clone().into())]);
        let resource = Some(Resource { kind: "bash".into(), id: "call".into(), attr });
        let request = CheckRequest {
            request_id: ids::request_id(),
            principal: Some(Principal { id: run_id.into(), roles: vec!["agent".into()] }),
            resources: vec![Entry { actions: vec!["run".into(), "unasked".into()], resource }],
        };
        let (mut grpc, codec) =
            (Grpc::new(self.transport.clone()), byleave_proto::Codec::default());
        grpc.ready().await.unwrap();
        let reply: CheckResponse = grpc
            .unary(Request::new(request), PathAndQuery::from_static(RPC), codec)
            .await?
            .into_inner();
        Ok(
            match ["run", "unasked"].map(|action| reply.results[0].actions[action] == EFFECT_ALLOW)
            {
                [false, _] => Verdict::Deny,
                [true, false] => Verdict::Ask,
                [true, true] => Verdict::Allow,
            },
        )
    }
}

// The fields of Cerbos's messages that are used here.

#[derive(Message)]
struct CheckRequest {
    #[prost(string, tag = "1")]
    request_id: String,
    #[prost(message, tag = "3")]
    principal: Option<Principal>,
    #[prost(message, repeated, tag = "4")]
    resources: Vec<Entry>,
}

#[derive(Message)]
struct Principal {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(string, repeated, tag = "3")]
    roles: Vec<String>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, repeated, tag = "1")]
    actions: Vec<String>,
    #[prost(message, tag = "2")]
    resource: Option<Resource>,
}

#[derive(Message)]
struct Resource {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    id: String,
    #[prost(map = "string, message", tag = "4")]
    attr: HashMap<String, Value>,
}

#[derive(Message)]
struct CheckResponse {
    #[prost(message, repeated, tag = "2")]
    results: Vec<Effects>,
}

#[derive(Message)]
struct Effects {
    #[prost(map = "string, int32", tag = "2")]
    actions: HashMap<String, i32>,
}
