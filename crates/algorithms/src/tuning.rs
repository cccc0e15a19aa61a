//! The numbers by which algorithms fit a device.
//!
//! An algorithm picks its strategy from the shape of its input and from these knobs. `tuning.txt`
//! holds what the benchmark has found best on each kind of GPU. Any other GPU gets values from its own
//! properties.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use obsidian_ir::{Error, ErrorKind, Result};
use obsidian_runtime::{Device, DeviceInfo};

macro_rules! knobs {
    ($($(#[$doc:meta])* $name:ident: $choices:expr, $otherwise:expr;)*) => {
        /// A number that decides how fast an algorithm runs on a device, and never a bit of its result.
        ///
        /// ```
        /// # use obsidian_gpu::{Knob, prelude::*};
        /// # let gpu = Device::auto()?;
        /// Knob::ScanWords.set(&gpu, 16)?;
        /// assert_eq!(Knob::ScanWords.of(&gpu), 16);
        /// assert!(Knob::ScanWords.set(&gpu, 17).is_err());
        /// # Ok::<(), obsidian_gpu::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Knob {
            $($(#[$doc])* $name,)*
        }

        impl Knob {
            /// Every knob.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The values that it can have. Each is sound on every device.
            pub fn choices(self) -> &'static [usize] {
                match self {
                    $(Self::$name => &$choices,)*
                }
            }

            /// For a GPU that the table does not have.
            fn estimate(self, info: &DeviceInfo) -> usize {
                let estimate: fn(&DeviceInfo) -> usize = match self {
                    $(Self::$name => $otherwise,)*
                };
                estimate(info)
            }
        }
    };
}

knobs! {
    /// How far ahead of its own tile a block of a whole array's scan or filter summarises, in KiB for each
    /// processor. That spares it a wait, but what drops out of the cache meanwhile is read twice. So it pays
    /// only where memory is very fast.
    LagKib: [0, 12, 24, 48, 72], |_| 0;
    /// The same, in a scan of rows or segments. The cache is large where shared memory is.
    PartLagKib: [0, 12, 24, 48, 72], |info| if info.max_shared_bytes >= 160 << 10 { 24 } else { 12 };
    /// The 32-bit words that a thread takes of a long row, in a reduction.
    ReduceWords: [16, 32, 64], |_| 32;
    /// The same, in a scan.
    ScanWords: [8, 16, 32], |_| 32;
    /// The same, in a softmax.
    SoftmaxWords: [8, 16, 32], |_| 32;
    /// The most buckets that one level of a sort aims to split a part into.
    SplitWays: [4, 256, 511], |_| 511;
    /// How full a sort's last buckets are on average, in percent. The rest is for the error of a sample.
    /// A bucket that overflows is sorted in pieces.
    BucketFill: [50, 60, 70, 80, 250], |_| 60;
}

/// Each knob's value plus one, once it is known.
struct Settings([AtomicUsize; Knob::ALL.len()]);

impl Default for Settings {
    fn default() -> Self {
        Self([const { AtomicUsize::new(0) }; Knob::ALL.len()])
    }
}

impl Knob {
    /// Its value on a device.
    pub fn of(self, device: &Device) -> usize {
        let setting = self.setting(device);
        setting.load(Relaxed).checked_sub(1).unwrap_or_else(|| {
            let info = device.info();
            let value = self.listed(include_str!("tuning.txt"), &info.name).unwrap_or(self.estimate(info));
            setting.compare_exchange(0, value + 1, Relaxed, Relaxed).map_or_else(|set| set - 1, |_| value)
        })
    }

    /// Changes it for the later calls on a device. It is an error if `value` is none of its
    /// [`choices`](Self::choices).
    #[track_caller]
    pub fn set(self, device: &Device, value: usize) -> Result<()> {
        if !self.choices().contains(&value) {
            let error = Error::new(ErrorKind::Argument, format!("the knob {self:?} cannot be {value}"));
            return Err(error
                .at(std::panic::Location::caller())
                .help(format!("choose from {:?}", self.choices())));
        }
        self.setting(device).store(value + 1, Relaxed);
        Ok(())
    }

    /// How its line in the table begins, for the GPUs of this name. The value follows.
    #[doc(hidden)]
    pub fn heading(self, card: &str) -> String {
        format!("{card}: {self:?} ")
    }

    fn listed(self, table: &str, card: &str) -> Option<usize> {
        let heading = self.heading(card);
        let value = table.lines().find_map(|line| line.strip_prefix(&heading)?.parse().ok());
        value.filter(|value| self.choices().contains(value))
    }

    fn setting(self, device: &Device) -> &AtomicUsize {
        &device.attachment::<Settings>().0[self as usize]
    }
}

#[test]
fn a_table_gives_a_value_to_its_own_kind_of_gpu() {
    let table = "# A comment.\nA10: LagKib 24\nA100: LagKib 72\nA100: ScanWords 17\n";
    let found = ["A10", "A100", "A1"].map(|card| Knob::LagKib.listed(table, card));
    assert_eq!(found, [Some(24), Some(72), None]);
    assert_eq!(Knob::ScanWords.listed(table, "A100"), None);
}

#[test]
fn every_line_of_the_table_and_every_estimate_is_a_choice() {
    for line in include_str!("tuning.txt").lines().filter(|line| !line.starts_with('#')) {
        let (card, _) = line.rsplit_once(": ").unwrap();
        let is_read = |knob: &Knob| knob.listed(line, card).is_some();
        assert!(Knob::ALL.iter().any(is_read), "{line}");
    }
    let mut info = Device::simulator().info().clone();
    for shared_kib in [64, 99, 163, 227] {
        info.max_shared_bytes = shared_kib << 10;
        Knob::ALL.iter().for_each(|knob| assert!(knob.choices().contains(&knob.estimate(&info)), "{knob:?}"));
    }
}
