//! Work on data that lives on the host: a slice, a mirrored array and a struct of parameters.

use obsidian_gpu::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    position: f32,
    speed: f32,
    bounces: u8,
}

/// One step between walls at 0 and 100.
fn step(p: ParticleExp) -> ParticleExp {
    let position = p.position + p.speed;
    let turned = ParticleExp { speed: -p.speed, bounces: p.bounces + 1, ..p };
    (position.lt(0.0) | position.gt(100.0)).select(turned, ParticleExp { position, ..p })
}

#[derive(Parameters)]
struct Census<'a> {
    beyond: f32,
    particles: &'a [Particle],
    count: &'a mut u32,
}

fn main() -> Result<()> {
    let gpu = Device::auto()?;
    let start = |i: usize| Particle { position: (i % 100) as f32, speed: 10.0, bounces: 0 };
    let mut particles: Vec<_> = (0..5000).map(start).collect();

    // One call. A slice that is too long for the GPU would go in pieces.
    gpu.map_slice(&mut particles, step)?;
    assert_eq!(particles[95], Particle { position: 95.0, speed: -10.0, bounces: 1 });

    // The reusable form keeps its buffers. Small pieces stand in here for a long slice.
    let mut pipeline = Pipeline::new(&gpu).piece_bytes(16 << 10);
    for _ in 0..2 {
        pipeline.map(&mut particles, step)?;
    }
    assert_eq!((particles[4905].position, particles[4995].position), (35.0, 75.0));

    // A mirror crosses the link only when the side that is asked for is behind.
    let mut mirror = Mirrored::new(&gpu, particles)?;
    for _ in 0..5 {
        mirror.view_mut()?.update(|particles| particles.map(step))?;
    }
    let particles = mirror.host()?;

    // What the kernel writes is back on the host afterwards.
    let census = Kernel::new("census", |grid: &mut Grid, c: CensusExp| {
        grid.for_each(c.particles.len(), |t, i| {
            t.when(c.particles.at(i).position.gt(c.beyond), |t| _ = c.count.fetch_add(t, 0, 1));
        });
    })?;
    let mut count = 0;
    gpu.run_with(&census, &mut Census { beyond: 50.0, particles, count: &mut count })?;
    assert_eq!(count as usize, particles.iter().filter(|p| p.position > 50.0).count());
    println!("{count} particles are past the middle, on {gpu}; the mirror made {:?}", mirror.copies());
    Ok(())
}
