//! The denials that a hook gave by itself, kept in the state directory until the server has them.

use std::{fs, path::PathBuf};

use anyhow::Result;
use byleave_domain::{ids, limits};
use byleave_proto::v1::{Call, ReportDenialRequest};
use prost::Message;
use serde_json::{Map, Value};

use super::{Client, rpc};

/// Past this many, further ones are not kept.
const MOST_KEPT: usize = 10_000;
const INPUT_BYTES: usize = 16 << 10;

impl Client {
    /// Keeps a denial for this client's server.
    pub fn keep_denial(&self, mut denial: ReportDenialRequest) -> Result<()> {
        let dir = self.denials_dir();
        fs::create_dir_all(&dir)?;
        if fs::read_dir(&dir)?.count() < MOST_KEPT {
            denial.call.iter_mut().for_each(shorten);
            let mut file = tempfile::NamedTempFile::new_in(self.home().dir())?;
            std::io::Write::write_all(&mut file, &denial.encode_to_vec())?;
            file.persist(dir.join(&denial.request_id))?;
        }
        Ok(())
    }

    /// Sends the kept denials, until one fails in a way that may pass.
    pub async fn report_denials(&self) {
        let dir = self.denials_dir();
        let Ok(entries) = fs::read_dir(&dir) else { return };
        for path in entries.flatten().map(|entry| entry.path()) {
            let Ok(bytes) = fs::read(&path) else { continue };
            if let Ok(denial) = ReportDenialRequest::decode(bytes.as_slice())
                && let Err(error) = self.call(rpc!(gateway.report_denial), denial).await
                && !matches!(&error, super::Error::Status(status) if status.code() == tonic::Code::InvalidArgument)
            {
                return;
            }
            let _ = fs::remove_file(path);
        }
    }

    fn denials_dir(&self) -> PathBuf {
        let server = self.given_url().unwrap_or("local").trim().trim_end_matches('/');
        self.home().path("denials").join(ids::derived("server", &[server]))
    }
}

/// The record needs only the start of what a call is about.
fn shorten(call: &mut Call) {
    call.purpose.clear();
    if call.input_json.len() > INPUT_BYTES {
        let input: Map<String, Value> = serde_json::from_str(&call.input_json).unwrap_or_default();
        let start = |name: &str| {
            Some((name.to_owned(), limits::clip(input.get(name)?.as_str()?, 2000).into()))
        };
        call.input_json = Value::Object(
            ["command", "path", "url", "tool"].into_iter().filter_map(start).collect(),
        )
        .to_string();
    }
}
