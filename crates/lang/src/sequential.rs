//! Variables, branches and loops, which print as C's do.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::Location;

use obsidian_ir::Error;
use obsidian_ir::tree::Stmt;

use crate::builder::{self, Stored};
use crate::element::{from_fields, ids, types};
use crate::level::{expect, in_order, unrolled, unrolled_count};
use crate::{Exp, IntoPush, IntoValue, Item, Length, Level, Pull, Push, Value};

/// A variable of level `L`. Any level within can read it, and only `L` can set it, so a team's
/// variable is the same in all its threads.
pub struct Var<L, T> {
    fields: Stored,
    marker: PhantomData<*const (L, T)>,
}

impl<L, T> Clone for Var<L, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L, T> Copy for Var<L, T> {}

impl<L: Level, T: Value> Var<L, T> {
    /// The value as it is now. A later `set` does not change what this returned.
    pub fn get(self, _: &mut impl Level) -> T {
        let Some(fields) = self.fields.get::<Vec<obsidian_ir::Var>>() else { return T::placeholder() };
        from_fields(|field, ty| {
            let into = builder::exps(|exps| exps.var(ty));
            builder::emit(Stmt::Get { into, from: fields[field] });
            into.exp()
        })
    }

    /// Changes every field at once.
    #[track_caller]
    pub fn set(self, _: &mut L, value: impl IntoValue<Value = T>) {
        expect::<L>();
        let Some(fields) = self.fields.get::<Vec<obsidian_ir::Var>>() else { return };
        for (&field, value) in fields.iter().zip(ids(value.into_value())) {
            builder::emit(Stmt::Assign(field, value));
        }
    }
}

/// Control flow, at any level. Above the thread, the whole team takes the same path.
///
/// A closure is recorded once, however often the device runs it. So it is `Fn`, and cannot assign to
/// a Rust variable around it: return the value, or keep it in a [`var`](Sequential::var).
pub trait Sequential: Level {
    /// A new variable.
    #[track_caller]
    fn var<V: IntoValue>(&mut self, initial: V) -> Var<Self, V::Value> {
        expect::<Self>();
        let fields: Vec<_> =
            builder::exps(|exps| types::<V::Value>().into_iter().map(|ty| exps.var(ty)).collect());
        for (&field, value) in fields.iter().zip(ids(initial.into_value())) {
            builder::emit(Stmt::Declare(field, value));
        }
        Var { fields: Stored::new(fields), marker: PhantomData }
    }

    /// Runs `then` if `condition` holds.
    #[track_caller]
    fn when(&mut self, condition: impl IntoValue<Value = Exp<bool>>, then: impl Fn(&mut Self)) {
        self.when_else(condition, then, |_| {});
    }

    /// Runs `then` if `condition` holds, and `otherwise` if not.
    #[track_caller]
    fn when_else(
        &mut self,
        condition: impl IntoValue<Value = Exp<bool>>,
        then: impl Fn(&mut Self),
        otherwise: impl Fn(&mut Self),
    ) {
        branch(self, condition.into_value(), then, otherwise);
    }

    /// Like [`when_else`](Sequential::when_else), and returns what the branch that is taken gives.
    #[track_caller]
    fn choose<V: Value>(
        &mut self,
        condition: impl IntoValue<Value = Exp<bool>>,
        then: impl Fn(&mut Self) -> V,
        otherwise: impl Fn(&mut Self) -> V,
    ) -> V {
        let (condition, chosen) = (condition.into_value(), self.var(V::zeroed()));
        let keep = |level: &mut Self, f: &dyn Fn(&mut Self) -> V| {
            let value = f(level);
            chosen.set(level, value);
        };
        branch(self, condition, |level| keep(level, &then), |level| keep(level, &otherwise));
        chosen.get(self)
    }

    /// Runs `f` for each index below `count`, in order. The count is read once.
    #[track_caller]
    fn for_range(&mut self, count: impl Length, f: impl Fn(&mut Self, Exp<usize>)) {
        expect::<Self>();
        in_order(count.extent(), true, f);
    }

    /// Runs `body` for as long as `condition` gives true. It tests first.
    #[track_caller]
    fn while_loop(&mut self, condition: impl Fn(&mut Self) -> Exp<bool>, body: impl Fn(&mut Self)) {
        expect::<Self>();
        let trip = || {
            let goes_on = condition(self);
            self.when(!goes_on, |level| level.break_loop());
            body(self);
        };
        let (body, ()) = builder::within(|context| context.can_break = true, || builder::capture(trip));
        builder::emit(Stmt::Loop { body });
    }

    /// Leaves the `for_range` or `while_loop` directly around this call.
    #[track_caller]
    fn break_loop(&mut self) {
        expect::<Self>();
        if !builder::with(|builder| builder.context.can_break) {
            let error =
                Error::build(Location::caller(), "`break_loop` is not directly inside a loop of its own level");
            builder::refuse(error.help("only `for_range` and `while_loop` can be left early"));
        }
        builder::emit(Stmt::Break);
    }

    /// Repeats `state = f(i, state)` for each `i` below `count`, and returns the last state.
    #[track_caller]
    fn iterate<V: IntoValue>(
        &mut self,
        count: impl Length,
        initial: V,
        f: impl Fn(&mut Self, Exp<usize>, V::Value) -> V::Value,
    ) -> V::Value {
        let state = self.var(initial);
        self.for_range(count, |level, i| {
            let before = state.get(level);
            let after = f(level, i, before);
            state.set(level, after);
        });
        state.get(self)
    }

    /// Repeats `state = f(state)` while `goes_on(state)` holds, and returns the last state.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     // The number of decimal digits.
    ///     xs.per_thread(|t, x| t.iterate_while((x, 0), |(x, _)| x.ne(0), |_, (x, n)| (x / 10, n + 1)).1)
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[0, 7, 1234])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [0, 1, 4]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    fn iterate_while<V: IntoValue>(
        &mut self,
        initial: V,
        goes_on: impl Fn(V::Value) -> Exp<bool>,
        f: impl Fn(&mut Self, V::Value) -> V::Value,
    ) -> V::Value {
        let state = self.var(initial);
        self.while_loop(
            |level| goes_on(state.get(level)),
            |level| {
                let before = state.get(level);
                let after = f(level, before);
                state.set(level, after);
            },
        );
        state.get(self)
    }

    /// Folds the elements from the left. A team folds an array's `chunks` this way.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     Push::one_block(|b| b.fold(xs.chunks(2), 1, |b, product, tile| product * b.sum(tile)))
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4, 5])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [3 * 7 * 5]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    fn fold<T: Item, V: IntoValue>(
        &mut self,
        items: Pull<T, impl Length>,
        initial: V,
        f: impl Fn(&mut Self, V::Value, T) -> V::Value,
    ) -> V::Value {
        match unrolled_count::<Self>(items.extent()) {
            Some(count) => (0..count)
                .fold(initial.into_value(), |state, i| unrolled(count, || f(self, state, items.get(i.into())))),
            None => self.iterate(items.len(), initial, |level, i, state| {
                builder::within(|context| context.can_break = false, || f(level, state, items.get(i)))
            }),
        }
    }

    /// Like [`fold`](Sequential::fold), but `f` also gives a value or an array of static length for
    /// each item. These are joined. So a team can scan a long array chunk by chunk, with a carry.
    ///
    /// Like any push array's program, the loop runs where the result is computed or returned.
    ///
    /// ```
    /// # use obsidian_gpu::prelude::*;
    /// let kernel = Kernel::new("example", |xs: DynPull<Exp<u32>>| {
    ///     Push::one_block(|b| {
    ///         b.map_accum(xs.chunks_exact(2), 0, |b, carry, tile| {
    ///             let sums = b.scan(tile, |x, y| x + y).map(move |sum| carry + sum);
    ///             (sums.last(), sums)
    ///         })
    ///     })
    /// })?;
    /// # let gpu = Device::auto()?;
    /// let xs = gpu.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(gpu.run(&kernel, &xs)?.to_vec()?, [1, 3, 6, 10]);
    /// # Ok::<(), obsidian_gpu::Error>(())
    /// ```
    #[track_caller]
    fn map_accum<T: Item, N: Length, V: IntoValue, R: IntoPush<Self, Length = usize>>(
        &mut self,
        items: Pull<T, N>,
        initial: V,
        f: impl Fn(&mut Self, V::Value, T) -> (V::Value, R),
    ) -> Push<Self, R::Value, N> {
        let initial = initial.into_value();
        if unrolled_count::<Self>(items.extent()).is_some() {
            let parts = RefCell::new(Vec::new());
            self.fold(items, initial, |level, before, item| {
                let (after, part) = f(level, before, item);
                parts.borrow_mut().push(part.into_push());
                after
            });
            if let Some(joined) = parts.take().into_iter().reduce(Push::chain) {
                return Push::trusted(joined.len().extent(), |level, out| joined.run(level, out));
            }
        }
        let state = self.var(initial);
        let step = |level: &mut Self, item| {
            let before = state.get(level);
            let (after, part) = f(level, before, item);
            state.set(level, after);
            part
        };
        items.per_part(step, move |level: &mut Self, parts, body| {
            state.set(level, initial);
            in_order(parts, false, body);
        })
    }

    /// The running folds from `initial`, which is not among them, one after another.
    #[track_caller]
    fn scan_from<T: Item, N: Length, V: IntoValue>(
        &mut self,
        items: Pull<T, N>,
        initial: V,
        f: impl Fn(V::Value, T) -> V::Value,
    ) -> Push<Self, V::Value, N> {
        self.map_accum(items, initial, |_, before, item| {
            let after = f(before, item);
            (after, after)
        })
    }
}

impl<L: Level> Sequential for L {}

/// [`Sequential::when_else`], for closures that consume what they hold.
#[track_caller]
pub(crate) fn branch<L: Level>(
    level: &mut L,
    condition: Exp<bool>,
    then: impl FnOnce(&mut L),
    otherwise: impl FnOnce(&mut L),
) {
    expect::<L>();
    match condition.as_const() {
        Some(true) => then(level),
        Some(false) => otherwise(level),
        None => {
            let (then, otherwise) =
                (builder::capture(|| then(level)).0, builder::capture(|| otherwise(level)).0);
            builder::emit(Stmt::If { condition: condition.id(), then, otherwise });
        }
    }
}
