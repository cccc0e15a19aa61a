//! The typed host side of obsidian-gpu: [`Kernel`], [`Array`], and the calls that run one on the
//! other. Use it through the `obsidian-gpu` package.

#![deny(missing_docs)]

mod arguments;
mod array;
mod device;
mod inspect;
mod kernel;
mod results;

pub use arguments::{Arguments, Launch};
pub use array::Array;
pub use device::DeviceExt;
pub use kernel::Kernel;
pub use results::{Destinations, Results, Returned};
