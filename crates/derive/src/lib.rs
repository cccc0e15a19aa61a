//! `#[derive(Element)]`. Use it through the `obsidian-gpu` package, whose paths it expands to.

#![deny(missing_docs)]

mod check;
mod expand;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};

/// Lets device arrays hold a struct whose fields are elements. It must also be `Copy`.
///
/// For `Point` it declares `PointExp`, the struct that kernels see: the same fields, visibility and
/// type parameters, with an `Exp` for each scalar. In global memory an element lies as Rust lays it
/// out, with or without a `repr`. In registers and shared memory it is split into its scalars.
///
/// ```
/// use obsidian_gpu::prelude::*;
///
/// #[derive(Clone, Copy, Debug, PartialEq, Element)]
/// struct Point {
///     x: f32,
///     tag: u8,
/// }
///
/// let mirror = Kernel::new("mirror", |points: DynPull<PointExp>| points.map(|p| PointExp { x: -p.x, ..p }))?;
/// let gpu = Device::auto()?;
/// let points = gpu.upload(&[Point { x: 1.5, tag: 7 }])?;
/// assert_eq!(gpu.run(&mirror, &points)?.to_vec()?, [Point { x: -1.5, tag: 7 }]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
///
/// Enums, unions, packed structs and structs with no fields are refused.
#[proc_macro_derive(Element)]
pub fn derive_element(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let expanded = check::fields(&input).map(|fields| expand::element(&input, fields));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}
