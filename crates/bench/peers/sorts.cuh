// Each tile in ascending order.
#pragma once
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/warp/warp_merge_sort.cuh>

#include "team.cuh"

struct Less {
  __device__ bool operator()(u32 x, u32 y) const { return x < y; }
};

// An odd K needs padding, which sorts to the end, but it spares the merges their bank conflicts.
template <int N, int G, int K, Access STORE>
__global__ void __launch_bounds__(Team<G>::THREADS) merge_sort(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  using Tile = Blocked<N, G, K, STORE>;
  using Sort = typename T::template Pick<cub::WarpMergeSort<u32, K, (G < 32 ? G : 32)>, cub::BlockMergeSort<u32, G, K>>;
  __shared__ union {
    typename Sort::TempStorage sort;
    typename Tile::Storage exchange;
  } storage[T::PER_BLOCK];
  if (T::is_idle(tiles)) return;
  u32 keys[K];
  if constexpr (K % 4 == 0) load_striped<N, G>(in + T::tile() * N, keys, UINT32_MAX);
  else cub::LoadDirectStriped<G>(T::lane(), in + T::tile() * N, keys, N, UINT32_MAX);
  Sort(storage[T::slot()].sort).Sort(keys, Less{});
  if constexpr (Tile::EXCHANGES) T::sync();
  Tile::store(storage[T::slot()].exchange, out + T::tile() * N, keys);
}

// BlockRadixSort has no form for a warp, so even a team of 32 has a block to itself.
template <int N, int G, int K, int BITS>
__global__ void __launch_bounds__(G) radix_sort(const u32* __restrict__ in, u32* out) {
  using Sort = cub::BlockRadixSort<u32, G, K, cub::NullType, BITS>;
  __shared__ typename Sort::TempStorage storage;
  size_t start = size_t(blockIdx.x) * N;
  u32 keys[K];
  load_striped<N, G>(in + start, keys, UINT32_MAX);
  Sort(storage).SortBlockedToStriped(keys);
  if constexpr (N == G * K) cub::StoreDirectStriped<G>(threadIdx.x, out + start, keys);
  else cub::StoreDirectStriped<G>(threadIdx.x, out + start, keys, N);
}

template <int N, int G, int K, int BITS> cudaError_t launch_radix_sort(const Call& call) {
  radix_sort<N, G, K, BITS><<<call.tiles, G, 0, call.stream>>>(call.in, call.out);
  return cudaGetLastError();
}
