//! The floats that a whole array holds.
//!
//! All are multiples of 2^-23 in -1..1. So a histogram's bin needs no rounding, and sums stay so small that a check
//! sees a few missing elements.

use rand::Rng;
use rand_distr::StandardNormal;

use crate::draw::Draw;

/// How many multiples there are from 0 to 1.
const STEPS: i32 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Uniform,
    /// Evenly spaced, and ascending.
    Sorted,
    Constant,
    /// Eight values, in random order.
    Few,
    /// With a deviation of 1/8.
    Normal,
}

impl Keys {
    /// With the names that their jobs end in.
    pub const SKEWED: [(&str, Self); 4] =
        [("sorted", Self::Sorted), ("constant", Self::Constant), ("few", Self::Few), ("normal", Self::Normal)];

    pub fn fill(self, draw: Draw, keys: &mut [f32]) {
        let (mut rng, spacing) = (draw.first_rng(), f64::from(2 * STEPS) / keys.len() as f64);
        let few = [(); 8].map(|()| rng.random_range(-STEPS..STEPS));
        draw.fill(keys, |rng, i| {
            let step = match self {
                Self::Uniform => rng.random::<i32>() >> 8,
                Self::Sorted => (i as f64 * spacing) as i32 - STEPS,
                Self::Constant => few[0],
                Self::Few => few[rng.random::<u32>() as usize % few.len()],
                Self::Normal => (rng.sample::<f64, _>(StandardNormal) * f64::from(STEPS / 8)) as i32,
            };
            step.clamp(-STEPS, STEPS - 1) as f32 / STEPS as f32
        });
    }

    /// The same shapes over every `u64`, of which `convert` keeps the leading bits.
    pub fn fill_integers<T: Send>(self, draw: Draw, keys: &mut [T], convert: impl Fn(u64) -> T + Sync) {
        let (few, spacing) = (draw.first_rng().random::<[u64; 8]>(), u64::MAX / keys.len() as u64);
        draw.fill(keys, |rng, i| {
            convert(match self {
                Self::Uniform => rng.random(),
                Self::Sorted => i as u64 * spacing,
                Self::Constant => few[0],
                Self::Few => few[rng.random::<u32>() as usize % few.len()],
                Self::Normal => ((rng.sample::<f64, _>(StandardNormal) + 8.0) * 2f64.powi(60)) as u64,
            })
        });
    }

    #[cfg(test)]
    pub fn to_vec(self, seed: u64, len: usize) -> Vec<f32> {
        let mut keys = vec![f32::NAN; len];
        self.fill(Draw { seed, jitter: false }, &mut keys);
        keys
    }
}

#[test]
fn each_kind_of_keys_has_its_shape() {
    use itertools::Itertools;

    const LEN: usize = 150_001;
    let distinct = |keys: Keys| keys.to_vec(0, LEN).iter().map(|key| key.to_bits()).unique().count();
    assert_eq!([Keys::Constant, Keys::Few, Keys::Sorted].map(distinct), [1, 8, LEN]);
    assert!(distinct(Keys::Uniform) > LEN * 99 / 100);
    assert!(Keys::Sorted.to_vec(0, LEN).is_sorted());
    assert!(Keys::Uniform.to_vec(0, LEN) != Keys::Uniform.to_vec(1, LEN));
    for (keys, percent_near_zero) in [(Keys::Uniform, 12), (Keys::Sorted, 12), (Keys::Normal, 68)] {
        let drawn = keys.to_vec(0, LEN);
        assert!(drawn.iter().all(|key| (-1.0..1.0).contains(key)));
        assert_eq!(
            drawn.iter().filter(|key| key.abs() < 0.125).count() * 100 / LEN,
            percent_near_zero,
            "{keys:?}"
        );
    }
}
