//! Traces, metrics, logs and health of the five processes.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, Mutex},
};

use byleave_proto::v1::Verdict;
use byleave_tests::{
    Agent, Client, Cluster, Execute, Postgres, Proxy, ROLES, Sandbox, Server, certificates,
    create_block, eventually,
};
use data_encoding::HEXLOWER;
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    trace::v1::{ResourceSpans, Span},
};
use serde_json::{Value, json};
use tonic::{
    Request, Response, Status,
    transport::{Identity, ServerTlsConfig, server::TcpIncoming},
};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<ResourceSpans>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.lock().unwrap().extend(request.into_inner().resource_spans);
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Collector {
    fn start(identity: Option<Identity>) -> (Self, String) {
        let (collector, port) =
            (Self::default(), TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap());
        let (mut server, mut scheme) = (tonic::transport::Server::builder(), "http");
        if let Some(identity) = identity {
            server = server.tls_config(ServerTlsConfig::new().identity(identity)).unwrap();
            scheme = "https";
        }
        let url = format!("{scheme}://{}", port.local_addr().unwrap());
        let service = TraceServiceServer::new(collector.clone());
        tokio::spawn(server.add_service(service).serve_with_incoming(port));
        (collector, url)
    }

    fn spans(&self, trace: &str) -> Vec<Span> {
        let all = self.0.lock().unwrap().clone().into_iter();
        let spans = all.flat_map(|process| process.scope_spans).flat_map(|scope| scope.spans);
        spans.filter(|span| HEXLOWER.encode(&span.trace_id) == trace).collect()
    }
}

fn logs(cluster: &Cluster, role: &str) -> Vec<Value> {
    let text = cluster.servers[role].process.errors();
    let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines.map(|line| serde_json::from_str(line).expect(line)).collect()
}

async fn on_metrics_port(cluster: &Cluster, role: &str, path: &str) -> reqwest::Response {
    let announced =
        logs(cluster, role).into_iter().find(|line| line["message"] == "serving metrics");
    let url = format!("http://{}{path}", announced.unwrap()["address"].as_str().unwrap());
    reqwest::get(url).await.unwrap()
}

pub async fn metrics(cluster: &Cluster, role: &str) -> String {
    on_metrics_port(cluster, role, "/metrics").await.text().await.unwrap()
}

pub async fn with_metrics(database: Option<&str>) -> Cluster {
    Cluster::start_with(database, |_, serve| {
        serve.args(["--metrics-listen", "127.0.0.1:0"]).env("BYLEAVE_LOG_FORMAT", "json");
    })
    .await
}

async fn is_serving(cluster: &Cluster, role: &str, service: &str) -> bool {
    let mut health = HealthClient::new((*Client::new(&cluster.servers[role].url, "")).clone());
    let reply = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
    reply.get_ref().status() == ServingStatus::Serving
}

/// Waits until every role says so, under the empty name, its own name, `/ready` and in its metrics.
async fn all_become(cluster: &Cluster, ready: bool) {
    for (role, _) in ROLES {
        let (first, rest) = role.split_at(1);
        let own = format!("byleave.v1.{}{}Service", first.to_uppercase(), rest);
        let agree = async || {
            let said = [
                is_serving(cluster, role, "").await,
                is_serving(cluster, role, &own).await,
                on_metrics_port(cluster, role, "/ready").await.status().is_success(),
                metrics(cluster, role).await.contains("\nbyleave_ready 1\n"),
            ];
            (said == [ready; 4]).then_some(())
        };
        eventually(&format!("{role} to be ready: {ready}"), agree).await;
        assert!(is_serving(cluster, role, "liveness").await);
    }
}

#[tokio::test]
async fn one_trace_crosses_every_service_and_nothing_private_leaves() {
    let ((collector, endpoint), laptop) = (Collector::start(None), Sandbox::new());
    let cluster = Cluster::start_with(None, |role, serve| {
        serve.args(["--metrics-listen", "127.0.0.1:0"]).envs([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
            ("OTEL_SERVICE_NAME", role),
            ("OTEL_BSP_SCHEDULE_DELAY", "50"),
            ("BYLEAVE_LOG_FORMAT", "json"),
            ("BYLEAVE_LOG", "warn,byleave=trace"),
        ]);
    })
    .await;
    let (admin, mut agent) = (&cluster.admin, Agent::remote(&cluster.admin, &laptop).await);
    let input = json!({"command": "deploy the-evidence", "description": "the-purpose"});
    assert_eq!(agent.decide(agent.request("bash", input)).await.verdict(), Verdict::Ask);
    agent.open_gate(&create_block(&laptop.dir("shop"))).await;

    let context = format!("00-{TRACE}-{PARENT}-01");
    let mut decide = Request::new(agent.request("the-evidence", json!({"a": "the-evidence"})));
    decide.metadata_mut().insert("traceparent", context.parse().unwrap());
    admin.gateway().decide_tool_call(decide).await.unwrap();
    let session_id = agent.session_id.clone();
    let mut list = Request::new(byleave_proto::v1::GetContextRequest { session_id });
    list.metadata_mut().insert("traceparent", context.parse().unwrap());
    admin.gateway().get_context(list).await.unwrap();

    let whole = async || {
        let spans = collector.spans(TRACE);
        let services = BTreeSet::from_iter(spans.iter().map(|span| span.name.split('/').next()));
        let has_parent = |span: &Span| {
            HEXLOWER.encode(&span.parent_span_id) == PARENT
                || spans.iter().any(|other| other.span_id == span.parent_span_id)
        };
        (services.len() == ROLES.len() && spans.iter().all(has_parent)).then_some(())
    };
    eventually("one connected trace", whole).await;

    let gates = async || {
        Some(metrics(&cluster, "gate").await).filter(|page| page.contains("byleave_open_gates 3"))
    };
    assert!(eventually("the open gates", gates).await.contains("byleave_oldest_open_gate_seconds"));
    let page = metrics(&cluster, "permission").await;
    assert!(page.contains(r#"byleave_decisions_total{verdict="ask""#), "{page}");
    let page = metrics(&cluster, "gateway").await;
    for name in ["byleave_requests_total", "byleave_request_seconds_bucket"] {
        assert!(
            page.contains(&format!(r#"{name}{{rpc="byleave.v1.GatewayService/DecideToolCall""#)),
            "{page}"
        );
    }

    let mut told = format!("{:?}", collector.0.lock().unwrap());
    for (role, _) in ROLES {
        assert!(
            logs(&cluster, role).iter().any(|line| line["span"]["trace_id"] == TRACE),
            "{role}"
        );
        told += &(cluster.servers[role].process.errors() + &metrics(&cluster, role).await);
    }
    for private in ["the-evidence", "the-purpose", &admin.token, Cluster::SERVICE_KEY] {
        assert!(!told.contains(private), "{private} has left");
    }
}

#[tokio::test]
#[ignore = "needs openssl: run tests/full.sh"]
async fn spans_reach_a_collector_over_https() {
    let home = Sandbox::new();
    let [ca, chain, key] = certificates(&home).await;
    let identity = Identity::from_pem(fs::read(chain).unwrap(), fs::read(key).unwrap());
    let (collector, endpoint) = Collector::start(Some(identity));
    let mut serve = home.byleave(&["serve"]);
    serve.envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", &ca),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
    ]);
    let server = Server::start(serve).await;
    let mut call = Request::new(byleave_proto::v1::GetServerInfoRequest {});
    call.metadata_mut().insert("traceparent", format!("00-{TRACE}-{PARENT}-01").parse().unwrap());
    let admin = Client::new(&server.url, &home.state("tokens/admin"));
    admin.gateway().get_server_info(call).await.unwrap();
    let span = eventually("the span", async || collector.spans(TRACE).pop()).await;
    assert!(span.name.ends_with("GetServerInfo"), "{}", span.name);
}

#[tokio::test]
async fn a_killed_peer_shows_in_health_and_a_laptop_hears_its_name() {
    let (mut cluster, laptop) = (with_metrics(None).await, Sandbox::new());
    all_become(&cluster, true).await;
    cluster.servers.get_mut("registry").unwrap().process.kill().await;
    for role in ["gateway", "gate"] {
        for service in ["", "byleave.v1.RegistryService"] {
            let noticed = async || (!is_serving(&cluster, role, service).await).then_some(());
            eventually("the loss of the registry", noticed).await;
        }
    }
    for service in ["liveness", "byleave.v1.GatewayService", "byleave.v1.GateService"] {
        assert!(is_serving(&cluster, "gateway", service).await, "{service}");
    }
    assert_eq!(on_metrics_port(&cluster, "gateway", "/ready").await.status(), 200);

    let mut list = laptop.byleave(&["project", "list"]);
    let told = list.envs(cluster.admin.env()).run().await.failure();
    let address = cluster.servers["registry"].url.trim_start_matches("http://");
    assert!(told.contains("registry service does not answer") && !told.contains(address), "{told}");

    cluster.servers.get_mut("registry").unwrap().restart().await;
    all_become(&cluster, true).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn no_role_is_ready_while_postgres_is_frozen_or_cut_off() {
    let postgres = Postgres::start("fsync = off", &[]).await;
    let link = Proxy::to(&postgres.url).await;
    let cluster = with_metrics(Some(&link.instead_of(&postgres.url))).await;
    all_become(&cluster, true).await;

    postgres.freeze();
    all_become(&cluster, false).await;
    postgres.thaw();
    all_become(&cluster, true).await;

    link.close();
    all_become(&cluster, false).await;
    link.open(&postgres.url);
    all_become(&cluster, true).await;
}
