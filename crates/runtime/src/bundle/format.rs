//! A bundle as bytes: a magic string, the format's version, the SHA-256 of the rest, and then the
//! contents in Borsh.

use std::sync::Arc;

use obsidian_ir::{Error, ErrorKind, Result};
use sha2::{Digest, Sha256};

use super::{Architecture, Bundle, Cubins, Shelf};

const MAGIC: &[u8] = b"OBSIDIAN-BUNDLE\n";
/// Another version of the library prints other CUDA C, which no key would match.
const LIBRARY: &str = env!("CARGO_PKG_VERSION");

/// The library's version, NVRTC's, and each architecture's number, processors and cubins.
type Contents<C> = (String, u32, Vec<(u32, u32, C)>);

impl Bundle {
    /// The version of the format that [`to_bytes`](Bundle::to_bytes) writes, and the only one that is read.
    pub const FORMAT: u32 = 1;

    /// The bundle as bytes, to write to a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let shelves = self
            .shelves
            .iter()
            .map(|shelf| (shelf.architecture.sm, shelf.architecture.processors, &shelf.cubins));
        let contents: Contents<&Cubins> = (LIBRARY.into(), self.cuda_major, shelves.collect());
        sealed(&borsh::to_vec(&contents).expect("no cubin has 4 GiB"))
    }

    /// Reads what [`to_bytes`](Bundle::to_bytes) wrote. Bytes that are damaged, or that another version
    /// wrote, are an error.
    ///
    /// # Safety
    /// A bundle is machine code. The bytes must come from `to_bytes`, or be damaged only by accident:
    /// the checksum does not stop a forger.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let refuse = |why: String| Error::new(ErrorKind::Argument, why).help("build the bundle again");
        let damaged = || refuse("the bundle is damaged or cut short".into());
        let rest = bytes
            .strip_prefix(MAGIC)
            .ok_or_else(|| refuse("the bytes are not a bundle of obsidian-gpu".into()))?;
        let (&format, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let format = u32::from_le_bytes(format);
        if format != Self::FORMAT {
            return Err(refuse(format!(
                "the bundle has format {format}, but this library reads format {}",
                Self::FORMAT
            )));
        }
        let (checksum, contents) = rest.split_first_chunk::<32>().ok_or_else(damaged)?;
        if Sha256::digest(contents)[..] != checksum[..] {
            return Err(damaged());
        }
        let (library, cuda_major, shelves): Contents<Cubins> =
            borsh::from_slice(contents).map_err(|_| damaged())?;
        if library != LIBRARY {
            return Err(refuse(format!(
                "the bundle was built by obsidian-gpu {library}, but this is {LIBRARY}"
            )));
        }
        let shelf = |(sm, processors, cubins)| {
            Arc::new(Shelf { architecture: Architecture { sm, processors }, cubins })
        };
        Ok(Self { cuda_major, shelves: shelves.into_iter().map(shelf).collect() })
    }
}

fn sealed(contents: &[u8]) -> Vec<u8> {
    [MAGIC, &Bundle::FORMAT.to_le_bytes(), &Sha256::digest(contents), contents].concat()
}

#[test]
fn damage_and_other_versions_are_errors() {
    // SAFETY: no kernel is loaded.
    let read = |bytes: &[u8]| unsafe { Bundle::from_bytes(bytes) };
    let cubins = Cubins::from([([7; 32], vec![1, 2, 3])]);
    let written_by =
        |library: &str| sealed(&borsh::to_vec(&(library, 13u32, vec![(90u32, 132u32, &cubins)])).unwrap());
    let good = written_by(LIBRARY);
    assert_eq!(read(&good).unwrap().to_bytes(), good);
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 2;
        let cause = match at {
            ..16 => "not a bundle",
            16..20 => "reads format 1",
            _ => "damaged",
        };
        assert!(read(&flipped).unwrap_err().to_string().contains(cause), "byte {at}");
        assert!(read(&good[..at]).is_err(), "{at} bytes");
    }
    assert!(read(&written_by("0.0.1")).unwrap_err().to_string().contains("built by obsidian-gpu 0.0.1"));
}
