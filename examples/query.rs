//! A query on a table of columns:
//!
//! ```sql
//! SELECT product, SUM(units) AS sold, SUM(units * price) AS revenue FROM sales
//! WHERE day >= 90 AND day < 270 GROUP BY product HAVING sold > 0 ORDER BY sold DESC, revenue DESC
//! ```

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use obsidian_gpu::prelude::*;

pub const SEASON: Range<u32> = 90..270;

pub struct Sales {
    pub day: Array<u32>,
    /// A number below `products`.
    pub product: Array<u32>,
    pub units: Array<u32>,
    /// In cents.
    pub price: Array<u32>,
    pub products: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Total {
    pub product: u32,
    pub sold: u64,
    pub revenue: u64,
}

impl Sales {
    /// Each column is uniform. Half of the days are in the season.
    pub fn random(gpu: &Device, rows: usize, products: usize, seed: u64) -> Result<Self> {
        let mut rng = Philox::new(gpu, seed)?;
        let mut column = |range: Range<u32>| (rng.draw()?.bits(rows) % range.len() as u32 + range.start).eval();
        let (day, product) = (column(0..360)?, column(0..products as u32)?);
        Ok(Self { day, product, units: column(1..10)?, price: column(99..100_000)?, products })
    }

    /// It reads each column once, and does not wait. Totals that tie are in the order of their products.
    pub fn best_sellers(&self) -> Result<Array<Total>> {
        let rows = self.day.zip(&self.product).zip_with(
            self.units.zip(&self.price),
            |(day, product), (units, price)| {
                let (is_kept, units) = (day.ge(SEASON.start) & day.lt(SEASON.end), units.cast::<u64>());
                (is_kept.select(product, u32::MAX), [units, units * price.cast::<u64>()])
            },
        );
        let sums = rows.group_sums(self.products)?;
        let totals = sums.enumerate().map(|(product, [sold, revenue])| TotalExp {
            product: product.cast(),
            sold,
            revenue,
        });
        totals.filter(|total| total.sold.gt(0))?.sorted_by_key(|total| (!total.sold, !total.revenue))
    }

    pub fn to_host(&self) -> Result<[Vec<u32>; 4]> {
        Ok([self.day.to_vec()?, self.product.to_vec()?, self.units.to_vec()?, self.price.to_vec()?])
    }
}

/// The same in plain Rust.
pub fn best_sellers([day, product, units, price]: &[Vec<u32>; 4]) -> Vec<Total> {
    let mut totals = HashMap::new();
    for row in (0..day.len()).filter(|&row| SEASON.contains(&day[row])) {
        let total = totals.entry(product[row]).or_insert(Total { product: product[row], sold: 0, revenue: 0 });
        total.sold += u64::from(units[row]);
        total.revenue += u64::from(units[row]) * u64::from(price[row]);
    }
    let mut totals: Vec<Total> = totals.into_values().filter(|total| total.sold > 0).collect();
    totals.sort_by_key(|total| (Reverse((total.sold, total.revenue)), total.product));
    totals
}

fn main() -> Result<()> {
    let sales = Sales::random(&Device::auto()?, 1500, 250, 1)?;
    let totals = sales.best_sellers()?.to_vec()?;
    assert_eq!(totals, best_sellers(&sales.to_host()?));
    println!("{} of {} products were sold, led by {:?}", totals.len(), sales.products, &totals[..2]);
    Ok(())
}
