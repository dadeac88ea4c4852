//! Generates the protocol code with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const FILES: [&str; 2] = ["callwarden/v1/guard.proto", "callwarden/v1/fleet.proto"];
/// The command line prints these as they are.
const PRINTED: [&str; 5] = ["Act", "Delivery", "Member", "Quarantine", "Token"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=callwarden");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(FILES)?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    let printed = |builder: tonic_prost_build::Builder, name| {
        builder.type_attribute(format!(".callwarden.v1.{name}"), "#[derive(serde::Serialize)]")
    };
    let builder = PRINTED.into_iter().fold(tonic_prost_build::configure().btree_map("."), printed);
    Ok(builder.compile_fds(compiler.file_descriptor_set())?)
}
