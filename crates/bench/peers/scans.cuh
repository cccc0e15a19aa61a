// The running sums within each tile.
#pragma once
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "team.cuh"

// Named as the tasks are.
enum Scan { scan, exclusive_scan };

template <int K, Scan KIND> __device__ void thread_scan(u32* items, u32 before) {
#pragma unroll
  for (int j = 0; j < K; j++) {
    u32 after = before + items[j];
    items[j] = KIND == scan ? after : before;
    before = after;
  }
}

template <int K> __device__ u32 thread_sum(const u32* items) {
  u32 sum = 0;
#pragma unroll
  for (int j = 0; j < K; j++) sum += items[j];
  return sum;
}

template <int G>
using TeamScan = typename Team<G>::template Pick<cub::WarpScan<u32, (G < 32 ? G : 32)>,
                                                 cub::BlockScan<u32, G, cub::BLOCK_SCAN_WARP_SCANS>>;

// Each thread has K neighbours.
template <int N, int G, int K, Scan KIND, Access ACCESS>
__global__ void __launch_bounds__(Team<G>::THREADS) team_scan(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  using Tile = Blocked<N, G, K, ACCESS>;
  __shared__ typename Tile::Storage exchange[T::PER_BLOCK];
  __shared__ typename TeamScan<G>::TempStorage storage[T::PER_BLOCK];
  if (T::is_idle(tiles)) return;
  u32 items[K];
  Tile::load(exchange[T::slot()], in + T::tile() * N, items);
  if constexpr (T::IS_WARP) {
    u32 before;
    TeamScan<G>(storage[T::slot()]).ExclusiveSum(thread_sum<K>(items), before);
    thread_scan<K, KIND>(items, before);
    if constexpr (Tile::EXCHANGES) T::sync();
  } else {
    // Its barrier also frees `exchange`.
    if constexpr (KIND == scan) TeamScan<G>(storage[0]).InclusiveSum(items, items);
    else TeamScan<G>(storage[0]).ExclusiveSum(items, items);
  }
  Tile::store(exchange[T::slot()], out + T::tile() * N, items);
}

// Each thread has K / 4 striped vectors, and the team scans one stripe a round. Every access is coalesced.
template <int N, int G, int K, Scan KIND>
__global__ void __launch_bounds__(Team<G>::THREADS) striped_scan(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  __shared__ typename TeamScan<G>::TempStorage storage[T::PER_BLOCK][K / 4];
  if (T::is_idle(tiles)) return;
  u32 items[K], carry = 0;
  load_striped<N, G>(in + T::tile() * N, items);
#pragma unroll
  for (int round = 0; round < K / 4; round++) {
    u32 before, total;
    TeamScan<G>(storage[T::slot()][round]).ExclusiveSum(thread_sum<4>(items + 4 * round), before, total);
    thread_scan<4, KIND>(items + 4 * round, carry + before);
    carry += total;
  }
  store_vectors<N, G, G>(out + T::tile() * N, T::lane(), items);
}
