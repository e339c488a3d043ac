//! TLS at the gateway, between services and to PostgreSQL.

use byleave_proto::v1::*;
use byleave_tests::{Client, Cluster, Execute, Postgres, Sandbox, Server, tools};

use crate::main_job::main_job;

/// Makes an authority and a certificate for 127.0.0.1. Returns the authority, the chain and the key.
async fn certificates(sandbox: &Sandbox) -> [String; 3] {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1";
    let authority = "-subj /CN=authority -keyout ca.key -out ca.crt";
    let server = "-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
                  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for args in [authority, server] {
        let mut openssl = sandbox.command(tools::pinned("openssl"));
        openssl.args(new.split(' ').chain(args.split(' '))).run().await.success();
    }
    ["ca.crt", "server.crt", "server.key"].map(|name| sandbox.path(&format!("work/{name}")))
}

#[tokio::test]
async fn plaintext_beyond_loopback_takes_a_flag() {
    let refusal = Sandbox::new().byleave(&["serve", "--listen", "0.0.0.0:0"]).run().await.failure();
    assert!(refusal.contains("--allow-plaintext"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs openssl: run tests/full.sh"]
async fn a_client_talks_only_to_a_server_that_it_trusts() {
    let (home, laptop) = (Sandbox::new(), Sandbox::new());
    let ([ca, chain, key], [other_ca, ..]) =
        (certificates(&home).await, certificates(&laptop).await);
    let server =
        Server::start(home.byleave(&["serve", "--tls-cert", &chain, "--tls-key", &key])).await;
    let token = home.state("tokens/admin");
    let plain = Client::new(&server.url.replace("https", "http"), &token);
    for client in [plain, Client::trusting(&server.url, &token, Some(&other_ca))] {
        client.gateway().get_server_info(GetServerInfoRequest {}).await.unwrap_err();
    }
    let mut login = laptop.byleave(&["login", &server.url, "--with-token", "--ca", &ca]);
    login.start_with(format!("{token}\r\n")).finish().await.success();
    laptop.byleave(&["project", "add", &laptop.dir("shop")]).run().await.success();
    assert_eq!(Client::trusting(&server.url, &token, Some(&ca)).projects().await[0].name, "shop");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl: run tests/full.sh"]
async fn the_main_job_runs_with_tls_on_every_link() {
    let (keys, laptop) = (Sandbox::new(), Sandbox::new());
    let ([ca, chain, key], [other_ca, ..]) =
        (certificates(&keys).await, certificates(&laptop).await);
    let postgres = Postgres::start("ssl = on\nfsync = off", &[&chain, &key]).await;
    let database = |ca| format!("{}?sslmode=verify-full&sslrootcert={ca}", postgres.url);
    let refusal =
        keys.byleave(&["serve", "--database", &database(&other_ca)]).run().await.failure();
    assert!(refusal.contains("certificate"), "{refusal}");

    let cluster = Cluster::start_with(Some(&database(&ca)), |_, serve| {
        serve.args(["--tls-cert", &chain, "--tls-key", &key]).env("BYLEAVE_CA", &ca);
    })
    .await;
    let admin = Client::trusting(&cluster.admin.url, &cluster.admin.token, Some(&ca));
    main_job(&laptop, &admin, Some(laptop.remote_machine())).await;
}
