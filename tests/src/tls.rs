//! Certificates for servers on loopback.

use crate::{Execute, Sandbox, tools};

/// Makes an authority and a certificate for 127.0.0.1. Returns the authority, the chain and the key.
pub async fn certificates(sandbox: &Sandbox) -> [String; 3] {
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
