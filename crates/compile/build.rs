//! Tells this compiler from any other by its source, since one version number can cover many commits.

use std::hash::{DefaultHasher, Hash, Hasher};

use walkdir::WalkDir;

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in ["src", obsidian_ir::SOURCE_FOLDER] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            entry.file_type().is_file().then(|| std::fs::read(entry.path())).transpose()?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}
