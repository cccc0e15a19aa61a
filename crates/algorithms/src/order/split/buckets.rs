//! The last launch, in which a block sorts each bucket.

use obsidian_array::{Array, Delayed};
use obsidian_ir::Result;
use obsidian_lang::{Block, Bounded, DynPull, Element, Exp, Length, Level, Sequential, Thread, Value};

use super::Planes;
use crate::order::counting;
use crate::order::ordering::Order;
use crate::order::output::Output;
use crate::order::record::{Format, Record};
use crate::order::tiles::element;
use crate::team::workspace::for_places;
use crate::whole::partition_point;

/// The most records that a block sorts at once.
pub(super) const CAPACITY: usize = 4096;

/// Takes a record and its place in the result.
type Finish<'f> = &'f dyn Fn(&mut Thread, Exp<usize>, Record);

/// Sorts the buckets that have these `ends`, which came from the rows of `xs`.
#[track_caller]
pub(super) fn sort<T: Element, O: Output<T::Traced>>(
    xs: Delayed<'_, T>,
    (order, format): (&Order<T::Traced>, Format),
    row_len: usize,
    planes: &mut Array<u32>,
    ends: &Array<u32>,
) -> Result<O::Arrays> {
    let mut out = O::uninit(xs.device(), xs.capacity())?;
    let call =
        xs.call("sort_buckets", (order, format, O::HAS_INDEX)).options(counting::options(format, CAPACITY));
    call.keep_len_on_device()
        .closures(order)
        .arguments((O::arguments(&mut out), planes, ends, row_len as u32))
        .run(
            |grid,
             input,
             comparer,
             (out, planes, ends, row_len): (O::Params, _, DynPull<Exp<u32>>, Exp<u32>)| {
                let (ranks, planes) =
                    (comparer.ranks.expect("an order with a format has ranks"), Planes::new(format, planes));
                grid.distribute(ends.len(), |b, bucket| {
                    let (start, end) = b.var((element(ends, bucket - 1), element(ends, bucket))).get(b);
                    let row = input.xs.skip((start - start % row_len.max(1)).cast::<usize>());
                    sort_bucket(b, planes, (start, end - start), &|t, place, record| {
                        let (index, x) = ranks.open(format, record, row);
                        // SAFETY: buckets lie within the array and apart, and each record gets its own place.
                        #[allow(unsafe_code)]
                        unsafe {
                            O::write(out, t, place, index, x);
                        }
                    });
                });
            },
        )?;
    Ok(out)
}

/// A sample can leave a bucket too long. Its pieces are then sorted in place, and searches in the
/// other pieces find each record's place.
fn sort_bucket(b: &mut Block, planes: Planes, (start, len): (Exp<u32>, Exp<u32>), finish: Finish<'_>) {
    const SIZE: u32 = CAPACITY as u32;
    let (format, pieces) = (planes.format, len.div_ceil(SIZE).cast::<usize>());
    let piece = |number: Exp<usize>| {
        let offset = number.cast::<u32>() * SIZE;
        (start + offset, Bounded::new((len - offset).cast(), CAPACITY))
    };
    b.for_range(pieces, |b, number| {
        let (first, len) = piece(number);
        let sorted = counting::sort(b, format, len, &|t, place, offset, exists| {
            // As a variable, it stays one address to which each load adds a constant.
            let place = t.var(first + place.cast::<u32>()).get(t).cast::<usize>();
            t.choose(exists, |t| planes.load(t, place + offset), |_| Record::zeroed())
        });
        let put_back = |t: &mut Thread, i: Exp<usize>, record: Record| {
            format.fields().for_each(|field| planes.store(t, field, first + i.cast::<u32>(), record[field]));
        };
        b.when_else(
            pieces.eq(1),
            |b| sorted.for_each(b, |t, i, record| finish(t, (first + i.cast::<u32>()).cast(), record)),
            |b| sorted.for_each(b, put_back),
        );
    });
    let place_by_searches = |t: &mut Thread, i: Exp<u32>| {
        let (record, own) = (planes.load(t, (start + i).cast()), (i / SIZE).cast::<usize>());
        let place = t.iterate(pieces, start, |t, number, place| {
            let (first, len) = piece(number);
            let is_before = |t: &mut Thread, middle: Exp<u32>| {
                let other = planes.load(t, (first + middle).cast());
                // Records that cannot be told apart go by their pieces.
                number.lt(own).select(!format.precedes(record, other), format.precedes(other, record))
            };
            let (least, most) = number.eq(own).select((i % SIZE, i % SIZE), (0, len.get().cast::<u32>()));
            place + partition_point(t, least, most, &is_before)
        });
        finish(t, place.cast(), record);
    };
    let width = counting::options(format, CAPACITY).width.unwrap_or(1);
    b.when(pieces.gt(1), |b| for_places(b, width, 0.into(), len, place_by_searches));
}
