//! What `--seed` and `--jitter` decide.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

#[derive(Clone, Copy)]
pub struct Draw {
    pub seed: u64,
    pub jitter: bool,
}

impl Draw {
    /// One of the seed's independent generators.
    fn rng(self, stream: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(stream);
        rng
    }

    /// For what is drawn once.
    pub fn first_rng(self) -> ChaCha8Rng {
        self.rng(0)
    }

    /// A number of tiles or elements. Jitter leaves out up to 2% and makes it odd, so that no kernel's blocks divide
    /// it.
    pub fn count(self, round: usize) -> usize {
        match self.jitter {
            true => ((round as f64 * self.first_rng().random_range(0.98..0.999)) as usize - 1) | 1,
            false => round,
        }
    }

    /// Sets each element from a generator and its index, on all cores.
    pub fn fill<T: Send>(self, elements: &mut [T], draw: impl Fn(&mut ChaCha8Rng, usize) -> T + Sync) {
        const CHUNK: usize = 1 << 16;
        elements.par_chunks_mut(CHUNK).enumerate().for_each(|(number, chunk)| {
            let mut rng = self.rng(number as u64 + 1);
            chunk.iter_mut().zip(number * CHUNK..).for_each(|(element, i)| *element = draw(&mut rng, i));
        });
    }
}

#[test]
fn jitter_gives_an_odd_count_a_little_under_the_round_one() {
    for (seed, round) in itertools::iproduct!(0..50, [4096, 67108, 1 << 28]) {
        let count = Draw { seed, jitter: true }.count(round);
        assert!(count % 2 == 1 && count < round && count as f64 > 0.979 * round as f64, "{count} for {round}");
    }
}
