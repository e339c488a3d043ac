//! A loopback port that stays while its target moves, and whose connections a test can cut.

use std::net::SocketAddr;

use reqwest::Url;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

/// Forwards TCP.
pub struct Proxy {
    address: SocketAddr,
    target: watch::Sender<Option<u16>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    /// A proxy that hangs up on everyone until it is opened.
    pub async fn closed() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (target, changes)) = (listener.local_addr().unwrap(), watch::channel(None));
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, changes.clone()));
            }
        });
        Self { address, target, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// A proxy to the loopback port of `url`.
    pub async fn to(url: &str) -> Self {
        let proxy = Self::closed().await;
        proxy.open(url);
        proxy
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
    }

    /// Cuts its connections, and hangs up on new ones.
    pub fn close(&self) {
        self.target.send_replace(None);
    }
}

async fn forward(mut client: TcpStream, mut target: watch::Receiver<Option<u16>>) -> Option<()> {
    let port = (*target.borrow_and_update())?;
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    tokio::select! {
        _ = copy_bidirectional(&mut client, &mut server) => None,
        _ = target.changed() => None,
    }
}
