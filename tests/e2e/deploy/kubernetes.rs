//! A real API server, with a namespace at the restricted Pod Security level. It runs no pods.

use byleave_tests::{Execute, Finished, Process, Sandbox, eventually, free_port, tools};
use serde_json::{Value, json};
use tokio::process::Command;

pub struct Kubernetes {
    _servers: [Process; 2],
    pub sandbox: Sandbox,
}

impl Kubernetes {
    pub async fn start() -> Self {
        let sandbox = Sandbox::new();
        let tool = |name: &str, line: &str| {
            let mut command = sandbox.command(tools::pinned(name));
            command.args(line.split_whitespace());
            command
        };
        tool("openssl", "genrsa -out accounts.key 2048").run().await.success();
        let token = format!("{:032x}", rand::random::<u128>());
        sandbox.write("work/tokens.csv", format!("{token},admin,1,system:masters\n"));
        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = format!(
            "--listen-client-urls={clients} --advertise-client-urls={clients} --listen-peer-urls={peers}
             --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        let port = free_port();
        let api = format!(
            "--etcd-servers={clients} --secure-port={port} --bind-address=127.0.0.1
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs
             --service-cluster-ip-range=10.96.0.0/24 --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
             --service-account-issuer=https://kubernetes.default.svc"
        );
        let servers = [tool("etcd", &etcd).start(), tool("kube-apiserver", &api).start()];
        let cluster = json!({
            "server": format!("https://127.0.0.1:{port}"),
            "certificate-authority": sandbox.path("work/certs/apiserver.crt"),
        });
        let config = json!({
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "team"}}],
            "current-context": "test",
        });
        sandbox.write("home/.kube/config", config.to_string());

        let cluster = Self { _servers: servers, sandbox };
        let ready = async || {
            cluster.kubectl("get --raw /readyz").run().await.status.success().then_some(())
        };
        eventually("the API server", ready).await;
        for line in [
            "create namespace team",
            "create serviceaccount default",
            "label namespace team pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted",
        ] {
            cluster.kubectl(line).run().await.success();
        }
        cluster
    }

    pub fn kubectl(&self, line: &str) -> Command {
        let mut kubectl = self.sandbox.command(tools::pinned("kubectl"));
        kubectl.args(line.split(' '));
        kubectl
    }

    /// Runs a verb of Helm on the chart, as the release `byleave`.
    pub async fn helm(&self, verb: &str, values: &Value) -> String {
        let values = self.sandbox.write("values.json", values.to_string());
        let mut helm = self.sandbox.command(tools::pinned("helm"));
        helm.args([verb, "byleave"]).arg(tools::repository("deploy/helm/byleave"));
        helm.args(["--values", &values]).run().await.success()
    }

    /// Pod Security only warns of a bad Deployment, so a warning counts as a failure.
    pub async fn try_out(&self, manifests: &str) -> Finished {
        let mut apply = self.kubectl("apply --dry-run=server --warnings-as-errors -f -");
        apply.start_with(manifests).finish().await
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        self.kubectl(&format!("get {kind} {name} -o json")).run().await.json()
    }
}
