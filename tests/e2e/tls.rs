//! TLS at the gateway, between services and to PostgreSQL.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use byleave_proto::v1::*;
use byleave_tests::{Client, Cluster, Execute, Postgres, Sandbox, Server, certificates};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::main_job::main_job;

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

#[tokio::test]
#[ignore = "needs openssl: run tests/full.sh"]
async fn a_renewed_certificate_is_served_without_a_restart() {
    let (home, renewal) = (Sandbox::new(), Sandbox::new());
    let ([ca, chain, key], [new_ca, new_chain, new_key]) =
        (certificates(&home).await, certificates(&renewal).await);
    let server =
        Server::start(home.byleave(&["serve", "--tls-cert", &chain, "--tls-key", &key])).await;
    let connects = async |ca: &str| {
        let client = Client::trusting(&server.url, &home.state("tokens/admin"), Some(ca));
        client.gateway().get_server_info(GetServerInfoRequest {}).await.is_ok()
    };
    fs::copy(new_chain, &chain).unwrap();
    assert!(connects(&ca).await, "a chain without its key was taken");
    fs::copy(new_key, &key).unwrap();
    assert!(connects(&new_ca).await && !connects(&ca).await);
}

/// A proxy that tunnels to `target` alone. Returns its address and the heads of its requests.
async fn connect_proxy(target: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, heads) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::default());
    let (address, seen) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<_>>>::clone(&heads));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            seen.lock().unwrap().push(head);
            let mut server = TcpStream::connect(&target).await.unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    });
    (address.to_string(), heads)
}

#[tokio::test]
#[ignore = "needs openssl: run tests/full.sh"]
async fn a_client_goes_through_https_proxy_unless_no_proxy_names_the_server() {
    let (home, laptop) = (Sandbox::new(), Sandbox::new());
    let [ca, chain, key] = certificates(&home).await;
    let server =
        Server::start(home.byleave(&["serve", "--tls-cert", &chain, "--tls-key", &key])).await;
    let admin = Client::trusting(&server.url, &home.state("tokens/admin"), Some(&ca));
    let target = server.url.trim_start_matches("https://");
    let (proxy, heads) = connect_proxy(target.to_owned()).await;
    let mut status = laptop.byleave(&["status"]);
    status.envs(admin.env()).env("BYLEAVE_CA", &ca);
    status.env("HTTPS_PROXY", format!("http://dev:made-up@{proxy}"));

    status.env("NO_PROXY", "127.0.0.1").run().await.success();
    assert!(heads.lock().unwrap().is_empty());
    status.env("NO_PROXY", "other.example").run().await.success();
    let head = heads.lock().unwrap().concat();
    assert!(head.starts_with(&format!("CONNECT {target} ")), "{head}");
    assert!(head.contains(&data_encoding::BASE64.encode(b"dev:made-up")), "{head}");
}
