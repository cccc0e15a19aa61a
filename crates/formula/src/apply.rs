//! A formula's value: on the host, in a kernel, and over arrays.

use std::panic::Location;

use obsidian_array::{Delayed, IntoDelayed};
use obsidian_ir::Result;
use obsidian_lang::{Exp, Float, fusion};

use crate::functions::Real;
use crate::{Formula, check_is_variable, refusal};

impl Formula {
    /// The most arrays that one call takes. For more, `zip` them and use [`apply`](Formula::apply).
    pub const MAX_ARRAYS: usize = 8;

    /// The value on the host. A variable with no value is an error, and so is a tuple.
    pub fn eval<'n>(&self, values: impl IntoIterator<Item = (&'n str, f64)>) -> Result<f64> {
        self.eval_tuple(values).map(|[only]| only)
    }

    /// Like [`eval`](Formula::eval), for a tuple of `N` fields.
    pub fn eval_tuple<'n, const N: usize>(
        &self,
        values: impl IntoIterator<Item = (&'n str, f64)>,
    ) -> Result<[f64; N]> {
        self.evaluate(values)
    }

    /// The value in a kernel, or in a closure of the array layer. An error refuses that kernel.
    #[track_caller]
    pub fn apply<'n, T: Float>(&self, values: impl IntoIterator<Item = (&'n str, Exp<T>)>) -> Exp<T> {
        let [only] = self.apply_tuple(values);
        only
    }

    /// Like [`apply`](Formula::apply), for a tuple of `N` fields.
    #[track_caller]
    pub fn apply_tuple<'n, T: Float, const N: usize>(
        &self,
        values: impl IntoIterator<Item = (&'n str, Exp<T>)>,
    ) -> [Exp<T>; N] {
        let line = Location::caller();
        self.evaluate(values).unwrap_or_else(|error| fusion::refuse(error.at(line)))
    }

    /// The value at each index of arrays of one length, as a delayed expression.
    #[track_caller]
    pub fn map<'n, 'a, T: Float>(
        &self,
        arrays: impl IntoIterator<Item = (&'n str, impl IntoDelayed<'a, Element = T>)>,
    ) -> Result<Delayed<'a, T>> {
        Ok(self.map_tuple(arrays)?.map(|[only]| only))
    }

    /// Like [`map`](Formula::map), for a tuple of `N` fields.
    #[track_caller]
    pub fn map_tuple<'n, 'a, T: Float, const N: usize>(
        &self,
        arrays: impl IntoIterator<Item = (&'n str, impl IntoDelayed<'a, Element = T>)>,
    ) -> Result<Delayed<'a, [T; N]>> {
        let line = Location::caller();
        let (names, arrays): (Vec<_>, Vec<_>) = arrays.into_iter().unzip();
        let (count, mut arrays) = (arrays.len(), arrays.into_iter());
        let Some(first) = arrays.next().filter(|_| count <= Self::MAX_ARRAYS) else {
            let message = format!("a formula maps over 1 to {} arrays, not {count}", Self::MAX_ARRAYS);
            return Err(refusal(message).at(line));
        };
        self.eval_tuple::<N>(names.iter().map(|&name| (name, 0.0))).map_err(|error| error.at(line))?;
        // The spare places cost nothing in the kernel, and give every number of arrays one type.
        let mut zipped = first.map(|x| [x; Self::MAX_ARRAYS]);
        for (place, array) in (1..).zip(arrays) {
            zipped = zipped.zip_with(array, |mut all, x| {
                all[place] = x;
                all
            });
        }
        Ok(zipped.map(|all| self.apply_tuple(names.into_iter().zip(all))))
    }

    fn evaluate<'n, R: Real, const N: usize>(
        &self,
        values: impl IntoIterator<Item = (&'n str, R)>,
    ) -> Result<[R; N]> {
        if self.fields.len() != N {
            let error = refusal(format!("the formula has {} fields, not {N}", self.fields.len()));
            return Err(error.help(
                "`fields` splits a tuple, and the `_tuple` methods take one whole; if `f` is no function, `f(x, y)` is a tuple",
            ));
        }
        let values: Vec<_> = values.into_iter().collect();
        let names: Vec<_> = values.iter().map(|&(name, _)| name).collect();
        for (number, name) in names.iter().enumerate() {
            check_is_variable(name)?;
            if names[..number].contains(name) {
                return Err(refusal(format!("`{name}` is given twice")));
            }
        }
        let terms = self.graph.evaluate(|name| {
            values.iter().find(|value| value.0 == name).map(|value| value.1).ok_or_else(|| {
                refusal(format!("the formula's variable `{name}` has no value; those with one are {names:?}"))
                    .help("case matters, `xy` is one name where `x y` is a product, and a name that is no function multiplies")
            })
        })?;
        Ok(std::array::from_fn(|field| terms[self.fields[field]]))
    }
}
