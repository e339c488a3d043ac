//! The Helm chart, and the five processes that its Deployments describe.

use std::collections::{BTreeMap, BTreeSet};

use byleave_proto::v1::CreateSignInRequest;
use byleave_tests::{Client, Execute, Process, ROLES, Sandbox, free_port, postgres_database};
use data_encoding::BASE64;
use serde_json::{Value, json};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::kubernetes::Kubernetes;
use crate::main_job::main_job;

/// `max_connections`, less those kept for superusers.
const DEFAULT_POSTGRES_CONNECTIONS: u64 = 97;

#[tokio::test]
#[ignore = "needs Kubernetes and PostgreSQL: run tests/full.sh"]
async fn it_passes_restricted_and_its_processes_run_the_main_job() {
    let cluster = Kubernetes::start().await;
    let values = json!({"ingress": {"enabled": true, "host": "byleave.example"}, "config": "max_rounds = 4"});
    let every_option = json!({
        "tlsSecret": "tls", "credentialsSecret": "mine", "configSecret": "config", "oidcSecret": "oidc",
        "database": {"caSecret": "ca"}, "metrics": {"enabled": false, "dashboard": {"enabled": true}},
        "env": [{"name": "BYLEAVE_LOG", "value": "debug"}],
        "networkPolicy": {"gatewayFrom": [{"namespaceSelector": {}}]},
        "services": {"gate": {"replicas": 3, "autoscaling": {"enabled": false}, "podAnnotations": {"a": "b"}}},
    });
    let rendered = cluster.helm("template", &every_option).await;
    assert_eq!(rendered.matches("kind: HorizontalPodAutoscaler").count(), 4);
    for under_tls in ["httpGet: { port: 9464, path: /ready }", "--metrics-listen=0.0.0.0:9464"] {
        assert_eq!(rendered.matches(under_tls).count(), ROLES.len());
    }
    cluster.try_out(&rendered).await.success();
    let rendered = cluster.helm("template", &values).await;
    cluster.try_out(&rendered).await.success();
    let planted =
        cluster.try_out(&rendered.replace("runAsNonRoot: true", "runAsNonRoot: false")).await;
    assert!(!planted.status.success() && planted.stderr.contains("restricted"), "{planted:?}");

    let database = format!(
        "create secret generic byleave-database --from-literal=url={}",
        postgres_database().await
    );
    cluster.kubectl(&database).run().await.success();
    cluster.helm("install", &values).await;
    let token = secret(&cluster, "byleave-credentials", "admin-token").await;
    cluster.helm("upgrade", &values).await;

    let connections = most_connections(&cluster).await;
    assert!(connections <= DEFAULT_POSTGRES_CONNECTIONS, "{connections}");

    let ports = BTreeMap::from(ROLES.map(|(role, _)| (role, free_port())));
    let mut pods = Vec::new();
    for (role, _) in ROLES {
        let callers =
            ROLES.iter().filter(|(_, peers)| peers.contains(&role)).map(|(caller, _)| *caller);
        assert_eq!(
            admitted(&cluster, role).await,
            callers.map(String::from).collect(),
            "to {role}"
        );
        pods.push(start_pod(&cluster, role, &ports).await);
        let probe = Client::new(&format!("http://127.0.0.1:{}", ports[role]), "");
        let deployment = cluster.get("deployment", &format!("byleave-{role}")).await;
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let asked = ["startupProbe", "livenessProbe", "readinessProbe"]
            .map(|probe| text(&container[probe]["grpc"]["service"]));
        let own = format!("byleave.v1.{role}service");
        assert_eq!(asked.map(str::to_lowercase), ["liveness", "liveness", own.as_str()]);
        for service in asked {
            let request = HealthCheckRequest { service: service.into() };
            let health = HealthClient::new((*probe).clone()).check(request).await;
            assert_eq!(health.unwrap().get_ref().status().as_str_name(), "SERVING");
        }
    }
    let admin = Client::new(&format!("http://127.0.0.1:{}", ports["gateway"]), &token);
    let laptop = Sandbox::new();
    main_job(&laptop, &admin, Some(laptop.remote_machine())).await;
    let link =
        admin.gateway().create_sign_in(CreateSignInRequest {}).await.unwrap().into_inner().url;
    assert!(link.starts_with("https://byleave.example/"), "{link}");
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

async fn secret(cluster: &Kubernetes, name: &str, key: &str) -> String {
    let secret = cluster.get("secret", name).await;
    String::from_utf8(BASE64.decode(text(&secret["data"][key]).as_bytes()).unwrap()).unwrap()
}

/// During a rolling update, with every autoscaler at its maximum.
async fn most_connections(cluster: &Kubernetes) -> u64 {
    let mut total = 0;
    for (role, _) in ROLES {
        let name = format!("byleave-{role}");
        let most = cluster.get("hpa", &name).await["spec"]["maxReplicas"].as_u64().unwrap();
        let spec = &cluster.get("deployment", &name).await["spec"];
        let surge = spec["strategy"]["rollingUpdate"]["maxSurge"].as_u64().unwrap();
        let mut args = items(&spec["template"]["spec"]["containers"][0]["args"]).map(text);
        let pool = args.find_map(|arg| arg.strip_prefix("--database-connections=")).unwrap();
        // A pod that drains no longer counts as a replica, and each pod listens on one more.
        let (draining, listening) = (surge, 1);
        total += (most + surge + draining) * (pool.parse::<u64>().unwrap() + listening);
    }
    total
}

/// The roles that a role's network policy lets in by name.
async fn admitted(cluster: &Kubernetes, role: &str) -> BTreeSet<String> {
    let policy = cluster.get("networkpolicy", &format!("byleave-{role}")).await;
    let component = |peer: &Value| {
        text(&peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"]).to_owned()
    };
    items(&policy["spec"]["ingress"][0]["from"]).map(component).collect()
}

/// Does what a kubelet would, with loopback ports for addresses and a directory for the volumes.
async fn start_pod(
    cluster: &Kubernetes,
    role: &str,
    ports: &BTreeMap<&str, u16>,
) -> (Process, Sandbox) {
    let deployment = cluster.get("deployment", &format!("byleave-{role}")).await;
    let (container, node) =
        (&deployment["spec"]["template"]["spec"]["containers"][0], Sandbox::new());
    let config = cluster.get("configmap", "byleave-config").await;
    node.write("etc/byleave/config/config.toml", text(&config["data"]["config.toml"]));

    let mut places = vec![
        ("0.0.0.0:7420".to_owned(), format!("127.0.0.1:{}", ports[role])),
        ("0.0.0.0:9464".to_owned(), "127.0.0.1:0".to_owned()),
    ];
    places.extend(
        ports
            .iter()
            .map(|(role, port)| (format!("byleave-{role}:7420"), format!("127.0.0.1:{port}"))),
    );
    let mounts = items(&container["volumeMounts"]).map(|mount| text(&mount["mountPath"]));
    places.extend(mounts.map(|path| (path.to_owned(), node.dir(path.trim_start_matches('/')))));
    let moved = |value: &Value| {
        places.iter().fold(text(value).to_owned(), |value, (from, to)| value.replace(from, to))
    };

    let mut serve = node.byleave(&[]);
    serve.env_clear().args(items(&container["args"]).map(moved));
    for variable in items(&container["env"]) {
        let value = match &variable["valueFrom"]["secretKeyRef"] {
            Value::Null => moved(&variable["value"]),
            from => secret(cluster, text(&from["name"]), text(&from["key"])).await,
        };
        serve.env(text(&variable["name"]), value);
    }
    let mut process = serve.start();
    process.expect("listening on").await;
    (process, node)
}
