//! Keeps cubins and their CUDA C, in memory and on disk, so that each kernel is compiled once.
//!
//! An entry is named by a hash of all that decides its contents. Its file starts with a hash of that
//! name and the contents, and appears whole, by a rename. Whatever goes wrong on the disk is a miss.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use obsidian_ir::Result;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::nvrtc;

const MEMORY_BYTES: usize = 64 << 20;
const DISK_BYTES: u64 = 256 << 20;
/// Ends the name of every file that the cache writes, and so of every file that it may delete.
const SUFFIX: &str = ".obsidian-cubin";

type Hash = [u8; 32];

static CACHE: LazyLock<Cache> = LazyLock::new(|| {
    let root = match std::env::var_os("OBSIDIAN_CACHE_DIR") {
        Some(root) => (!root.is_empty()).then(|| root.into()),
        None => dirs::cache_dir().map(|root| root.join("obsidian-gpu")),
    };
    Cache::new(root.as_deref(), DISK_BYTES)
});

/// What [`nvrtc::compile`] gives, from the cache if it is there.
pub fn cubin(source: &str, capability: (u32, u32), fast_math: bool) -> Result<Arc<[u8]>> {
    let key = key(source, &nvrtc::options(capability, fast_math), nvrtc::version()?);
    CACHE.get(key, || nvrtc::compile(source, capability, fast_math))
}

/// What `compile` makes of the program that `identity` describes, from the cache if it is there.
pub fn summary(identity: &[u64], compile: impl FnOnce() -> Result<String>) -> Result<String> {
    let key = Sha256::new().chain_update("program\n").chain_update(bytemuck::cast_slice(identity)).finalize();
    Ok(String::from_utf8_lossy(&CACHE.get(key.into(), || compile().map(String::into_bytes))?).into_owned())
}

/// The options name the architecture.
fn key(source: &str, options: &[String], version: (u32, u32)) -> Hash {
    Sha256::new().chain_update(format!("{version:?} {options:?}\n")).chain_update(source).finalize().into()
}

struct Cache {
    memory: Mutex<HashMap<Hash, Arc<[u8]>>>,
    disk: Option<Disk>,
}

impl Cache {
    fn new(root: Option<&Path>, most_bytes: u64) -> Self {
        let disk = root.and_then(|root| Disk::open(root.join("kernels"), most_bytes).ok());
        Self { memory: Mutex::default(), disk }
    }

    fn get(&self, key: Hash, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Arc<[u8]>> {
        if let Some(cubin) = self.memory.lock().get(&key) {
            return Ok(cubin.clone());
        }
        let cubin: Arc<[u8]> = match self.disk.as_ref().and_then(|disk| disk.read(&key)) {
            Some(cubin) => cubin,
            None => {
                let cubin = compile()?;
                let _ = self.disk.as_ref().map(|disk| disk.write(&key, &cubin));
                cubin.into()
            }
        };
        let mut memory = self.memory.lock();
        if memory.values().map(|cubin| cubin.len()).sum::<usize>() > MEMORY_BYTES {
            memory.clear();
        }
        memory.insert(key, cubin.clone());
        Ok(cubin)
    }
}

struct Disk {
    folder: PathBuf,
    most_bytes: u64,
}

impl Disk {
    /// A cubin is code that we run, so a folder that anyone else can enter is refused.
    fn open(folder: PathBuf, most_bytes: u64) -> io::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let metadata = fs::metadata(&folder)?;
            if metadata.mode() & 0o077 != 0 || metadata.uid() != rustix::process::geteuid().as_raw() {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
        }
        Ok(Self { folder, most_bytes })
    }

    fn path(&self, key: &Hash) -> PathBuf {
        self.folder.join(hex::encode(key) + SUFFIX)
    }

    fn read(&self, key: &Hash) -> Option<Arc<[u8]>> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (_, cubin) = bytes.split_first_chunk().filter(|(found, cubin)| **found == checksum(key, cubin))?;
        // The time tells which entries are in use.
        let _ = File::options()
            .write(true)
            .open(self.path(key))
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(cubin.into())
    }

    fn write(&self, key: &Hash, cubin: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(&[&checksum(key, cubin), cubin].concat())?;
        file.persist(self.path(key))?;
        self.evict()
    }

    /// Deletes the entries that have gone unused for longest, until the rest fit.
    fn evict(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.file_name().to_str()?.ends_with(SUFFIX).then(|| entry.metadata())?.ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.most_bytes {
                // Another process may have been first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn checksum(key: &Hash, cubin: &[u8]) -> Hash {
    Sha256::new().chain_update(key).chain_update(cubin).finalize().into()
}

#[cfg(test)]
mod tests;
