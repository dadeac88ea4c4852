//! Generates the protocol code with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const FILES: [&str; 3] = ["callwarden/v1/guard.proto", "callwarden/v1/operator.proto", "callwarden/v1/analyzer.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=callwarden");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(FILES)?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure().compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
