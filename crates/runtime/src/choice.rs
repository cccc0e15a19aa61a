//! The device that the environment asks for.

use obsidian_ir::{Error, ErrorKind, Result};

const VARIABLE: &str = "OBSIDIAN_DEVICE";

pub(crate) enum Choice {
    Simulator { seed: u64 },
    Cuda { ordinal: usize },
}

impl Choice {
    /// What the variable says; or else the first GPU; or else the simulator.
    pub(crate) fn auto() -> Result<Self> {
        Ok(match Self::from_environment()? {
            Some(choice) => choice,
            None if crate::cuda::count()? > 0 => Self::Cuda { ordinal: 0 },
            None => Self::Simulator { seed: 0 },
        })
    }

    /// `None` if the variable is unset or blank.
    fn from_environment() -> Result<Option<Self>> {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        let value = value.to_string_lossy();
        let text = value.trim().to_ascii_lowercase();
        if text.is_empty() {
            return Ok(None);
        }
        let choice = match text.split_once(':').unwrap_or((&text, "0")) {
            ("sim", seed) => seed.parse().ok().map(|seed| Self::Simulator { seed }),
            ("cuda", ordinal) => ordinal.parse().ok().map(|ordinal| Self::Cuda { ordinal }),
            _ => None,
        };
        choice.map(Some).ok_or_else(|| {
            Error::new(ErrorKind::Argument, format!("{VARIABLE} is {value:?}, which names no device"))
                .help("set it to `sim`, `sim:SEED`, `cuda` or `cuda:N`, or unset it")
        })
    }
}
