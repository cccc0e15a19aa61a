//! Library code that a [`Routine`](crate::fusion::Routine) names instead of recording.
//!
//! A routine is recorded on each call, and the stages of one collective take longer to record than a
//! small kernel takes to run. So the routine keeps the collective's arguments, as expressions of
//! stand-ins, and the collective runs only if the routine is copied into a new kernel.

use std::panic::Location;
use std::rc::Rc;
use std::vec;

use obsidian_ir::ExpId;
use obsidian_ir::tree::{self, ArrayId, Stmt, Storage};
use rustc_hash::FxHashMap;

use crate::element::{Fields, from_fields, ids};
use crate::exp::any_value;
use crate::length::Extent;
use crate::level::sealed::Sealed;
use crate::{Block, Exp, Length, Pull, Team, Value, builder};

/// Gives the fields of the element at an index.
pub(crate) type Reader = Box<dyn Fn(ExpId) -> Fields>;

/// One call that is yet to be made.
pub(crate) struct Outline {
    /// Stands for the result. The call's place among the statements is a `Sync` of it.
    pub(crate) array: ArrayId,
    /// The expressions that there were before the result.
    pub(crate) earlier_exps: usize,
    pub(crate) saved: Saver,
    /// The address of the library's function, which stands for it in a kernel's key.
    pub(crate) function: usize,
    expand: Box<dyn Fn(&mut Loader) -> Reader>,
}

impl Outline {
    /// Makes the call in the kernel that is being built, where the saved expressions are `values`. The
    /// arrays that it computes are put down to `line`.
    pub(crate) fn expand(&self, values: Vec<ExpId>, line: obsidian_ir::SourceLine) -> (Vec<Stmt>, Reader) {
        let mut loader = Loader { values: values.into_iter(), numbers: self.saved.numbers.clone().into_iter() };
        let first = builder::with(|builder| builder.program.arrays.len());
        let expanded = builder::capture(|| (self.expand)(&mut loader));
        builder::with(|builder| builder.program.arrays[first..].iter_mut().for_each(|array| array.line = line));
        expanded
    }
}

/// In a routine's own block, notes a call and gives a stand-in for its `len` results. `expand` must load
/// what `save` saves, in that order. Anywhere else this gives `None`, and the caller does the work.
#[track_caller]
pub fn outline<L: Team, R: Value>(
    _: &mut L,
    len: usize,
    save: impl FnOnce(&mut Saver),
    expand: fn(&mut Block, &mut Loader) -> Pull<R>,
) -> Option<Pull<R>> {
    let context = builder::with(|builder| builder.context);
    if !context.can_outline || [L::LEVEL, context.level] != [tree::Level::Block; 2] {
        return None;
    }
    let (mut saved, line) = (Saver::default(), Location::caller());
    save(&mut saved);
    let function = expand as usize;
    let expand = Box::new(move |loader: &mut Loader| -> Reader {
        let results = expand(&mut Block::new(), loader);
        Box::new(move |index| ids(results.get(Exp::from_id(index))))
    });
    let array = builder::with(|builder| {
        let array = builder.array(Storage::Team { level: L::LEVEL, len, mutable: false }, Vec::new(), line);
        let earlier_exps = builder.program.exps.count();
        builder.outlines.push(Outline { array, earlier_exps, saved, function, expand });
        array
    });
    builder::emit(Stmt::Sync(array));
    Some(Pull::stored(array, len))
}

/// Takes the arguments of an [`outline`].
#[derive(Default)]
pub struct Saver {
    pub(crate) values: Vec<ExpId>,
    pub(crate) numbers: Vec<usize>,
}

impl Saver {
    /// A number that the call's stages depend on.
    pub fn number(&mut self, number: usize) {
        self.numbers.push(number);
    }

    /// A value.
    pub fn value(&mut self, value: impl Value) {
        self.values.extend(ids(value));
    }

    /// A length of any kind.
    pub fn length(&mut self, len: impl Length) {
        let Extent { len, capacity } = len.extent();
        self.number(capacity);
        self.option(len.as_const(), Self::number);
        self.values.extend(len.as_const().is_none().then(|| len.id()));
    }

    /// A function on values.
    pub fn function<A: Value, R: Value>(&mut self, f: impl FnOnce(A) -> R) {
        let argument = any_value();
        self.value(argument);
        self.value(f(argument));
    }

    /// An array.
    pub fn pull(&mut self, xs: Pull<impl Value, impl Length>) {
        let len = xs.len().get().id();
        let index = Exp::from_id(builder::exps(|exps| exps.counter(len)).exp());
        self.length(xs.len());
        self.value(index);
        self.value(xs.get(index));
    }

    /// Something that may be missing, by `save`.
    pub fn option<T>(&mut self, option: Option<T>, save: impl FnOnce(&mut Self, T)) {
        self.number(option.is_some().into());
        if let Some(present) = option {
            save(self, present);
        }
    }
}

/// Gives back what the methods of the same names in [`Saver`] took.
pub struct Loader {
    values: vec::IntoIter<ExpId>,
    numbers: vec::IntoIter<usize>,
}

impl Loader {
    /// A number.
    pub fn number(&mut self) -> usize {
        self.numbers.next().expect("an outline loads what it saved")
    }

    /// A value.
    pub fn value<V: Value>(&mut self) -> V {
        from_fields(|_, _| self.values.next().expect("an outline loads what it saved"))
    }

    /// A length.
    pub fn length<N: Length>(&mut self) -> N {
        let (capacity, known) = (self.number(), self.option(Self::number));
        N::from_extent(Extent { len: known.map_or_else(|| self.value(), Exp::from), capacity })
    }

    /// A function.
    pub fn function<A: Value, R: Value>(&mut self) -> Rc<dyn Fn(A) -> R> {
        let (stand_ins, results) = (ids(self.value::<A>()), ids(self.value::<R>()));
        Rc::new(move |argument| {
            let mut replaced: FxHashMap<_, _> = stand_ins.iter().copied().zip(ids(argument)).collect();
            from_fields(|field, _| {
                builder::exps(|exps| {
                    exps.rewrite(results[field], &mut replaced, |exps, _, node| exps.add(node))
                })
            })
        })
    }

    /// An array.
    pub fn pull<T: Value, N: Length>(&mut self) -> Pull<T, N> {
        let (len, element) = (self.length(), self.function());
        Pull::from_fn(len, move |index| element(index))
    }

    /// Something that may be missing, by `load`.
    pub fn option<T>(&mut self, load: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.number() == 1).then(|| load(self))
    }
}
