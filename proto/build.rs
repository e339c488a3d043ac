//! Compiles the protos with protox, so that no system `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

const SERVICES: [&str; 5] = ["gate", "gateway", "permission", "registry", "session"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=byleave");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_file("byleave/authorizer/v1/authorizer.proto")?;
    compiler.open_files(SERVICES.map(|name| format!("byleave/v1/{name}.proto")))?;

    // Only the encoded set keeps custom options, which hold each RPC's required role.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let mut names = tonic_prost_build::Config::new();
    names.enable_type_names();
    tonic_prost_build::configure()
        .btree_map(".")
        // Unboxed, this large message would be part of every waiter's future.
        .boxed(".byleave.v1.WaitGateResponse.gate")
        .build_transport(false)
        .codec_path("crate::Codec")
        .compile_fds_with_config(compiler.file_descriptor_set(), names)?;
    Ok(())
}
