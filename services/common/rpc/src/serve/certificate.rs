//! A TLS certificate that is read again when its files change.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use tokio_rustls::rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use byleave_domain::{Error, Result};

/// When the chain and the key were last changed.
type Version = [Option<SystemTime>; 2];

#[derive(Debug)]
pub(super) struct Certificate {
    files: Files,
    current: Mutex<(Version, Arc<CertifiedKey>)>,
}

#[derive(Debug)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
    provider: Arc<CryptoProvider>,
}

impl Certificate {
    pub fn load(chain: &Path, key: &Path, provider: Arc<CryptoProvider>) -> Result<Self> {
        let files = Files { chain: chain.into(), key: key.into(), provider };
        Ok(Self { current: Mutex::new((files.version(), files.read()?)), files })
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let version = self.files.version();
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.0 != version {
            current.0 = version;
            // Halfway through a renewal, the key does not fit the chain.
            match self.files.read() {
                Ok(renewed) => current.1 = renewed,
                Err(error) => tracing::warn!(%error, "the earlier certificate stays in use"),
            }
        }
        Some(current.1.clone())
    }
}

impl Files {
    fn version(&self) -> Version {
        [&self.chain, &self.key].map(|path| fs::metadata(path).ok()?.modified().ok())
    }

    fn read(&self) -> Result<Arc<CertifiedKey>> {
        let wrong = |path: &Path, error: &dyn std::error::Error| {
            Error::Invalid(format!("cannot use {} for TLS: {error}", path.display()))
        };
        let chain = CertificateDer::pem_file_iter(&self.chain)
            .and_then(Iterator::collect)
            .map_err(|error| wrong(&self.chain, &error))?;
        let key =
            PrivateKeyDer::from_pem_file(&self.key).map_err(|error| wrong(&self.key, &error))?;
        let certified = CertifiedKey::from_der(chain, key, &self.provider);
        certified.map(Arc::new).map_err(|error| wrong(&self.chain, &error))
    }
}
