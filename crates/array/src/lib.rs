//! The typed host side of obsidian-gpu: [`Kernel`], [`Array`], [`Delayed`], and the calls that run
//! them. Use it through the `obsidian-gpu` package.

#![deny(missing_docs)]

mod arguments;
mod array;
mod delayed;
mod device;
mod host;
mod inline;
mod inspect;
mod kernel;
mod results;
mod scalar;
mod view;

pub use arguments::{Arguments, Launch};
pub use array::Array;
pub use delayed::{
    Binary, BlockProgram, Call, Closures, Delayed, Destination, Extras, Given, Input, IntoDelayed, Mapped,
    Operand, Unary, With,
};
pub use device::DeviceExt;
pub use host::{Copies, HostData, Mirrored, Parameters, Pipeline, Staging};
pub use inline::{Inline, Worker};
pub use kernel::Kernel;
pub use results::{Counted, Destinations, Results, Returned};
pub use scalar::Scalar;
pub use view::{IntoView, IntoViewMut, View, ViewMut};
