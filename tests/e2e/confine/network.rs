//! The sandbox's network. Every server is the test's own, and every name is in its own hosts file.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Confined, Execute, Process, Server, eventually, free_port, tools,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::Command,
};

/// `serve PORT` answers every request with "inside", and ends by itself. `plain PORT` uses no proxy.
const FUNCTIONS: &str = r#"
    serve() { node -e "setTimeout(process.exit, 60000); require('http').createServer((_, reply) =>
        reply.end('inside')).listen($1, '127.0.0.1', () => console.log('up'))"; }
    plain() { curl -sS --noproxy '*' http://127.0.0.1:$1/; }
"#;

/// A project's run, whose commands are confined under these `network` rules.
struct Run {
    sandbox: Confined,
    server: Server,
    admin: Client,
}

impl Run {
    async fn under(network: Value) -> Self {
        let mut sandbox = Confined::new();
        let (server, admin) = Server::local(&sandbox.machine).await;
        let policy = json!({"permission": {"read": "allow", "network": network}}).to_string();
        admin.set_policy(&policy).await;
        let project = admin.register(&sandbox.machine.dir("shop")).await;
        let agent = Agent::bound(&admin, &project).await;
        sandbox.work_in("shop");
        let rules = sandbox.rules();
        (rules.layers, rules.run_id, rules.session_id) =
            (vec![policy], agent.run.id, agent.session_id);
        Self { sandbox, server, admin }
    }

    fn start(&self, script: &str) -> Process {
        confined(&self.sandbox, script).start()
    }

    /// The same, where `app.test` and `1.test` to `40.test` are names of loopback.
    fn start_with_names(&self, script: &str) -> Process {
        let numbered =
            String::from_iter((1..=40).map(|number| format!("127.0.0.1 {number}.test\n")));
        with_hosts(&self.sandbox, &format!("127.0.0.1 app.test\n{numbered}"), &[], script).start()
    }

    async fn output(&self, script: &str) -> String {
        self.start(script).finish().await.success()
    }
}

fn confined(sandbox: &Confined, script: &str) -> Command {
    let dirs = ["curl", "node"].map(|name| {
        let program = std::fs::read_link(tools::pinned(name)).unwrap();
        program.parent().unwrap().display().to_string()
    });
    let functions = sandbox.machine.write("shop/functions", FUNCTIONS);
    let mut command = sandbox.command(script);
    command.env("PATH", dirs.join(":") + ":/usr/bin:/bin").env("BASH_ENV", functions);
    command
}

/// Runs the supervisor with `hosts` as its hosts file, after the arguments `outer` of bubblewrap.
fn with_hosts(sandbox: &Confined, hosts: &str, outer: &[&str], script: &str) -> Command {
    let inner = confined(sandbox, script);
    let (inner, hosts) = (inner.as_std(), sandbox.machine.write("hosts", hosts));
    let mut command = sandbox.as_its_user(tools::pinned("bwrap"));
    command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(["--dev-bind", "/", "/", "--bind", &hosts, "/etc/hosts"]).args(outer);
    command.arg(inner.get_program()).args(inner.get_args());
    command
}

/// A server outside the sandbox, which replies with the head of each request.
struct Outside {
    port: u16,
    connections: Arc<AtomicUsize>,
}

impl Outside {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, connections) =
            (listener.local_addr().unwrap().port(), Arc::<AtomicUsize>::default());
        let counted = connections.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                counted.fetch_add(1, Ordering::Relaxed);
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                while stream.read_line(&mut head).await.is_ok_and(|length| length > 2) {}
                let reply =
                    format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{head}", head.len());
                let _ = stream.write_all(reply.as_bytes()).await;
            }
        });
        Self { port, connections }
    }

    fn was_reached(&self) -> bool {
        self.connections.load(Ordering::Relaxed) > 0
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_fetch_waits_for_its_card_over_a_restart_and_can_be_remembered() {
    let (mut run, outside) = (Run::under(json!({"*": "ask"})).await, Outside::start().await);
    let port = outside.port;
    let script = format!(
        "curl -sS 127.0.0.1:{port}/plain?a & curl -sS -p localhost:{port}/tunnel; wait; curl -sS localhost:{port}/later"
    );
    let mut fetch = run.start(&script);
    let gate = run.admin.next_gate("ask").await;
    assert_eq!(gate.title, format!("network: localhost:{port} for {script}"));
    let shown = run.sandbox.machine.byleave(&["show", &gate.id]).run().await.success();
    assert!(shown.contains("full command") && shown.contains("is on this machine"), "{shown}");

    run.server.process.kill().await;
    run.server.restart_elsewhere().await;
    assert!(fetch.is_running() && !outside.was_reached());
    let answer = ["answer", &gate.id, "allow", "--remember", "project"];
    run.sandbox.machine.byleave(&answer).run().await.success();
    let printed = fetch.finish().await.success();
    for path in ["plain?a", "tunnel", "later"] {
        assert!(printed.contains(&format!("GET /{path} HTTP/1.1")), "{printed}");
    }
    assert!(!printed.to_lowercase().contains("proxy-"), "{printed}");
    let admin = Client::new(&run.server.url, &run.sandbox.machine.state("tokens/admin"));
    assert_eq!(admin.decisions().await.len(), 1);
    assert!(run.output(&format!("curl -sS localhost:{port}")).await.starts_with("GET / "));
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_refusal_says_why_and_an_abandoned_card_is_withdrawn() {
    let (run, outside) = (Run::under(json!({"*": "ask"})).await, Outside::start().await);
    let port = outside.port;
    let fetch = run.start(&format!(
        "curl -sSi localhost:{port}; ! curl -sp localhost:{port} && ! plain {port}"
    ));
    run.admin.answer(&run.admin.next_gate("ask").await.id, "deny").await.unwrap();
    let (ended, refusal) =
        (fetch.finish().await, format!("refused a connection to localhost:{port}: "));
    assert_eq!(ended.stderr.matches(&refusal).count(), 1, "{ended:?}");
    let printed = ended.success();
    assert!(printed.starts_with("HTTP/1.1 403") && printed.contains(&refusal), "{printed}");

    let waiting = run.start(&format!("curl -s localhost:{port}"));
    run.admin.next_gate("ask").await;
    waiting.signal(byleave_tests::Signal::Term);
    let signalled = Instant::now();
    eventually("the ask to be withdrawn", async || {
        run.admin.inbox().await.is_empty().then_some(())
    })
    .await;
    assert!(signalled.elapsed().as_secs() < 30, "the lease lapsed, and nothing withdrew it");
    assert!(!outside.was_reached());
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_name_of_a_private_address_needs_its_own_rule_and_questions_are_bounded() {
    let run = Run::under(json!({"*": "deny", "app.*": "allow", "1.test": "allow"})).await;
    let outside = Outside::start().await;
    let port = outside.port;
    let fetch = run.start_with_names(&format!("curl -sS app.test:{port}"));
    let gate = run.admin.next_gate("ask").await;
    let ask = run.admin.get_gate(&gate.id).await.unwrap().ask.unwrap();
    assert!(ask.parts[0].reason.contains("the private address 127.0.0.1"), "{ask:?}");
    assert!(!outside.was_reached());
    run.admin.answer(&gate.id, "allow").await.unwrap();
    assert!(fetch.finish().await.success().contains(&format!("app.test:{port}")));

    // One connection to the proxy carries all of these.
    let script = format!("curl -sS -H 'Host: other.test' 'http://[1-40].test:{port}'");
    let printed = run.start_with_names(&script).finish().await.success();
    assert!(printed.starts_with("GET / ") && !printed.contains("other.test"), "{printed}");
    assert_eq!(printed.matches("is denied under the network rule").count(), 32, "{printed}");
    assert_eq!(printed.matches("at most 32 places").count(), 7, "{printed}");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn an_allowed_port_needs_no_proxy_and_no_server_but_byleaves_own_stays_closed() {
    let (mut run, outside) = (Run::under(json!({"*": "ask"})).await, Outside::start().await);
    let (port, own) = (outside.port, run.server.url.rsplit(':').next().unwrap().to_owned());
    let named =
        [format!("localhost:{port}"), format!("localhost:{own}"), format!("app.test:{own}")];
    let allows = serde_json::Map::from_iter(named.map(|pattern| (pattern, "allow".into())));
    run.sandbox.add_rules(json!({ "network": allows }));
    run.server.process.freeze();
    assert!(run.output(&format!("plain {port}")).await.starts_with("GET / "));
    let script = format!("curl -sS localhost:{own} 127.0.0.1:{own} app.test:{own}; ! plain {own}");
    let printed = run.start_with_names(&script).finish().await.success();
    assert_eq!(printed.matches("byleave's own server").count(), 3, "{printed}");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_runs_own_servers_need_no_card_and_a_listen_rule_opens_one() {
    let (shown, hidden) = (free_port(), free_port());
    let mut run = Run::under(json!({"*": "ask", format!("listen:{shown}"): "allow"})).await;
    let script = format!(
        "curl -s localhost:{shown} && exit 1; serve {shown} & serve {hidden} &
        for port in {shown} {hidden}; do until curl -s localhost:$port; do sleep 0.05; done; done
        plain {shown}; node -e \"fetch('http://localhost:{shown}').then(it => it.text()).then(console.log)\"
        echo done; wait"
    );
    let mut servers = run.start(&script);
    assert_eq!(servers.expect("done").await.matches("inside").count(), 4);
    let next = format!("plain {hidden}; curl -sS localhost:{hidden}");
    assert_eq!(run.output(&next).await, "insideinside");

    let address = |port| SocketAddr::from(([127, 0, 0, 1], port));
    let mut browser =
        eventually("the open port", async || TcpStream::connect(address(shown)).await.ok()).await;
    browser.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut page = String::new();
    browser.read_to_string(&mut page).await.unwrap();
    assert!(page.ends_with("inside"), "{page}");
    assert!(TcpStream::connect(address(hidden)).await.is_err());

    run.sandbox.rules().run_id = "run-other".into();
    assert_eq!(run.output(&format!("{next}; true")).await, "");
    assert_eq!(run.admin.decisions().await, []);
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_server_that_is_left_in_the_background_is_reached_by_the_next_command() {
    for mut sandbox in Confined::for_each_user() {
        sandbox.add_rules(json!({"network": {"*": "deny"}}));
        // Perl comes with git, and any user may run it.
        let server = r#"perl -MIO::Socket::INET -e 'alarm 60; sleep 1;
            my $server = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:3000");
            print { $server->accept } "inside"' >/dev/null 2>&1 &"#;
        sandbox.run(server).await.success();
        let client = "until cat </dev/tcp/127.0.0.1/3000; do sleep 0.05; done";
        assert_eq!(sandbox.output(client).await, "inside");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn the_persons_own_proxy_carries_what_is_allowed() {
    let mut sandbox = Confined::new();
    sandbox.add_rules(json!({"network": {"*.test": "allow"}}));
    // It runs beside the supervisor, in a network that has only loopback.
    let proxy = "const said = it => `${it.method} ${it.url} ${it.headers['proxy-authorization']}\\n`
        require('http').createServer((request, reply) => reply.end(said(request)))
            .on('connect', (request, socket) => socket.once('data', () =>
                socket.end(`HTTP/1.0 200 OK\\r\\n\\r\\n${said(request)}`)).write('HTTP/1.1 200 OK\\r\\n\\r\\n'))
            .listen(3128, '127.0.0.1', () => require('child_process')
                .spawn(process.argv[1], process.argv.slice(2), {stdio: 'inherit'}).on('exit', process.exit))";
    let script = "curl -sS a.test/x; curl -sSp a.test:81; curl -sS direct.test; echo $HTTPS_PROXY";
    let mut command = with_hosts(&sandbox, "", &["--unshare-net", "node", "-e", proxy], script);
    let url = "http://me:made-up@127.0.0.1:3128";
    command.envs([("HTTP_PROXY", url), ("HTTPS_PROXY", url), ("NO_PROXY", "direct.test")]);
    let printed = command.run().await.success();
    let lines = Vec::from_iter(printed.lines());
    let login = "Basic bWU6bWFkZS11cA==";
    assert_eq!(
        lines[..2],
        [format!("GET http://a.test/x {login}"), format!("CONNECT a.test:81 {login}")]
    );
    assert!(lines[2].contains("could not connect to direct.test:80"), "{printed}");
    assert_eq!(lines[3], "http://127.0.0.1:31280");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_subagents_connection_is_decided_under_its_own_scope() {
    let (mut run, outside) =
        (Run::under(json!({"localhost": "allow"})).await, Outside::start().await);
    let scope = json!({"permission": {"bash": "allow", "network": {"*": "deny"}}}).to_string();
    let mut set = run.sandbox.machine.byleave(&["policy", "set", "-", "--agent", "reviewer"]);
    set.start_with(scope).finish().await.success();
    let mut agent = Agent::in_dir(&run.admin, &run.sandbox.machine.path("shop")).await;
    let mut request = agent.request("bash", json!({"command": "make"}));
    request.call.as_mut().unwrap().agent = "reviewer".into();
    request.safeguards = Some(Safeguards { sandbox: true, snapshots: true, ..Default::default() });
    run.sandbox.ticket.enforcement = agent.decide(request).await.enforcement.unwrap();
    let printed = run.output(&format!("curl -sS localhost:{}", outside.port)).await;
    assert!(printed.contains("is denied") && !outside.was_reached(), "{printed}");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn the_proxy_carries_uploads_upgrades_and_more_requests_than_its_bound() {
    let sandbox = Confined::new();
    let program = "const http = require('http'), body = 'x'.repeat(5e6)
        const send = (options, data) => new Promise((done, failed) => http
            .request({port: 31280, host: '127.0.0.1', path: 'http://localhost:3000/', agent: false, ...options})
            .on('response', reply => done(require('stream/consumers').text(reply))).on('error', failed)
            .on('upgrade', (_, socket) => socket.once('data', it => done(`${it}`)).write('ping')).end(data))
        http.createServer((request, reply) => request.pipe(reply))
            .on('upgrade', (_, socket) => socket.pipe(socket)
                .write('HTTP/1.1 101 OK\\r\\nConnection: upgrade\\r\\nUpgrade: echo\\r\\n\\r\\n'))
            .listen(3000, '127.0.0.1', async () => {
                const many = await Promise.all(Array.from({length: 400}, () => send({method: 'PUT'}, 'a')))
                const upgraded = await send({headers: {connection: 'upgrade', upgrade: 'echo'}})
                console.log(many.join('').length, upgraded, await send({method: 'POST'}, body) == body)
                process.exit()
            })";
    sandbox.machine.write("work/program.js", program);
    assert_eq!(confined(&sandbox, "node program.js").run().await.success(), "400 ping true\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_command_runs_where_an_outer_sandbox_forbids_all_but_unix_sockets() {
    const LOAD: u16 = 0x20;
    const IF_EQUAL: u16 = 0x15;
    const RETURN: u16 = 0x06;
    let socket = if cfg!(target_arch = "x86_64") { 41 } else { 198 };
    let (unix, refuse, allow) = (1, 0x0005_0001, 0x7fff_0000);
    let filter: [(u16, [u8; 2], u32); 6] = [
        (LOAD, [0, 0], 0),
        (IF_EQUAL, [0, 3], socket),
        (LOAD, [0, 0], 16),
        (IF_EQUAL, [1, 0], unix),
        (RETURN, [0, 0], refuse),
        (RETURN, [0, 0], allow),
    ];
    let filter = filter.map(|(code, jumps, value)| {
        [&code.to_ne_bytes()[..], &jumps, &value.to_ne_bytes()].concat()
    });
    let (sandbox, outside) = (Confined::new(), Outside::start().await);
    let script = format!("plain {} || echo ran", outside.port);
    let mut command = with_hosts(&sandbox, "", &["--seccomp", "0"], &script);
    assert_eq!(command.start_with(filter.concat()).finish().await.success(), "ran\n");
}
