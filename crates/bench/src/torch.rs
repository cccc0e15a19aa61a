//! PyTorch as a peer. One process, which runs `torch_peers.py`, serves the whole run.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::timing::{BATCH_US, FINAL_BATCHES};

pub struct Torch {
    python: PathBuf,
    process: Option<Child>,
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
    pub fn new(python: PathBuf) -> Self {
        Self { python, process: None }
    }

    /// Times a job on rows. Its result comes too, unless it took longer than `to_beat`.
    pub fn time(
        &mut self,
        job: &str,
        input: &[f32],
        row_len: usize,
        to_beat: Option<f64>,
    ) -> Result<(Timed, Option<Vec<f32>>)> {
        let file = tempfile::NamedTempFile::new().context("cannot make a file for the input")?;
        fs::write(&file, bytemuck::cast_slice(input)).context("cannot write the input")?;
        let request = serde_json::json!({
            "job": job, "file": file.path(), "row_len": row_len, "to_beat": to_beat,
            "batch_us": BATCH_US, "batches": FINAL_BATCHES,
        });
        let help = format!("{} gave no answer; give --python one that has PyTorch", self.python.display());
        let Reply { name, us, has_result } = self.ask(&request).context(help)?;
        let result = has_result.then(|| fs::read(&file)).transpose()?;
        Ok(((name, us), result.map(|bytes| bytemuck::pod_collect_to_vec(&bytes))))
    }

    /// A process that fails is dropped, so the next request starts another.
    fn ask(&mut self, request: &serde_json::Value) -> Result<Reply> {
        let mut command = Command::new(&self.python);
        command
            .args(["-c", include_str!("../peers/torch_peers.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = self.process.take().map_or_else(|| command.spawn(), Ok)?;
        let (requests, replies) =
            process.stdin.as_mut().zip(process.stdout.as_mut()).context("it has no pipes")?;
        writeln!(requests, "{request}")?;
        let reply = serde_json::from_str(&BufReader::new(replies).lines().next().context("it stopped")??)?;
        self.process = Some(process);
        Ok(reply)
    }
}

#[test]
fn an_interpreter_that_cannot_answer_is_named() {
    let error = Torch::new("false".into()).time("sum", &[1.0], 1, None).unwrap_err();
    assert_eq!(error.to_string(), "false gave no answer; give --python one that has PyTorch");
}
