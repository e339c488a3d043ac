//! One port: gRPC, gRPC-Web, JSON, health and reflection.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Sandbox, Server, reason, web, within};
use prost::Message;
use serde_json::json;
use tonic_health::pb::{HealthCheckRequest, health_check_response, health_client::HealthClient};

pub const SERVICES: [&str; 5] = [
    "byleave.v1.GateService",
    "byleave.v1.GatewayService",
    "byleave.v1.PermissionService",
    "byleave.v1.RegistryService",
    "byleave.v1.SessionService",
];

#[tokio::test]
async fn json_is_canonical() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let path = json!({"path": sandbox.dir("shop")});
    let (code, added) = web::json(&admin, "RegistryService/RegisterProject", path).await;
    assert_eq!(code, 200, "{added}");
    let id = added["project"]["id"].as_str().unwrap();

    let (_, started) =
        web::json(&admin, "GatewayService/StartSession", json!({"project": id})).await;
    let by_proto_name = json!({"run_id": started["run"]["id"]});
    let (_, reply) = web::json(&admin, "SessionService/GetRun", by_proto_name).await;
    assert_eq!(reply["run"]["boundProjectId"], id);
    assert_eq!(reply["run"]["status"], "RUN_STATUS_RUNNING");
    assert!(reply["run"]["lastSeq"].is_string(), "{reply}");
    assert!(reply["run"]["createdAt"].as_str().unwrap().ends_with('Z'));
}

#[tokio::test]
async fn json_errors_have_a_status_and_a_stable_reason() {
    let sandbox = Sandbox::new();
    let (server, admin) = Server::local(&sandbox).await;
    let (nobody, agent) = (Client::new(&server.url, ""), admin.issue(Role::Agent, "").await);
    let cases = [
        (&nobody, "GateService/ListGates", json!({}), 401, "UNAUTHENTICATED"),
        (&agent, "GateService/AnswerGate", json!({}), 403, "FORBIDDEN"),
        (&admin, "GateService/OpenGate", json!({}), 403, "FORBIDDEN"),
        (&admin, "GateService/GetGate", json!({"gateId": "none"}), 404, "NOT_FOUND"),
        (&admin, "GateService/GetGate", json!({"gaetId": "none"}), 400, "INVALID_ARGUMENT"),
        (&admin, "GateService/WatchGates", json!({}), 400, "INVALID_ARGUMENT"),
        (&admin, "RegistryService/RegisterProject", json!({"path": "shop"}), 400, "BAD_PATH"),
        (&admin, "PermissionService/SetPolicy", json!({"text": "{"}), 400, "INVALID_POLICY"),
    ];
    for (client, rpc, body, status, reason) in cases {
        let (code, error) = web::json(client, rpc, body).await;
        assert_eq!((code, &error["details"][0]["reason"]), (status, &json!(reason)), "{error}");
        assert_ne!(error["message"].as_str().unwrap(), "");
    }
}

#[tokio::test]
async fn grpc_web_carries_a_call_and_a_refusal() {
    let sandbox = Sandbox::new();
    let (server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    let list = async |client| {
        let empty_message = vec![0; 5];
        web::post(client, "RegistryService/ListProjects", "application/grpc-web", empty_message)
            .await
    };

    let body = list(&admin).await.into_body();
    let length = u32::from_be_bytes(body[1..5].try_into().unwrap());
    let (message, trailers) = body[5..].split_at(length.try_into().unwrap());
    assert_eq!(ListProjectsResponse::decode(message).unwrap().projects, [shop]);
    assert!(String::from_utf8_lossy(trailers).contains("grpc-status:0"));

    let nobody = Client::new(&server.url, "");
    assert_eq!(list(&nobody).await.headers()["grpc-status"], "16");
}

#[tokio::test]
async fn health_and_both_versions_of_reflection_need_no_token() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    let nobody = Client::new(&server.url, "");
    for service in SERVICES.into_iter().chain([""]) {
        let check = HealthCheckRequest { service: service.to_owned() };
        let health = HealthClient::new((*nobody).clone()).check(check).await.unwrap();
        assert_eq!(health.get_ref().status(), health_check_response::ServingStatus::Serving);
    }

    macro_rules! listed {
        ($version:ident) => {{
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest,
                server_reflection_response::MessageResponse,
            };
            let message_request = Some(MessageRequest::ListServices(String::new()));
            let request = ServerReflectionRequest { message_request, ..Default::default() };
            let mut client = ServerReflectionClient::new((*nobody).clone());
            let replies = client.server_reflection_info(futures::stream::iter([request])).await;
            let reply = replies.unwrap().into_inner().message().await.unwrap().unwrap();
            let Some(MessageResponse::ListServicesResponse(list)) = reply.message_response else {
                panic!("{reply:?}");
            };
            Vec::from_iter(list.service.into_iter().map(|service| service.name))
        }};
    }
    for names in [listed!(v1), listed!(v1alpha)] {
        assert!(SERVICES.iter().all(|service| names.iter().any(|name| name == service)));
    }
}

#[tokio::test]
async fn pages_hold_everything_once() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    for number in 0..5 {
        admin.register(&sandbox.dir(&format!("project-{number}"))).await;
        Agent::topic(&admin).await.bash("cargo publish").await;
    }
    macro_rules! check {
        ($service:ident.$rpc:ident($request:ident).$items:ident) => {{
            let page = async |page_size, page_token| {
                let request = $request { page_size, page_token, ..Default::default() };
                admin.$service().$rpc(request).await.unwrap().into_inner()
            };
            let first = page(2, String::new()).await;
            let second = page(2, first.next_page_token).await;
            let last = page(2, second.next_page_token).await;
            assert_eq!((last.$items.len(), last.next_page_token.as_str()), (1, ""));
            let paged = [first.$items, second.$items, last.$items].concat();
            assert_eq!(paged, page(0, String::new()).await.$items);
        }};
    }
    check!(registry.list_projects(ListProjectsRequest).projects);
    check!(session.list_runs(ListRunsRequest).runs);
    check!(gate.list_gates(ListGatesRequest).gates);
    check!(permission.list_decisions(ListDecisionsRequest).decisions);
}

#[tokio::test]
async fn a_watch_starts_with_a_snapshot_and_resumes_from_its_cursor() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let read_up_to_a_cursor = async |cursor| {
        let request = WatchGatesRequest { cursor, ..Default::default() };
        let mut watch = admin.gate().watch_gates(request).await.unwrap().into_inner();
        let mut seen = Vec::new();
        loop {
            let batch = within("the watch", watch.message()).await.unwrap().unwrap();
            seen.extend(batch.gates.into_iter().map(|gate| (gate.id, batch.snapshot)));
            if !batch.cursor.is_empty() && !seen.is_empty() {
                break (seen, batch.cursor);
            }
        }
    };
    let before = agent.bash("cargo build").await.gate_id;
    let (seen, cursor) = read_up_to_a_cursor(String::new()).await;
    assert_eq!(seen, [(before, true)]);
    let missed = agent.bash("cargo publish").await.gate_id;
    assert_eq!(read_up_to_a_cursor(cursor).await.0, [(missed, false)]);
}

#[tokio::test]
async fn a_message_over_the_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let request = SetPolicyRequest { text: " ".repeat(17 << 20), ..Default::default() };
    let refusal = admin.permission().set_policy(request).await;
    assert!(refusal.as_ref().unwrap_err().message().contains("16777216"), "{refusal:?}");
    assert_eq!(reason(refusal), "LIMIT_EXCEEDED");
}
