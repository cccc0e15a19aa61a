//! PyTorch as a peer. One process, which runs `torch_peers.py`, serves the whole run.

use std::fs;
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::timing::{BATCH_US, FINAL_BATCHES};

pub struct Torch {
    python: PathBuf,
    process: Option<Child>,
    /// The floats of the last request, after their hash.
    input: Option<(u64, NamedTempFile)>,
}

/// A peer's name and its µs.
type Timed = (String, f64);

/// `Reply` in `torch_peers.py`.
#[derive(Deserialize)]
struct Reply {
    name: String,
    us: f64,
    has_result: bool,
}

impl Torch {
    /// With `is_needed`, the process starts now, since PyTorch takes seconds to load.
    pub fn new(python: PathBuf, is_needed: bool) -> Self {
        Self { process: is_needed.then(|| start(&python).ok()).flatten(), python, input: None }
    }

    /// Times a job on the rows in `floats[..len]`. Its result comes too, unless it took longer than `to_beat`.
    pub fn time(
        &mut self,
        job: &str,
        floats: &[f32],
        (len, row_len): (usize, usize),
        to_beat: Option<f64>,
    ) -> Result<(Timed, Option<Vec<f32>>)> {
        let hash = FxBuildHasher.hash_one(bytemuck::cast_slice::<_, u8>(floats));
        let kept = self.input.take().filter(|(kept, _)| *kept == hash);
        let input = kept.map_or_else(|| file_of(floats).map(|file| (hash, file)), Ok)?;
        let (input, output) = (self.input.insert(input).1.path().to_owned(), file_of(&[])?);
        let request = serde_json::json!({
            "job": job, "input": input, "output": output.path(), "len": len, "row_len": row_len,
            "to_beat": to_beat, "batch_us": BATCH_US, "batches": FINAL_BATCHES,
        });
        let help = format!("{} gave no answer; give --python one that has PyTorch", self.python.display());
        let Reply { name, us, has_result } = self.ask(&request).context(help)?;
        let result = has_result.then(|| fs::read(&output)).transpose()?;
        Ok(((name, us), result.map(|bytes| bytemuck::pod_collect_to_vec(&bytes))))
    }

    /// A process that fails is dropped, so the next request starts another.
    fn ask(&mut self, request: &serde_json::Value) -> Result<Reply> {
        let mut process = self.process.take().map_or_else(|| start(&self.python), Ok)?;
        let (requests, replies) =
            process.stdin.as_mut().zip(process.stdout.as_mut()).context("it has no pipes")?;
        writeln!(requests, "{request}")?;
        let reply = serde_json::from_str(&BufReader::new(replies).lines().next().context("it stopped")??)?;
        self.process = Some(process);
        Ok(reply)
    }
}

fn start(python: &Path) -> io::Result<Child> {
    let script = include_str!("../peers/torch_peers.py");
    Command::new(python).args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
}

fn file_of(floats: &[f32]) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new().context("cannot make a file for PyTorch")?;
    file.write_all(bytemuck::cast_slice(floats)).context("cannot write a file for PyTorch")?;
    Ok(file)
}

#[test]
fn an_interpreter_that_cannot_answer_is_named() {
    let error = Torch::new("false".into(), true).time("sum", &[1.0], (1, 1), None).unwrap_err();
    assert_eq!(error.to_string(), "false gave no answer; give --python one that has PyTorch");
}
