//! Any result as one list of numbers: array after array, and within an element field after field.

use obsidian_gpu::prelude::*;

pub trait Output {
    /// Appends the result's numbers, and returns the bytes that it takes on the device.
    fn download(&self, numbers: &mut Vec<f64>) -> Result<usize>;
}

impl<T: Fields> Output for Array<T> {
    fn download(&self, numbers: &mut Vec<f64>) -> Result<usize> {
        let elements = self.to_vec()?;
        numbers.reserve(elements.len());
        elements.iter().for_each(|element| element.append_to(numbers));
        Ok(size_of_val(&elements[..]))
    }
}

impl<T: Fields> Output for Scalar<T> {
    fn download(&self, numbers: &mut Vec<f64>) -> Result<usize> {
        self.get()?.append_to(numbers);
        Ok(size_of::<T>())
    }
}

impl<A: Output, B: Output> Output for (A, B) {
    fn download(&self, numbers: &mut Vec<f64>) -> Result<usize> {
        Ok(self.0.download(numbers)? + self.1.download(numbers)?)
    }
}

trait Fields: Element {
    fn append_to(self, numbers: &mut Vec<f64>);
}

macro_rules! fields {
    ($($type:ty: $element:pat => $numbers:expr),* $(,)?) => {$(
        impl Fields for $type {
            fn append_to(self, numbers: &mut Vec<f64>) {
                let $element = self;
                numbers.extend($numbers.map(f64::from));
            }
        }
    )*};
}

fields! {
    bool: x => [x],
    u8: x => [x],
    u32: x => [x],
    usize: x => [x as f64],
    bf16: x => [x],
    f32: x => [x],
    f64: x => [x],
    (u32, f32): (a, b) => [f64::from(a), f64::from(b)],
    [u32; 2]: x => x,
}
