//! Runs an algorithm's kernel on a delayed expression.

use std::any::TypeId;
use std::hash::Hash;
use std::sync::Arc;

use obsidian_compile::Options;
use obsidian_ir::{FaultKind, Result};
use obsidian_lang::fusion::Front;
use obsidian_lang::{
    DynPull, Element, Exp, GlobalMut, Grid, IntoPush, Outputs, Params, Value, declare_value, trace_at,
};
use obsidian_runtime::Region;

use super::cache::{Entry, Request};
use super::node::Len;
use super::plan::Plan;
use super::{Closures, Delayed};
use crate::{Arguments, Array, Destinations, Kernel, Launch, Returned, ViewMut};

/// The elements that a [`Call`]'s kernel works on.
#[derive(Clone, Copy)]
pub struct Input<V> {
    /// The delayed expression, fused into whatever reads it.
    pub xs: DynPull<V>,
    /// The most that its length can be. It is the same expression as that length, unless
    /// [`Call::keep_len_on_device`] has left the length on the device.
    pub capacity: Exp<usize>,
    pub(super) target: Option<GlobalMut<V>>,
}

impl<V: Value> Input<V> {
    /// The input with other elements, of the same length.
    pub fn map<U>(self, f: impl FnOnce(DynPull<V>) -> DynPull<U>) -> Input<U> {
        Input { xs: f(self.xs), capacity: self.capacity, target: None }
    }

    /// Whether the length can be less than the capacity.
    pub fn has_len_on_device(self) -> bool {
        self.capacity.eq(self.xs.len()).as_const().is_none()
    }
}

/// Where [`Call::run_to`] or [`Call::run_elementwise`] puts its elements: `()` for a new array, or a [`ViewMut`].
pub trait Destination<'a, T> {
    /// What the call returns.
    type Result;

    #[doc(hidden)]
    fn split(self) -> Option<ViewMut<'a, T>>;
    #[doc(hidden)]
    fn result(array: Option<Array<T>>) -> Self::Result;
}

impl<'a, T> Destination<'a, T> for () {
    type Result = Array<T>;

    fn split(self) -> Option<ViewMut<'a, T>> {
        None
    }

    fn result(array: Option<Array<T>>) -> Array<T> {
        array.expect("a call with no view makes an array")
    }
}

impl<'a, T> Destination<'a, T> for ViewMut<'a, T> {
    type Result = ();

    fn split(self) -> Option<Self> {
        Some(self)
    }

    fn result(_: Option<Array<T>>) {}
}

/// The parameter for [`Call::value`], and its argument.
pub struct Given<V>(V);

impl<V> Given<V> {
    /// The value.
    pub fn get(self) -> V {
        self.0
    }
}

impl<V: Value> Params for Given<V> {
    fn declare() -> Self {
        Self(declare_value())
    }
}

impl<T: Element> Arguments<'_, Given<T::Traced>> for Given<T> {
    fn pass(self, launch: &mut Launch<'_>) {
        launch.value(self.0);
    }
}

/// One launch of an algorithm on a delayed expression, from [`Delayed::call`]. This is how `eval` and
/// the library's algorithms are written.
#[must_use = "it does nothing until it is run"]
pub struct Call<'a, T, K, C = (), A = ()> {
    input: Delayed<'a, T>,
    settings: Settings<K>,
    closures: C,
    arguments: A,
}

struct Settings<K> {
    name: &'static str,
    key: K,
    options: Options,
    keeps_len_on_device: bool,
    blames_caller: bool,
    /// How many of the length's low bits the kernel knows to be zeros.
    zeros: u32,
    line: obsidian_ir::SourceLine,
}

impl<'a, T: Element> Delayed<'a, T> {
    /// Starts a launch of a kernel that consumes the expression.
    ///
    /// The device keeps each kernel that it builds, and a warm call does not run the builder. So
    /// `name` and `key` must cover all that the builder depends on, beside what it is given and the
    /// types of that and of its result. `name` also goes into the CUDA C.
    #[track_caller]
    pub fn call<K: Hash>(self, name: &'static str, key: K) -> Call<'a, T, K> {
        let line = std::panic::Location::caller();
        let settings = Settings {
            name,
            key,
            options: Options::new(),
            keeps_len_on_device: false,
            blames_caller: false,
            zeros: 0,
            line,
        };
        Call { input: self, settings, closures: (), arguments: () }
    }
}

impl<'a, T: Element, K: Hash, C: Closures, A> Call<'a, T, K, C, A> {
    /// Compiles with other options than the defaults.
    pub fn options(mut self, options: Options) -> Self {
        self.settings.options = options;
        self
    }

    /// Does not wait for a length that is on the device. The builder must then size its grid and its
    /// outputs by [`Input::capacity`], since `xs.len()` may depend on data.
    pub fn keep_len_on_device(mut self) -> Self {
        self.settings.keeps_len_on_device = true;
        self
    }

    /// Puts a failed `assert`, or the first element of an empty array, down to the line of the call and
    /// not to the builder's. The device then keeps a kernel for each such line.
    pub fn blame_caller(mut self) -> Self {
        self.settings.blames_caller = true;
        self
    }

    /// If `unit`, a power of two, divides the length, compiles a kernel that knows so. Threads can then
    /// move that many elements at once even where a tile is not full.
    pub fn vectors_of(mut self, unit: usize) -> Self {
        let divides = self.input.len.count.is_none() && self.input.len.capacity.is_multiple_of(unit);
        self.settings.zeros = if divides { unit.max(1).trailing_zeros() } else { 0 };
        self
    }

    /// Hands the builder these closures, as functions.
    pub fn closures<D: Closures>(self, closures: D) -> Call<'a, T, K, D, A> {
        Call { input: self.input, settings: self.settings, closures, arguments: self.arguments }
    }

    /// Gives the kernel further arguments, as [`run`](crate::DeviceExt::run) does.
    pub fn arguments<B>(self, arguments: B) -> Call<'a, T, K, C, B> {
        Call { input: self.input, settings: self.settings, closures: self.closures, arguments }
    }

    /// Gives the kernel one element of any type as its further argument.
    pub fn value<V: Element>(self, value: V) -> Call<'a, T, K, C, Given<V>> {
        self.arguments(Given(value))
    }

    /// Launches a kernel whose output has an element for each of the input's. A new array shares a
    /// length that is on the device. `build` may then give more elements, which are not stored.
    pub fn run_elementwise<U: Element, D: Destination<'a, U>, P: Params + 'static, O>(
        self,
        destination: D,
        build: impl FnOnce(&mut Grid, Input<T::Traced>, C::Functions, P) -> O,
    ) -> Result<D::Result>
    where
        O: IntoPush<Grid, Value: Value<Host = U>>,
        A: Arguments<'a, P>,
    {
        let build = |grid: &mut Grid, input: Input<T::Traced>, functions, params| Front {
            elements: build(grid, input, functions, params).into_push().into_dyn(),
            lens: input.has_len_on_device().then(|| [input.xs.len(), input.capacity]),
        };
        if let Some(view) = destination.split() {
            return self.run_into(view, build).map(|()| D::result(None));
        }
        let count = self.input.len.kept()?;
        let mut array = self.keep_len_on_device().run(build)?;
        array.count = count;
        Ok(D::result(Some(array)))
    }

    /// Launches the kernel, and returns its outputs in new arrays. If the device does not have it yet,
    /// `build` describes it, from the input, the closures and the parameters for the arguments.
    pub fn run<P: Params + 'static, O: Returned + 'static>(
        self,
        build: impl FnOnce(&mut Grid, Input<T::Traced>, C::Functions, P) -> O,
    ) -> Result<O::Results>
    where
        A: Arguments<'a, P>,
    {
        let (device, line, mut launch) = (self.input.device, self.settings.line, Launch::default());
        let entry = self.prepare(None, &mut launch, build)?.expect("only an update can be declined");
        entry.kernel.run(device, &launch).map_err(|error| error.of_call(line))
    }

    /// Like [`run`](Call::run), into existing arrays of exactly the outputs' lengths.
    pub fn run_into<P: Params + 'static, O: Returned + 'static>(
        self,
        outputs: impl Destinations<'a, O::Results>,
        build: impl FnOnce(&mut Grid, Input<T::Traced>, C::Functions, P) -> O,
    ) -> Result<()>
    where
        A: Arguments<'a, P>,
    {
        let (device, line, mut launch) = (self.input.device, self.settings.line, Launch::default());
        let entry = self.prepare(None, &mut launch, build)?.expect("only an update can be declined");
        entry.kernel.run_into(device, &mut launch, outputs).map_err(|error| error.of_call(line))
    }

    /// [`run`](Call::run) or [`run_into`](Call::run_into), as the destination of the one output says.
    pub fn run_to<'d: 'a, U: Element, D: Destination<'d, U>, P: Params + 'static, O>(
        self,
        destination: D,
        build: impl FnOnce(&mut Grid, Input<T::Traced>, C::Functions, P) -> O,
    ) -> Result<D::Result>
    where
        O: Returned<Results = Array<U>> + 'static,
        A: Arguments<'a, P>,
    {
        let view: Option<ViewMut<'a, U>> = destination.split();
        match view {
            Some(view) => self.run_into(view, build).map(|()| D::result(None)),
            None => self.run(build).map(|array| D::result(Some(array))),
        }
    }

    /// Passes the arguments, and returns their kernel, unless no kernel can update `target` in place.
    fn prepare<P: Params + 'static, O: Outputs + 'static>(
        self,
        target: Option<Region<'a>>,
        launch: &mut Launch<'a>,
        build: impl FnOnce(&mut Grid, Input<T::Traced>, C::Functions, P) -> O,
    ) -> Result<Option<Arc<Entry>>>
    where
        A: Arguments<'a, P>,
    {
        let Self {
            input,
            settings: Settings { name, key, options, keeps_len_on_device, blames_caller, zeros, line },
            closures,
            arguments,
        } = self;
        let result = input.node?;
        let mut plan = Plan::default();
        plan.start(
            &result,
            if keeps_len_on_device {
                input.len
            } else {
                Len::known(input.len.get().map_err(|error| error.of_call(line))?)
            },
        )?;
        if target.is_some_and(|target| !plan.update(target)) {
            return Ok(None);
        }

        let mut request = Request::default();
        (name, TypeId::of::<(T, C::Functions, P, O)>(), key, options, zeros).hash(&mut request);
        blames_caller.then_some(std::ptr::from_ref(line)).hash(&mut request);
        plan.describe(&mut request, launch)?;
        closures.describe(&mut request);
        arguments.pass(launch);
        launch.error.take().map_or(Ok(()), Err)?;

        let mut build = Some(build);
        let entry = request.resolve(input.device, launch, &mut |declare_constants| {
            let build = build.take().expect("a call builds one kernel");
            let mut program = trace_at(name, line, |grid: &mut Grid| {
                let constants = &mut declare_constants().into_iter();
                let (input, functions) = (plan.build(zeros, constants), closures.bind(constants));
                build(grid, input, functions, P::declare())
            })?;
            for fault in program.faults.iter_mut().filter(|_| blames_caller) {
                if matches!(fault.kind, FaultKind::Empty | FaultKind::Assertion(_) | FaultKind::Showing(_)) {
                    fault.line = line;
                }
            }
            Kernel::from_program(program, options, Some(input.device))
        });
        entry.map(Some)
    }
}

impl<'a, T: Element> Call<'a, T, ()> {
    /// Writes the expression over `target`, and says whether it could.
    pub(super) fn update(self, target: Region<'a>) -> Result<bool> {
        let (device, mut launch) = (self.input.device, Launch::default());
        let entry = self.prepare(Some(target), &mut launch, |grid, input, (), ()| {
            input.target.into_iter().for_each(|target| target.assign(grid, input.xs));
        })?;
        entry.map_or(Ok(false), |entry| entry.kernel.run(device, &launch).map(|()| true))
    }
}
