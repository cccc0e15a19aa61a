//! The benchmark's command line, as far as it goes with no GPU.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn bench(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_obsidian-bench"))
        .args(args)
        .env("CUDA_VISIBLE_DEVICES", "")
        .output()
        .unwrap()
}

fn refusal(args: &[&str]) -> String {
    let output = bench(args);
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

/// The chart and the page.
fn page_of(json: &Path) -> [String; 2] {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let output = bench(&["--markdown", page.to_str().unwrap(), "--from", json.to_str().unwrap()]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    [page.with_extension("svg"), page].map(|file| fs::read_to_string(file).unwrap())
}

#[test]
fn the_manual_shows_the_recorded_run() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let kept = ["benchmarks.svg", "benchmarks.md"].map(|name| fs::read_to_string(docs.join(name)).unwrap());
    assert_eq!(kept, page_of(&docs.join("benchmarks.json")), "regenerate them with --markdown");
}

#[test]
fn a_page_shows_losses_as_well_as_wins() {
    let cell = |size: &str, ours_us: f64| {
        serde_json::json!({
            "suite": "blocks", "job": "bitonic", "size": size, "ours_us": ours_us, "plain_us": 8.0, "peer": "a peer",
            "peer_us": 2.0, "floor_us": 0.5, "elements": 1024, "seed": 0, "card": "a card", "cub_version": "1.2.3",
        })
    };
    let json = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&json, &[cell("256", 1.0), cell("1024", 4.0)]).unwrap();
    let [chart, page] = page_of(json.path());
    // The scale runs from 0.5 to 2, so they are at its ends.
    assert!(chart.contains(r#"<circle class="loss" cx="160""#) && chart.contains("bitonic 1024: 0.50"));
    assert!(chart.contains(r#"<circle class="win" cx="670""#) && chart.contains("bitonic 256: 2.00"));
    assert!(page.contains("a card, with CUB 1.2.3"));
    assert!(page.contains("| bitonic | 256 | 1.0 | 8.0 | a peer | 2.0 | 0.5 | 2.000 | 8.00 | 2.00 | yes |"));
    assert!(page.contains("| bitonic | 1024 | 4.0 | 8.0 | a peer | 2.0 | 0.5 | 0.500 | 2.00 | 1.40 | no |"));
}

#[test]
fn a_page_shows_whole_arrays_with_their_own_bars_their_replays_and_their_mean() {
    let cell = |suite: &str, job: &str, size: &str, peer_us: f64| {
        serde_json::json!({
            "suite": suite, "job": job, "size": size, "ours_us": 2.0, "peer": "a peer", "peer_us": peer_us,
            "floor_us": 0.5, "elements": 1024, "seed": 0, "card": "a card", "cub_version": "1.2.3",
        })
    };
    let mut replayed = cell("arrays", "sum", "2^16", 3.0);
    replayed["graph"] = serde_json::json!({ "ours_us": 1.0, "peer": "another", "peer_us": 2.5 });
    let cells =
        [replayed, cell("arrays", "scan", "2^28", 12.0), cell("keys", "histogram_256_few", "2^24", 1.0)];
    let json = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&json, &cells).unwrap();
    let [_, page] = page_of(json.path());
    assert!(page.contains("| sum | 2^16 | 2.0 | a peer | 3.0 | 0.5 | 1.500 | 1.70 | no | 1.0 | 2.5 | 2.500 |"));
    assert!(page.contains("| scan | 2^28 | 2.0 | a peer | 12.0 | 0.5 | 6.000 | 1.15 | yes |  |  |  |"));
    assert!(page.contains("| histogram_256_few | 2^24 | 2.0 | a peer | 1.0 | 0.5 | 0.500 | 0.90 | no |"));
    assert!(page.contains("Over 2 cells of `arrays`, the geometric mean of `peer/ours` is 3.00."));
}

#[test]
fn a_run_with_no_gpu_says_so() {
    assert!(refusal(&["--suite", "blocks,wide"]).contains("needs an NVIDIA GPU"));
}

#[test]
fn an_unknown_job_is_refused_with_the_known_ones() {
    assert!(
        refusal(&["--job", "bitonic_push"]).contains("no job bitonic_push; they have halving_sum, sklansky")
    );
}

#[test]
fn a_file_that_is_not_the_peers_is_refused() {
    assert!(refusal(&["--peers", "Cargo.toml"]).contains("make it with --build-peers"));
}

#[test]
fn a_folder_without_cub_is_refused() {
    assert!(refusal(&["--build-peers", "unwritten.so", "--cub", "src"]).contains("has no cub/version.cuh"));
}
