//! A loopback port that stays while its target moves, and whose connections a test can cut or silence.

use std::{net::SocketAddr, pin::pin};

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
    is_silent: watch::Sender<bool>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    /// A proxy that hangs up on everyone until it is opened.
    pub async fn closed() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (target, changes)) = (listener.local_addr().unwrap(), watch::channel(None));
        let (is_silent, silence) = watch::channel(false);
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, changes.clone(), silence.clone()));
            }
        });
        Self { address, target, is_silent, _accepting: AbortOnDropHandle::new(accepting) }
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
    mut target: watch::Receiver<Option<u16>>,
    mut is_silent: watch::Receiver<bool>,
) -> Option<()> {
    let port = (*target.borrow_and_update())?;
    let mut copying = pin!(async {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        copy_bidirectional(&mut client, &mut server).await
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
