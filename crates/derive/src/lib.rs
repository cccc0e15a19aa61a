//! `#[derive(Element)]` and `#[derive(Parameters)]`. Use them through the `obsidian-gpu` package, whose
//! paths they expand to.

#![deny(missing_docs)]

mod check;
mod expand;
mod parameters;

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

/// Lets a struct of scalars and slices serve as a kernel's parameters, through `gpu.run_with`.
///
/// For `Scale` it declares `ScaleExp`, which the kernel's closure takes. The trait `Parameters` lists
/// what a field can be.
///
/// ```
/// use obsidian_gpu::prelude::*;
///
/// #[derive(Parameters)]
/// struct Scale<'a> {
///     by: u32,
///     xs: &'a mut [u32],
/// }
///
/// let scale = Kernel::new("scale", |grid: &mut Grid, ScaleExp { by, xs }| {
///     grid.for_each(xs.len(), |t, i| {
///         let x = xs.load(t, i);
///         xs.store(t, i, x * by);
///     })
/// })?;
/// let mut xs = [1, 2];
/// Device::auto()?.run_with(&scale, &mut Scale { by: 3, xs: &mut xs })?;
/// assert_eq!(xs, [3, 6]);
/// # Ok::<(), obsidian_gpu::Error>(())
/// ```
#[proc_macro_derive(Parameters)]
pub fn derive_parameters(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    parameters::expand(&input).unwrap_or_else(Error::into_compile_error).into()
}
