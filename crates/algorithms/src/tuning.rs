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
    /// How far ahead of its own tile a block of a scan summarises, in KiB for each processor. That much
    /// must stay in the cache, which is large where shared memory is.
    LagKib: [0, 24, 48, 72, 96], |info| if info.max_shared_bytes >= 160 << 10 { 48 } else { 24 };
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
            let value = self.listed(include_str!("tuning.txt"), info.capability).unwrap_or(self.estimate(info));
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

    /// How its line in the table begins, for GPUs of a compute capability. The value follows.
    #[doc(hidden)]
    pub fn heading(self, (major, minor): (u32, u32)) -> String {
        format!("{major}.{minor} {self:?} ")
    }

    fn listed(self, table: &str, capability: (u32, u32)) -> Option<usize> {
        let heading = self.heading(capability);
        let value = table.lines().find_map(|line| line.strip_prefix(&heading)?.parse().ok());
        value.filter(|value| self.choices().contains(value))
    }

    fn setting(self, device: &Device) -> &AtomicUsize {
        &device.attachment::<Settings>().0[self as usize]
    }
}

#[test]
fn a_table_gives_a_value_to_its_own_kind_of_gpu() {
    let table = "# A comment.\n8.0 LagKib 24\n9.0 LagKib 72\n9.0 ScanWords 17\n";
    let found = [(8, 0), (9, 0), (7, 5)].map(|capability| Knob::LagKib.listed(table, capability));
    assert_eq!(found, [Some(24), Some(72), None]);
    assert_eq!(Knob::ScanWords.listed(table, (9, 0)), None);
}

#[test]
fn every_line_of_the_table_and_every_estimate_is_a_choice() {
    for line in include_str!("tuning.txt").lines().filter(|line| !line.starts_with('#')) {
        let capability = line.split([' ', '.']).map_while(|number| number.parse().ok()).collect::<Vec<u32>>();
        let is_read = |knob: &Knob| knob.listed(line, (capability[0], capability[1])).is_some();
        assert!(Knob::ALL.iter().any(is_read), "{line}");
    }
    let mut info = Device::simulator().info().clone();
    for shared_kib in [64, 99, 163, 227] {
        info.max_shared_bytes = shared_kib << 10;
        Knob::ALL.iter().for_each(|knob| assert!(knob.choices().contains(&knob.estimate(&info)), "{knob:?}"));
    }
}
