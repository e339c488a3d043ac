//! Reading a file that a person names.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use byleave_domain::limits::MESSAGE_BYTES;

/// The text of a file, or of standard input for `-`.
pub fn read(file: &Path) -> Result<String> {
    text(file).with_context(|| format!("cannot read {}", file.display()))
}

fn text(file: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MESSAGE_BYTES,
        "it is over the limit on a message, {MESSAGE_BYTES} bytes"
    );
    String::from_utf8(bytes).ok().context("it is not UTF-8; save it in that encoding")
}
