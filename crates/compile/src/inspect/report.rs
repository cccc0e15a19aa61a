//! The report that users read.

use std::fmt;

use itertools::Itertools;
use obsidian_ir::SourceLine;

use super::counted;

/// What a kernel costs, and where its arrays are. `Display` lays it out for reading.
///
/// The counts are of statements in the CUDA C, so one inside a loop counts once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The name that the kernel was given.
    pub name: String,
    /// The threads that run one block program.
    pub team_width: usize,
    /// The threads in a CUDA block, which holds several teams if they are narrow.
    pub block_threads: usize,
    /// The shared memory of a CUDA block.
    pub shared_bytes: usize,
    /// The calls of `__syncthreads` and `__syncwarp`.
    pub barriers: usize,
    /// The calls of `__shfl_sync` and `__shfl_xor_sync`.
    pub shuffles: usize,
    /// How all the accesses to shared memory meet its banks.
    pub bank_conflicts: BankConflicts,
    /// Each array that `compute` or `shared` makes, in order. The text and the diagram number them
    /// from 1.
    pub computes: Vec<Compute>,
}

/// One array of a team.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compute {
    /// The call that makes it. A collective's arrays all have the line that calls the collective.
    pub line: SourceLine,
    /// Whether the compiler added it, to load part of an input in the order that suits global
    /// memory. Its line is then the kernel's.
    pub is_input_tile: bool,
    /// Its length, or the capacity of a bounded one.
    pub len: usize,
    /// The scalars of an element, such as `u32` or `(f32, u32)`.
    pub element: String,
    /// Where it is.
    pub placement: Placement,
    /// Why it is there.
    pub reason: Reason,
    /// What one team's copy takes of shared memory, with its padding.
    pub shared_bytes: usize,
    /// How the accesses to it meet the banks.
    pub bank_conflicts: BankConflicts,
}

/// How some loads, stores and atomics meet the 32 banks of shared memory. Lanes that want different
/// words of one bank take turns; lanes that want the same word do not conflict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BankConflicts {
    /// The accesses to shared memory.
    pub accesses: usize,
    /// Those of them that have a conflict in some warp.
    pub conflicts: usize,
    /// The turns that the worst conflict takes, or 0 if there is none.
    pub worst: usize,
    /// Those that may have one, since their addresses depend on data.
    pub unknown: usize,
}

impl BankConflicts {
    pub(super) fn add(&mut self, other: Self) {
        self.accesses += other.accesses;
        self.conflicts += other.conflicts;
        self.worst = self.worst.max(other.worst);
        self.unknown += other.unknown;
    }
}

/// Declares an enum whose variants' words are both their documentation and their `Display`.
macro_rules! worded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident: $words:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $words] $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $words,)* })
            }
        }
    };
}

worded! {
    /// Where an array is.
    Placement {
        Nowhere: "nowhere",
        Thread: "a thread's own array",
        Registers: "registers",
        Shuffled: "registers + shuffles",
        Copied: "registers + shared",
        Shared: "shared memory",
    }
}

worded! {
    /// Why an array is where it is. Of several reasons, the report gives the last in this list.
    Reason {
        NeverRead: "nothing reads it",
        ComputedByThread: "one thread computes it; NVRTC picks registers or local memory",
        ReadByHolder: "each thread reads only what it holds",
        ReadWithinWarp: "other lanes of the same warp read it",
        TooManyShuffles: "its readers would need too many shuffles",
        ReadByOtherWarps: "other warps read it",
        ReadByLongStage: "a stage that is too long to unroll reads it",
        ReadAtAnotherLevel: "a team of another level reads it",
        ReadAtUnknownIndex: "it is read at an index that depends on data or on a loop",
        Scattered: "scattering its writes is the cheapest way found",
        WrittenAtUnknownIndex: "who writes each element depends on data, a loop or another level",
        TooLong: "it is too long for the team's registers",
        OddWidth: "the team's width is not a power of two",
        PlainMode: "plain mode",
        Mutable: "it is mutable",
    }
}

impl fmt::Display for BankConflicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.conflicts {
            0 if self.unknown == 0 => f.write_str("none")?,
            0 => f.write_str("none known")?,
            conflicts => {
                write!(f, "in {conflicts} of {} accesses, {}-way at worst", self.accesses, self.worst)?
            }
        }
        if self.unknown > 0 {
            write!(f, "; data decides in {} of {} accesses", self.unknown, self.accesses)?;
        }
        Ok(())
    }
}

impl Report {
    /// The team's width, and how teams fill a block.
    pub(super) fn team(&self) -> String {
        let threads = counted(self.team_width, "thread");
        match self.block_threads / self.team_width {
            1 => threads,
            teams => format!("{threads}, {teams} teams to a block"),
        }
    }
}

impl Compute {
    fn cells(&self) -> [String; 5] {
        let tile = if self.is_input_tile { " (input tile)" } else { "" };
        let bytes = (self.shared_bytes > 0).then(|| format!("{} B", self.shared_bytes));
        let BankConflicts { conflicts, worst, .. } = self.bank_conflicts;
        [
            format!("{}{tile}", self.line),
            format!("{} x {}", self.len, self.element),
            self.placement.to_string(),
            bytes.into_iter().chain((conflicts > 0).then(|| format!("{worst}-way conflict"))).join(", "),
            self.reason.to_string(),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {:?}", self.name)?;
        writeln!(f, "  team            {}", self.team())?;
        writeln!(f, "  shared memory   {}", counted(self.shared_bytes, "byte"))?;
        writeln!(f, "  barriers        {}", self.barriers)?;
        writeln!(f, "  shuffles        {}", self.shuffles)?;
        write!(f, "  bank conflicts  {}", self.bank_conflicts)?;
        if self.computes.is_empty() {
            return Ok(());
        }
        let mut rows = vec![["array", "line", "size", "placed in", "sbase", "why"].map(String::from).to_vec()];
        let mut first = 1;
        // Neighbours that are alike share a row.
        for (count, cells) in self.computes.iter().map(Compute::cells).dedup_with_count() {
            let numbers =
                if count == 1 { format!("#{first}") } else { format!("#{first}-{}", first + count - 1) };
            rows.push([numbers].into_iter().chain(cells).collect());
            first += count;
        }
        let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].len()).map(widest).collect();
        writeln!(f)?;
        rows.iter().try_for_each(|row| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).join("  ");
            write!(f, "\n  {}", cells.trim_end())
        })
    }
}
