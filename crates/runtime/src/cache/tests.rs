use std::time::Duration;

use super::*;

/// Looks entry `number` up as a new process would, and says whether that compiled it.
fn compiles(root: &Path, most_bytes: u64, number: u8) -> bool {
    let mut compiled = false;
    let cubin = Cache::new(Some(root), most_bytes).get([number; 32], || {
        compiled = true;
        Ok(vec![number; 1000])
    });
    assert_eq!(*cubin.unwrap(), [number; 1000]);
    compiled
}

fn path(root: &Path, number: u8) -> PathBuf {
    Disk::open(root.join("kernels"), 0).unwrap().path(&[number; 32])
}

#[test]
fn the_key_covers_all_that_decides_a_cubin() {
    let of =
        |source, capability, fast_math, version| key(source, &nvrtc::options(capability, fast_math), version);
    let keys = [
        of("a", (9, 0), false, (13, 0)),
        of("b", (9, 0), false, (13, 0)),
        of("a", (8, 9), false, (13, 0)),
        of("a", (9, 0), true, (13, 0)),
        of("a", (9, 0), false, (13, 1)),
    ];
    assert_eq!(std::collections::HashSet::from(keys).len(), keys.len());
}

#[test]
fn memory_serves_where_there_is_no_disk() {
    let cache = Cache::new(None, DISK_BYTES);
    assert_eq!(*cache.get([0; 32], || Ok(vec![1])).unwrap(), [1]);
    assert_eq!(*cache.get([0; 32], || Ok(vec![2])).unwrap(), [1]);
}

#[test]
fn a_damaged_entry_costs_one_compile() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    assert!(compiles(root, DISK_BYTES, 1) && compiles(root, DISK_BYTES, 2));
    let (whole, other) = (fs::read(path(root, 1)).unwrap(), fs::read(path(root, 2)).unwrap());
    let flipped = [&whole[..500], &[0], &whole[501..]].concat();
    for damaged in [&whole[..whole.len() / 2], &[], &flipped, &other] {
        fs::write(path(root, 1), damaged).unwrap();
        assert!(compiles(root, DISK_BYTES, 1));
        assert!(!compiles(root, DISK_BYTES, 1));
    }
}

#[test]
fn a_cache_that_cannot_be_written_costs_a_compile_each_time() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(path(root.path(), 1)).unwrap();
    let file = root.path().join("file");
    fs::write(&file, "").unwrap();
    for root in [root.path(), &file] {
        assert!(compiles(root, DISK_BYTES, 1) && compiles(root, DISK_BYTES, 1));
    }
}

#[test]
fn writers_can_contend() {
    let root = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).filter(|number| compiles(root.path(), 5000, number % 7)).count());
        }
    });
    assert!(compiles(root.path(), 5000, 9) && !compiles(root.path(), 5000, 9));
}

#[test]
fn the_entry_that_is_unused_for_longest_goes_first() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    for number in 1..=3 {
        compiles(root, 3500, number);
        let file = File::options().write(true).open(path(root, number)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number.into())).unwrap();
    }
    let stranger = root.join("kernels/notes.txt");
    fs::write(&stranger, [0; 9000]).unwrap();
    assert!(!compiles(root, 3500, 1) && compiles(root, 3500, 4));
    assert_eq!([1, 2, 3, 4].map(|number| path(root, number).exists()), [true, false, true, true]);
    assert!(stranger.exists());
}

#[test]
#[cfg(unix)]
fn only_a_private_folder_is_used() {
    use std::os::unix::fs::PermissionsExt;
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("kernels");
    compiles(root.path(), DISK_BYTES, 1);
    for path in [&folder, &path(root.path(), 1)] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(compiles(root.path(), DISK_BYTES, 1));
}
