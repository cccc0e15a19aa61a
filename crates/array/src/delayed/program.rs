//! A user's block program, as an algorithm hands it to its kernel.

use std::panic::Location;
use std::rc::Rc;

use obsidian_ir::{ExpId, Result};
use obsidian_lang::fusion::{Routine, Trace};
use obsidian_lang::{Block, DynPull, DynPush, IntoPush, Value};

use super::cache::Request;
use super::{Closures, Extras};
use crate::{Arguments, Launch};

type Function<A, R> = Rc<dyn Fn(DynPull<A>) -> DynPush<Block, R>>;
type Bind<A, R> = fn(Rc<Routine>, &mut dyn Iterator<Item = ExpId>) -> Function<A, R>;

/// A traced block program on one part of an array, with its extras. A [`Call`](crate::Call) takes it
/// twice: as its last closure, and as its first argument.
pub struct BlockProgram<'a, A, R> {
    routine: Rc<Routine>,
    bind: Bind<A, R>,
    extras: Launch<'a>,
}

impl<'a, A: Value, R: Value> BlockProgram<'a, A, R> {
    /// Runs `f` once, now, on a stand-in for a part of `len` elements, or with none of any length. A
    /// result whose length is not static must be as long as the part.
    #[track_caller]
    pub fn new<E: Extras<'a>, P: IntoPush<Block, Value = R>>(
        len: Option<usize>,
        extras: E,
        f: impl FnOnce(&mut Block, DynPull<A>, E::Traced) -> P,
    ) -> Result<Self> {
        let mut launch = Launch::default();
        extras.pass(&mut launch);
        launch.error.take().map_or(Ok(()), Err)?;
        let routine =
            Routine::record(Location::caller(), len, |b, part, params| f(b, part, E::traced(params)))?;
        let bind: Bind<A, R> = |routine, constants| Rc::new(routine.bind::<A, E::Params, R>(constants));
        Ok(Self { routine: Rc::new(routine), bind, extras: launch })
    }

    /// The length of the result, unless it is that of the part.
    pub fn result_len(&self) -> Option<usize> {
        self.routine.result_len()
    }
}

impl<A: Value, R: Value> Closures for &BlockProgram<'_, A, R> {
    type Functions = Function<A, R>;

    fn traces(&self, _: &mut impl FnMut(&Trace)) {}

    fn describe(&self, request: &mut Request) {
        request.add((self.bind as usize, &self.routine), self.routine.constants());
    }

    fn bind(&self, constants: &mut dyn Iterator<Item = ExpId>) -> Self::Functions {
        (self.bind)(self.routine.clone(), constants)
    }
}

impl<'a, 'long: 'a, A, R> Arguments<'a, ()> for &BlockProgram<'long, A, R> {
    fn pass(self, launch: &mut Launch<'a>) {
        launch.arrays.extend_from_slice(&self.extras.arrays);
        launch.scalars.extend_from_slice(&self.extras.scalars);
    }
}
