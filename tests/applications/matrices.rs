//! Transposes, stencils, and programs on tiles.

use std::fmt::Debug;

use obsidian_gpu::ErrorKind;
use obsidian_gpu::prelude::*;

use crate::support::*;

const EDGES: [Edge<u32>; 4] = [Edge::Clamp, Edge::Wrap, Edge::Mirror, Edge::Constant(77)];

/// A matrix on the host: its shape and its stride.
#[derive(Clone, Copy)]
struct Layout([usize; 2], usize);

impl Layout {
    /// The last row has no padding.
    fn len(self) -> usize {
        let Self([rows, columns], stride) = self;
        (rows * stride).saturating_sub(stride - columns)
    }

    fn at(self, xs: &[u32], edge: Edge<u32>, place: [isize; 2]) -> u32 {
        let source = |k: usize| {
            let (mut i, len) = (place[k], self.0[k] as isize);
            while !(0..len).contains(&i) {
                i = match edge {
                    Edge::Constant(_) => return None,
                    Edge::Wrap => i - len * i.signum(),
                    Edge::Mirror if len > 1 => [2 * (len - 1), 0][usize::from(i < 0)] - i,
                    Edge::Clamp | Edge::Mirror => i.clamp(0, len - 1),
                };
            }
            Some(i as usize)
        };
        match (source(0), source(1), edge) {
            (Some(row), Some(column), _) => xs[row * self.1 + column],
            (.., Edge::Constant(fill)) => fill,
            _ => unreachable!("every other rule finds an element"),
        }
    }

    /// For each element, a hash of those at the offsets from it.
    fn hashes(self, xs: &[u32], edge: Edge<u32>, offsets: &[[isize; 2]]) -> Vec<u32> {
        let places = itertools::iproduct!(0..self.0[0] as isize, 0..self.0[1] as isize);
        let hash = |(row, column)| {
            let window = offsets.iter().map(|[i, j]| self.at(xs, edge, [row + i, column + j]));
            window.fold(0u32, |hash, x| hash.wrapping_mul(31).wrapping_add(x))
        };
        places.map(hash).collect()
    }
}

fn hash(window: impl IntoIterator<Item = Exp<u32>>) -> Exp<u32> {
    window.into_iter().fold(0.into(), |hash, x| hash * 31 + x)
}

#[test]
fn a_transpose_is_right_for_each_shape_and_element() -> Result<()> {
    fn check<T: Element + PartialEq + Debug>(layouts: &[Layout], make: fn(usize) -> Vec<T>) -> Result<()> {
        let gpu = gpu();
        for &layout @ Layout([rows, columns], stride) in layouts {
            let xs = make(layout.len());
            let expected: Vec<T> = (0..rows * columns).map(|i| xs[i % rows * stride + i / rows]).collect();
            assert_same(gpu.upload(&xs)?.rows_strided(columns, stride).transposed(), &expected);
        }
        Ok(())
    }
    let shapes = [[0, 3], [1, 1], [3, 1500], [1100, 4], [64, 64], [65, 63], [68, 132], [67, 68]];
    check::<u32>(&shapes.map(|shape| Layout(shape, shape[1])), random)?;
    check::<u8>(&[Layout([80, 96], 112), Layout([80, 96], 97)], random)?;
    check(&[Layout([35, 40], 41)], Mixed::many)
}

#[test]
fn a_transpose_takes_an_expression_and_views_at_any_alignment() -> Result<()> {
    let (gpu, xs) = (gpu(), random::<u32>(97));
    let (x, mut y) = (gpu.upload(&xs)?, gpu.zeros::<u32>(99)?);
    (x.slice(1..)? ^ 1).rows(8).transposed_into(y.slice_mut(2..98)?)?;
    let expected = (0..96).map(|i| xs[1 + i % 12 * 8 + i / 12] ^ 1);
    assert_eq!(y.to_vec()?, itertools::chain!([0, 0], expected, [0]).collect::<Vec<_>>());
    assert_error(x.rows(97).transposed_into(&mut y), ErrorKind::Argument, "writes 97 elements");
    assert_error(x.rows(8).transposed(), ErrorKind::Argument, "1 are left over");
    Ok(())
}

#[test]
fn a_stencil_follows_each_edge_rule_even_past_a_small_matrix() -> Result<()> {
    let (gpu, offsets): (_, Vec<_>) = (gpu(), itertools::iproduct!(-1..=1, -2..=2).map(Into::into).collect());
    let layouts =
        [Layout([0, 1], 1), Layout([1, 1], 1), Layout([1, 2], 3), Layout([19, 13], 13), Layout([9, 12], 16)];
    for (edge, layout) in itertools::iproduct!(EDGES, layouts) {
        let xs = random(layout.len());
        let x = gpu.upload(&xs)?;
        let hashes =
            x.rows_strided(layout.0[1], layout.1).stencil::<3, 5, _>(edge, |window| hash(window.concat()));
        assert_same(hashes, &layout.hashes(&xs, edge, &offsets));
    }
    Ok(())
}

#[test]
fn a_stencil_runs_on_real_elements_only_and_may_change_their_type() -> Result<()> {
    let gpu = gpu();
    let (x, divisors) = (gpu.upload(&[6u8, 8, 9])?, gpu.upload(&[2u8, 4, 3])?);
    let rows = x.zip(&divisors).rows(1);
    let quotients =
        rows.clone().stencil(Edge::Constant((12, 0)), |[[(up, _)], [(_, d)], _]| (up / d).cast::<f64>());
    assert_same(quotients, &[6.0, 1.0, 2.0]);
    let by_edge = rows.stencil(Edge::Constant((12, 0)), |[[(_, d)], [(x, _)], _]| x / d)?;
    assert_error(by_edge.to_vec(), ErrorKind::Fault, "division by zero");
    assert_error(
        x.rows(3).stencil(Edge::Wrap, |[[x, _]]| x),
        ErrorKind::Argument,
        "1 by 2 elements has no middle",
    );
    Ok(())
}

#[test]
fn a_tile_has_its_halo_for_a_block_and_for_a_thread() -> Result<()> {
    let (gpu, layout) = (gpu(), Layout([21, 12], 12));
    let xs: Vec<u32> = random(layout.len());
    let transposed: Vec<u32> = (0..xs.len()).map(|i| xs[i % 12 * 21 + i / 12]).collect();
    let corners = |tile: Pull<Pull<Exp<u32>>>| {
        let at = move |i: Exp<usize>, j: Exp<usize>| hash([tile.at(i).at(j), tile.at(i + 4).at(j + 2)]);
        Pull::from_fn(8, move |i| Pull::from_fn(4, move |j| at(i, j)))
    };
    for (number, edge) in EDGES.into_iter().enumerate() {
        for is_block in [false, true] {
            let is_transposed = (number < 2) == is_block;
            let options =
                [Options::new(), Options::new().plain(), Options::new().width(48), Options::new().blocks(2)];
            let kernel = Kernel::with_options(
                "corners",
                options[number],
                |xs: DynPull<Exp<u32>>, shape: [Exp<usize>; 2]| {
                    // Some kernels can see that a run of four never crosses the edge.
                    let columns = if number % 2 == 1 && !is_transposed { shape[1] / 4 * 4 } else { shape[1] };
                    let matrix = xs.matrix([shape[0], columns], columns);
                    let tiles = if is_transposed { matrix.transpose() } else { matrix }.tiles(
                        [8, 4],
                        [2, 1],
                        edge.map(Exp::from),
                    );
                    if is_block {
                        tiles.per_block(move |_, tile| corners(tile))
                    } else {
                        tiles.per_thread(move |_, tile| corners(tile))
                    }
                },
            )?;
            let (shape, seen) = if is_transposed { ([12, 21], &transposed) } else { ([21, 12], &xs) };
            assert_same(
                gpu.run(&kernel, (&gpu.upload(&xs)?, shape)),
                &layout.hashes(seen, edge, &[[-2, -1], [2, 1]]),
            );
        }
    }
    Ok(())
}

/// Such a tile leaves lanes idle, and has a gap after each line in shared memory.
#[test]
fn a_small_tile_of_even_width_reads_nothing_unwritten() -> Result<()> {
    let (gpu, layout) = (gpu(), Layout([12, 20], 20));
    let xs: Vec<u32> = random(layout.len());
    let (x, flipped) = (gpu.upload(&xs)?, gpu.upload(&xs)?.rows(20).transposed()?);
    let tilings = [([2, 1], [0, 0]), ([4, 4], [0, 0]), ([2, 4], [0, 4]), ([4, 8], [5, 9])];
    for ((size, halo), is_transposed) in itertools::iproduct!(tilings, [false, true]) {
        let kernel = Kernel::new("corner", |xs: DynPull<Exp<u32>>, [rows, columns]: [Exp<usize>; 2]| {
            let matrix = match is_transposed {
                true => xs.matrix([columns * 4, rows * 4], rows * 4).transpose(),
                false => xs.matrix([rows * 4, columns * 4], columns * 4),
            };
            let tiles = matrix.tiles(size, halo, Edge::Wrap);
            tiles.per_block(move |_, tile| tile.take(size[0]).map(move |row| row.take(size[1])))
        })?;
        let expected = layout.hashes(&xs, Edge::Wrap, &[halo.map(|side| -(side as isize))]);
        assert_same(gpu.run(&kernel, (if is_transposed { &flipped } else { &x }, [3, 5])), &expected);
    }
    let wide: Vec<[u32; 256]> = xs[..15].iter().map(|&x| [x; 256]).collect();
    let expected: Vec<_> = (0..15).map(|i| wide[i % 3 * 5 + i / 3]).collect();
    assert_same(gpu.upload(&wide)?.rows(5).transposed(), &expected);
    Ok(())
}

#[test]
fn rows_may_overlap_or_repeat_but_not_pass_the_end() -> Result<()> {
    let kernel = Kernel::new("copy", |xs: DynPull<Exp<u32>>, shape: [Exp<usize>; 2], stride: Exp<usize>| {
        xs.matrix(shape, stride).tiles([2, 2], [0, 0], Edge::Clamp).per_thread(|_, tile| tile)
    })?;
    let (gpu, xs) = (gpu(), random::<u32>(4));
    let x = gpu.upload(&xs)?;
    for (rows, columns, stride) in itertools::iproduct!(0..7, 0..6, 0..4) {
        let places = itertools::iproduct!(0..rows, 0..columns);
        let copy = gpu.run(&kernel, (&x, [rows, columns], stride));
        match places.map(|(i, j)| xs.get(i * stride + j).copied()).collect::<Option<Vec<_>>>() {
            Some(expected) => assert_same(copy, &expected),
            None => _ = assert_error(copy, ErrorKind::Argument, "out of range for an array of 4"),
        }
    }
    for (shape, stride) in [([3, 3], 1 << 63), ([2, 2], usize::MAX), ([1 << 63, 2], 0)] {
        assert_error(gpu.run(&kernel, (&x, shape, stride)), ErrorKind::Argument, "does not fit");
    }
    Ok(())
}

#[test]
fn a_matrix_with_no_rows_may_have_any_width() -> Result<()> {
    let x = gpu().zeros::<u32>(0)?;
    for width in [usize::MAX, usize::MAX - 3] {
        assert_same(x.rows(width).transposed(), &[]);
        assert_same(x.rows(width).stencil(Edge::Mirror, |[[left, _, right]]| left + right), &[]);
    }
    Ok(())
}

#[test]
fn a_window_stops_at_the_edge_and_an_index_past_it_fails() -> Result<()> {
    let kernel =
        Kernel::new("window", |xs: DynPull<Exp<u32>>, origin: [Exp<usize>; 2], column: Exp<usize>| {
            let matrix = xs.matrix([3.into(), 4.into()], 4.into()).transpose();
            let window =
                matrix.window(origin, [2.into(), 9.into()]).map(move |x| x + 100 * matrix.at(1, column));
            window.tiles([1, 1], [0, 0], Edge::Clamp).per_thread(|_, tile| tile)
        })?;
    let gpu = gpu();
    let x = gpu.from_fn(12, |i| i.cast::<u32>()).eval()?;
    assert_same(gpu.run(&kernel, (&x, [2, 1], 2)), &[906, 910, 907, 911]);
    assert_same(gpu.run(&kernel, (&x, [3, 0], 0)), &[103, 107, 111]);
    assert_same(gpu.run(&kernel, (&x, [5, 0], 0)), &[]);
    assert_error(gpu.run(&kernel, (&x, [0, 0], 3))?.to_vec(), ErrorKind::Fault, "index 3 is out of range");
    assert_error(gpu.run(&kernel, (x.slice(1..)?, [0, 0], 0)), ErrorKind::Argument, "index 11 is out of range");
    Ok(())
}

#[test]
fn a_tile_of_the_wrong_size_is_refused() {
    let build = |size, halo| {
        Kernel::new("tiles", |xs: DynPull<Exp<u32>>, shape: [Exp<usize>; 2]| {
            xs.matrix(shape, shape[1]).tiles(size, halo, Edge::Clamp).per_block(|_, tile| tile)
        })
    };
    assert_error(build([4, 4], [1, 0]), ErrorKind::Build, "a tile of [6, 4], where [4, 4] is expected");
    assert_error(build([4, 0], [0, 0]), ErrorKind::Build, "a tile's width must be at least 1");
    assert_error(build([4, 4], [0, usize::MAX]), ErrorKind::Build, "has over 65536 elements");
}
