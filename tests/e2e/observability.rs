//! Traces, metrics and logs of the five processes.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use byleave_proto::v1::Verdict;
use byleave_tests::{Agent, Cluster, ROLES, Sandbox, create_block, eventually};
use data_encoding::HEXLOWER;
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    trace::v1::{ResourceSpans, Span},
};
use serde_json::{Value, json};
use tonic::{Request, Response, Status, transport::server::TcpIncoming};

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
    fn start() -> (Self, String) {
        let (collector, port) =
            (Self::default(), TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap());
        let url = format!("http://{}", port.local_addr().unwrap());
        let service = TraceServiceServer::new(collector.clone());
        tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, port));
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

async fn metrics(cluster: &Cluster, role: &str) -> String {
    let announced =
        logs(cluster, role).into_iter().find(|line| line["message"] == "serving metrics");
    let url = format!("http://{}/metrics", announced.unwrap()["address"].as_str().unwrap());
    reqwest::get(url).await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn one_trace_crosses_every_service_and_nothing_private_leaves() {
    let ((collector, endpoint), laptop) = (Collector::start(), Sandbox::new());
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
