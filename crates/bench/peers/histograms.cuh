// How many elements of each tile leave each remainder, on division by the number of bins.
#pragma once
#include <cub/block/block_histogram.cuh>

#include "team.cuh"

// `bins` in src/tiles/task.rs.
template <int N> constexpr int BINS = N < 256 ? N : 256;

// CUB has no histogram for a warp, but `Composite` with atomics involves no other thread, so it serves any team.
template <int N, int G, int K>
__global__ void __launch_bounds__(Team<G>::THREADS) team_histogram(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  using Histogram = cub::BlockHistogram<u32, T::THREADS, 4, BINS<N>, cub::BLOCK_HISTO_ATOMIC>;
  constexpr int VECTORS = BINS<N> / 4;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ __align__(16) u32 counts[T::PER_BLOCK][BINS<N>];
  if (T::is_idle(tiles)) return;
  u32 items[K];
  load_striped<N, G>(in + T::tile() * N, items);
  uint4* vectors = reinterpret_cast<uint4*>(counts[T::slot()]);
#pragma unroll
  for (int first = 0; first < VECTORS; first += G) {
    if (int at = first + T::lane(); at < VECTORS) vectors[at] = uint4{};
  }
  T::sync();
#pragma unroll
  for (int j = 0; j < K / 4; j++) {
    u32 keys[4];
#pragma unroll
    for (int i = 0; i < 4; i++) keys[i] = items[4 * j + i] % BINS<N>;
    if (N == G * K || T::lane() + j * G < N / 4) Histogram(storage).Composite(keys, counts[T::slot()]);
  }
  T::sync();
#pragma unroll
  for (int first = 0; first < VECTORS; first += G) {
    if (int at = first + T::lane(); at < VECTORS) reinterpret_cast<uint4*>(out)[T::tile() * VECTORS + at] = vectors[at];
  }
}
