//! Runs a user's block program on each segment.

use obsidian_array::{Array, BlockProgram};
use obsidian_ir::Result;
use obsidian_lang::{Block, DynPull, Element, Exp, Grid, Level, Pull, Push, Sequential, Value, Writer};

use super::Segments;
use crate::parts::{Undeclared, check_end, check_order};

impl<'a, T: Element> Segments<'a, T> {
    #[track_caller]
    #[allow(unsafe_code)]
    pub(in crate::parts) fn run<R: Value>(
        self,
        program: &BlockProgram<'a, T::Traced, R>,
    ) -> Result<Array<R::Host>> {
        let (xs, offsets) = self.parts()?;
        if let Some(size) = program.result_len() {
            // A lone offset has no segment whose block would check it.
            if offsets.len() == 1 {
                let call = xs.clone().call("check_offset", offsets).blame_caller().keep_len_on_device();
                call.arguments(offsets).run(|grid, input, (), parameter| {
                    let offsets = offsets.declare(parameter);
                    grid.for_each(1, |t, _| check_end(t, offsets, input.xs.len()));
                })?;
            }
            let call = xs.call("segments", offsets).blame_caller().keep_len_on_device().closures(program);
            return call.arguments((program, offsets)).run(
                |_, input, program, ((), parameter): ((), Undeclared)| {
                    let offsets = offsets.declare(parameter);
                    Pull::range(offsets.len() - 1).per_block(|b, number| {
                        program(segment(b, input.xs, offsets, number).1).into_static(size)
                    })
                },
            );
        }
        // Segments that overlap would race for their results, so none runs unless all are in order.
        let fall = offsets.first_fall()?;
        let call = xs.call("map_segments", offsets).blame_caller().closures(program);
        type Parameters = ((), DynPull<Exp<usize>>, Undeclared);
        call.arguments((program, &fall, offsets)).run_elementwise(
            (),
            |_, input, program, ((), fall, parameter): Parameters| {
                let (offsets, capacity) = (offsets.declare(parameter), input.capacity);
                let run = move |grid: &mut Grid, out: Writer<R>| {
                    let (count, tiles) = (offsets.len() - 1, capacity.div_ceil(GAP_TILE));
                    grid.distribute(count.max(tiles).max(1), |b, number| {
                        let rises = fall.first().eq(count);
                        let is_sound = rises & offsets.last().le(input.xs.len());
                        b.when(number.eq(0), |b| {
                            b.single(|t| {
                                check_order(t, fall.first(), rises);
                                check_end(t, offsets, input.xs.len());
                            })
                        });
                        b.when(is_sound & number.lt(count), |b| {
                            let (begin, xs) = segment(b, input.xs, offsets, number);
                            program(xs).for_each(b, move |t, i, x| out.write(t, begin + i, x));
                        });
                        let (start, (low, high)) = (number * GAP_TILE, (offsets.first(), offsets.last()));
                        b.when(start.lt(capacity) & (start.lt(low) | (start + GAP_TILE).gt(high)), |b| {
                            b.for_each(GAP_TILE, |t, i| {
                                let is_outside = (start + i).lt(low) | (start + i).ge(high);
                                t.when(is_outside & (start + i).lt(capacity), |t| {
                                    out.write(t, start + i, R::zeroed())
                                });
                            });
                        });
                    });
                };
                // SAFETY: segments in order follow one another, and each result is as long as its segment.
                unsafe { Push::new_unchecked(capacity, run) }
            },
        )
    }
}

/// The elements outside every segment that one block clears at most.
const GAP_TILE: usize = 4096;

/// Where a segment begins, and its elements. If its offsets are wrong, it has only real elements.
fn segment<T: Value>(
    b: &mut Block,
    xs: DynPull<T>,
    offsets: DynPull<Exp<usize>>,
    number: Exp<usize>,
) -> (Exp<usize>, DynPull<T>) {
    let (begin, end) = b.var((offsets.at(number), offsets.at(number + 1))).get(b);
    b.single(|t| {
        check_end(t, offsets, xs.len());
        check_order(t, number, begin.le(end));
    });
    (begin, xs.take(end).skip(begin))
}
