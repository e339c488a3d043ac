//! A loopback port that stays while its target moves, and whose connections a test can cut, silence or delay.

use std::{
    io,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use reqwest::Url;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

/// Forwards TCP.
pub struct Proxy {
    address: SocketAddr,
    target: watch::Sender<Option<u16>>,
    is_silent: watch::Sender<bool>,
    connections: Arc<AtomicUsize>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    /// A proxy that hangs up on everyone until it is opened.
    pub async fn closed() -> Self {
        Self::new(Duration::ZERO).await
    }

    /// A proxy to the loopback port of `url`, which is `round_trip` away.
    pub async fn delayed(url: &str, round_trip: Duration) -> Self {
        let proxy = Self::new(round_trip).await;
        proxy.open(url);
        proxy
    }

    async fn new(round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (target, changes)) = (listener.local_addr().unwrap(), watch::channel(None));
        let (is_silent, silence) = watch::channel(false);
        let connections = Arc::new(AtomicUsize::new(0));
        let accepted = connections.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                accepted.fetch_add(1, Relaxed);
                tokio::spawn(forward(client, round_trip, changes.clone(), silence.clone()));
            }
        });
        Self {
            address,
            target,
            is_silent,
            connections,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    /// A proxy to the loopback port of `url`.
    pub async fn to(url: &str) -> Self {
        Self::delayed(url, Duration::ZERO).await
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }

    /// Its own address, as an HTTP URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// `url`, with this proxy's port.
    pub fn instead_of(&self, url: &str) -> String {
        let mut url = Url::parse(url).unwrap();
        url.set_port(Some(self.address.port())).unwrap();
        url.into()
    }

    /// Cuts its connections, and sends new ones to the loopback port of `url`.
    pub fn open(&self, url: &str) {
        self.target.send_replace(Url::parse(url).unwrap().port());
        self.resume();
    }

    /// Cuts its connections, and hangs up on new ones.
    pub fn close(&self) {
        self.target.send_replace(None);
    }

    /// Holds back every byte, of new connections too, and closes nothing.
    pub fn silence(&self) {
        self.is_silent.send_replace(true);
    }

    /// Delivers what was held back, and goes on.
    pub fn resume(&self) {
        self.is_silent.send_replace(false);
    }
}

async fn forward(
    mut client: TcpStream,
    round_trip: Duration,
    mut target: watch::Receiver<Option<u16>>,
    mut is_silent: watch::Receiver<bool>,
) -> Option<()> {
    let port = (*target.borrow_and_update())?;
    let mut copying = pin!(async {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        if round_trip.is_zero() {
            return copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
        // What TCP's own handshake would take.
        sleep(round_trip).await;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let up = copy_late(from_client, to_server, round_trip / 2);
        tokio::try_join!(up, copy_late(from_server, to_client, round_trip / 2)).map(drop)
    });
    loop {
        let passes = !*is_silent.borrow_and_update();
        tokio::select! {
            biased;
            _ = target.changed() => return None,
            changed = is_silent.changed() => changed.ok()?,
            _ = &mut copying, if passes => return None,
        }
    }
}

async fn copy_late(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    delay: Duration,
) -> io::Result<()> {
    let (sender, mut on_the_way) = mpsc::unbounded_channel();
    let reading = async move {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut chunk).await {
            let _ = sender.send((Instant::now() + delay, chunk[..length].to_vec()));
        }
    };
    let writing = async {
        while let Some((due, bytes)) = on_the_way.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::join!(reading, writing).1
}
