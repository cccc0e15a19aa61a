// The odd elements of each tile in their order, and zeros after them.
#pragma once
#include "scans.cuh"

// A thread has runs of RUN neighbours, which is 4 or K, and the team scans one run of each thread a round. What is
// kept goes through shared memory, so that the stores are wide and coalesced.
template <int N, int G, int K, int RUN>
__global__ void __launch_bounds__(Team<G>::THREADS) team_compact(const u32* __restrict__ in, u32* out, size_t tiles) {
  static_assert(RUN == 4 || RUN == K);
  using T = Team<G>;
  __shared__ typename TeamScan<G>::TempStorage storage[T::PER_BLOCK][K / RUN];
  __shared__ __align__(16) u32 kept[T::PER_BLOCK][N];
  if (T::is_idle(tiles)) return;
  u32 items[K], count = 0;
  if constexpr (RUN == 4) load_striped<N, G>(in + T::tile() * N, items);
  else load_vectors<N, G, 1>(in + T::tile() * N, T::lane() * (K / 4), items);
#pragma unroll
  for (int round = 0; round < K / RUN; round++) {
    const u32* run = items + RUN * round;
    u32 own = 0, place, total;
#pragma unroll
    for (int j = 0; j < RUN; j++) own += run[j] & 1;
    TeamScan<G>(storage[T::slot()][round]).ExclusiveSum(own, place, total);
    place += count;
#pragma unroll
    for (int j = 0; j < RUN; j++) {
      if (run[j] & 1) kept[T::slot()][place++] = run[j];
    }
    count += total;
  }
  T::sync();
  load_striped<N, G>(kept[T::slot()], items);
#pragma unroll
  for (int j = 0; j < K; j++) {
    if (4 * (T::lane() + j / 4 * G) + j % 4 >= count) items[j] = 0;
  }
  store_vectors<N, G, G>(out + T::tile() * N, T::lane(), items);
}
