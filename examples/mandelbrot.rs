//! Draws the Mandelbrot set into `mandelbrot.png`. Each thread loops for as long as its point needs.

use std::error::Error;
use std::fs::File;

use obsidian_gpu::prelude::*;

const MAX_STEPS: u32 = 512;

/// The shade of the point `p + qi`, from the step at which its orbit escapes.
fn shade(t: &mut Thread, p: Exp<f32>, q: Exp<f32>) -> Exp<u8> {
    let (_, _, steps) = t.iterate_while(
        (0f32, 0f32, 1u32),
        |(u, v, steps)| (u * u + v * v).lt(4.0) & steps.lt(MAX_STEPS),
        |_, (u, v, steps)| (u * u - v * v + p, 2.0 * u * v + q, steps + 1),
    );
    (steps % 16 * 16).cast()
}

/// A square picture, with a block for each row and a thread for each column.
pub fn picture(size: usize) -> Push<Grid, Exp<u8>> {
    let steps = Pull::range(size).map(Exp::cast::<f32>);
    let reals = steps.map(move |column| -2.0 + column * (3.2 / size as f32));
    let imaginaries = steps.map(move |row| 1.2 - row * (2.4 / size as f32));
    imaginaries.per_block(|_, q| reals.per_thread(|t, p| shade(t, p, q)))
}

/// The same picture in plain Rust. The GPU fuses no float operations, so every pixel is equal.
pub fn on_host(size: usize) -> Vec<u8> {
    let pixel = |i: usize| {
        let p = -2.0 + (i % size) as f32 * (3.2 / size as f32);
        let q = 1.2 - (i / size) as f32 * (2.4 / size as f32);
        let (mut u, mut v, mut steps) = (0f32, 0f32, 1);
        while u * u + v * v < 4.0 && steps < MAX_STEPS {
            (u, v, steps) = (u * u - v * v + p, 2.0 * u * v + q, steps + 1);
        }
        (steps % 16 * 16) as u8
    };
    (0..size * size).map(pixel).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (size, path) = (512, "mandelbrot.png");
    let gpu = Device::auto()?;
    let pixels = gpu.run(&Kernel::new("mandelbrot", || picture(size))?, ())?.to_vec()?;
    assert!(pixels == on_host(size));

    // The encoder's default is 8-bit grey.
    let mut png = png::Encoder::new(File::create(path)?, size as u32, size as u32).write_header()?;
    png.write_image_data(&pixels)?;
    png.finish()?;
    println!("drew {path} on {gpu}; every pixel agrees with the host");
    Ok(())
}
