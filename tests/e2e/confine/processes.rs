use std::{
    fs,
    os::linux::net::SocketAddrExt,
    os::unix::{
        net::{SocketAddr, UnixDatagram, UnixListener},
        process::ExitStatusExt,
    },
};

use byleave_tests::{Confined, Execute, Signal, eventually};

use super::refuses;

async fn has_ended(sandbox: &Confined) {
    let ended = async || (sandbox.machine.byleave_processes() == 0).then_some(());
    eventually("the sandbox's end", ended).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn input_output_and_the_exit_are_the_commands_own() {
    let sandbox = Confined::new();
    let input = "line\n".repeat(100_000);
    let ran = sandbox.command("cat; echo said >&2; exit 7").start_with(&*input).finish().await;
    assert_eq!((ran.status.code(), &*ran.stderr), (Some(7), "said\n"));
    assert!(ran.stdout == input);
    assert_eq!(sandbox.run("kill -TERM $$").await.status.signal(), Some(15));
    assert_eq!(
        sandbox.output("yes | head -1; grep SigBlk /proc/self/status").await,
        "y\nSigBlk:\t0000000000000000\n"
    );

    let log = fs::File::create(sandbox.machine.path("log")).unwrap();
    let mut both = sandbox.command("for n in 1 2 3; do echo out; echo err >&2; done");
    both.stdout(log.try_clone().unwrap()).stderr(log).status().await.unwrap();
    assert_eq!(sandbox.read("log").unwrap(), "out\nerr\n".repeat(3));
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_signal_reaches_the_command_and_nothing_outlives_a_kill() {
    let sandbox = Confined::new();
    let mut running = sandbox.command("trap 'exit 3' TERM; sleep 50 & echo started; wait").start();
    running.expect("started").await;
    running.signal(Signal::Term);
    assert_eq!(running.finish().await.status.code(), Some(3));

    for kills_supervisor in [false, true] {
        let mut running = sandbox.command("setsid sleep 500 & echo started; sleep 500").start();
        running.expect("started").await;
        match kills_supervisor {
            true => sandbox.machine.kill_supervisors(),
            false => running.signal(Signal::Kill),
        }
        assert_eq!(running.finish().await.status.signal(), Some(9));
        has_ended(&sandbox).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_background_job_outlives_its_command_confined_until_it_is_ended() {
    let sandbox = Confined::new();
    let job = "until [ -e go ]; do sleep 0.05; done; touch ~/file; echo $? > .envrc; echo $? > done; sleep 500";
    let started = sandbox.run(&format!("({job}) >/dev/null 2>&1 &")).await;
    sandbox.machine.write("work/go", "");
    eventually("the job's work", async || sandbox.read("work/done")).await;
    eventually("the sweep", async || sandbox.read("work/.envrc").is_none().then_some(())).await;
    assert_eq!(sandbox.read("home/file"), None);
    sandbox.output(started.stderr.split_once("To end them: ").unwrap().1).await;
    has_ended(&sandbox).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_terminal_works_and_cannot_be_typed_into() {
    let sandbox = Confined::new();
    let script = r#"test -t 0 -a -t 1 && stty size; read -p 'name? ' name </dev/tty; echo "hello $name"
        perl -e 'my $key = "x"; ioctl(STDIN, 0x5412, $key) or print "refused\n"'
        trap 'exit 5' INT; echo waiting; sleep 50"#;
    // Tests that were started in the background ignore SIGINT, and no shell can trap it then.
    let (inner, mut host) = (sandbox.command(script), sandbox.as_its_user("env"));
    host.arg("--default-signal=INT").arg(inner.as_std().get_program());
    let mut running = host.args(inner.as_std().get_args()).start_at_terminal();
    assert!(running.shows("name?").await.contains("40 200"));
    running.press("Ann\n").await;
    let screen = running.shows("waiting").await;
    assert!(screen.contains("hello Ann\nrefused"), "{screen}");
    running.press("\x03").await;
    assert_eq!(running.finish().await.status.code(), Some(5));
}

/// A script that fails unless this Perl expression is true.
fn perl(code: &str) -> String {
    format!("perl -MSocket -e '{code} or exit 1'")
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn no_system_call_leads_out() {
    for sandbox in Confined::for_each_user() {
        let tries = [
            // io_uring_setup has this number on every processor.
            &perl(r#"my $settings = "\0" x 120; syscall(425, 1, $settings) >= 0"#),
            &perl("!syscall(435, 0, 0) || $! != 38"),
            "unshare --user true",
            "grep -v '0000000000000000' /proc/self/status | grep -E 'Cap(Eff|Prm|Bnd)'",
            "readlink /proc/1/fd/0",
            &format!("ls /proc/{}", std::process::id()),
        ];
        refuses(&sandbox, &tries).await;

        let inner = sandbox.command("ls /proc/self/fd");
        let mut host = sandbox.as_its_user("sh");
        host.args(["-c", "exec \"$@\" 7</", "sh"]).arg(inner.as_std().get_program());
        assert_eq!(host.args(inner.as_std().get_args()).run().await.success(), "0\n1\n2\n3\n");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn no_unix_socket_leads_out_with_or_without_landlock() {
    let mut sandbox = Confined::new();
    // With no `network` rules the machine's network is shared, and its abstract sockets too.
    sandbox.rules().layers = vec!["{}".into()];
    let name = sandbox.machine.path("abstract");
    let _named = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let _stream = UnixListener::bind(sandbox.machine.path("work/stream")).unwrap();
    let _datagrams = UnixDatagram::bind(sandbox.machine.path("work/datagrams")).unwrap();
    let keepers = sandbox.machine.dir("state/connections") + "/to-server";
    let _keepers = UnixListener::bind(&keepers).unwrap();
    let connect = |to: &str| {
        format!(r#"socket(C, AF_UNIX, SOCK_STREAM, 0) and connect(C, pack_sockaddr_un("{to}"))"#)
    };
    let listen = r#"socket(S, AF_UNIX, SOCK_STREAM, 0) and bind(S, pack_sockaddr_un("own")) and listen(S, 1)"#;
    let send = r#"socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) and send(A, "x", 0, pack_sockaddr_un("datagrams"))"#;
    let tries = [
        ("stream", connect("stream")),
        ("keeper", connect(&keepers)),
        ("abstract", connect(&format!("\\0{name}"))),
        ("datagrams", send.to_owned()),
        ("pair", "socketpair(A, B, AF_UNIX, SOCK_STREAM, 0)".to_owned()),
        ("own", format!("{listen} and {}", connect("own"))),
    ];
    let script =
        tries.map(|(name, code)| format!("{} && echo {name}; ", perl(&code))).concat() + "true";

    // 444 is landlock_create_ruleset, which here gives the version.
    let mut version = sandbox.as_its_user("sh");
    let has_landlock = version.args(["-c", &perl("syscall(444, 0, 0, 1) >= 9")]).run().await;
    let expected = if has_landlock.status.success() { "pair\nown\n" } else { "pair\n" };
    assert_eq!(sandbox.run(&script).await.success(), expected);

    // A filter that answers that call with ENOSYS, as an older kernel does.
    let filter = [(0x20, 0, 0), (0x15, 1, 444), (0x06, 0, 0x5_0026), (0x06, 0, 0x7fff_0000)];
    let filter =
        filter.map(|(code, skip, value): (u8, u8, u32)| [[code, 0, 0, skip], value.to_le_bytes()]);
    let filter = sandbox.machine.write("filter", filter.concat().concat());
    let (inner, bwrap) = (sandbox.command(&script), &sandbox.ticket.bubblewrap.path);
    let mut older = sandbox.as_its_user("sh");
    older.args(["-c", &format!("exec {bwrap} --dev-bind / / --seccomp 7 \"$@\" 7<{filter}"), "sh"]);
    older.arg(inner.as_std().get_program()).args(inner.as_std().get_args());
    assert_eq!(older.run().await.success(), "pair\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_command_that_cannot_be_confined_does_not_run() {
    let mut sandbox = Confined::new();
    let missing = sandbox.machine.byleave(&["confine", "missing"]).run().await;
    assert_eq!(missing.status.code(), Some(126));
    for broken in ["/bin/false", "/missing/bwrap"] {
        sandbox.ticket.bubblewrap.path = broken.into();
        let refused = sandbox.run("touch ran").await.failure();
        assert!(refused.contains("nothing ran"), "{refused}");
    }
    assert_eq!(sandbox.read("work/ran"), None);
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn it_works_within_a_sandbox_where_the_state_directory_is_read_only() {
    let sandbox = Confined::for_each_user().pop().unwrap();
    sandbox.machine.write("work/.env", super::SECRET);
    sandbox.machine.write("state/tokens/admin", super::SECRET);
    for (script, printed) in
        [("cat .env; echo x > .envrc; echo lasts > /tmp/note", ""), ("cat /tmp/note", "lasts\n")]
    {
        let inner = sandbox.command(script);
        let mut outer = sandbox.as_its_user(&sandbox.ticket.bubblewrap.path);
        outer.args([
            "--unshare-user",
            "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--bind",
            "/proc",
            "/proc",
        ]);
        for dir in ["work", "tmp"].map(|dir| sandbox.machine.path(dir)) {
            outer.args(["--bind", &dir, &dir]);
        }
        outer.arg(inner.as_std().get_program()).args(inner.as_std().get_args());
        assert_eq!(outer.run().await.success(), printed);
    }
    assert_eq!(sandbox.read("work/.envrc"), None);
}
