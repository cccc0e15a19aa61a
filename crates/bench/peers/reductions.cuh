// One number from each tile.
#pragma once
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "team.cuh"

template <class T, int G>
using TeamReduce = typename Team<G>::template Pick<cub::WarpReduce<T, (G < 32 ? G : 32)>, cub::BlockReduce<T, G>>;

// CUB knows the operators below by their types, and gives them the GPU's own instructions.
template <int N, int G, int K, class Operator, u32 IDENTITY>
__global__ void __launch_bounds__(Team<G>::THREADS) team_reduce(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  __shared__ typename TeamReduce<u32, G>::TempStorage storage[T::PER_BLOCK];
  if (T::is_idle(tiles)) return;
  u32 items[K];
  load_striped<N, G>(in + T::tile() * N, items, IDENTITY);
  u32 result = TeamReduce<u32, G>(storage[T::slot()]).Reduce(cub::ThreadReduce(items, Operator{}), Operator{});
  if (T::lane() == 0) out[T::tile()] = result;
}
template <int N, int G, int K> constexpr auto team_sum = team_reduce<N, G, K, cuda::std::plus<>, 0>;
template <int N, int G, int K> constexpr auto team_min = team_reduce<N, G, K, cuda::minimum<>, UINT32_MAX>;
template <int N, int G, int K> constexpr auto team_max = team_reduce<N, G, K, cuda::maximum<>, 0>;

// `dihedral` in src/tiles/task.rs. It does not commute, and its identity is 0.
struct Dihedral {
  __device__ u32 operator()(u32 x, u32 y) const { return x & 1 ? x - y : x + y; }
};

// Each thread folds K neighbours, and CUB combines the threads in their order.
template <int N, int G, int K, Access ACCESS>
__global__ void __launch_bounds__(Team<G>::THREADS) ordered_reduce(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  using Tile = Blocked<N, G, K, ACCESS>;
  __shared__ typename Tile::Storage exchange[T::PER_BLOCK];
  __shared__ typename TeamReduce<u32, G>::TempStorage storage[T::PER_BLOCK];
  if (T::is_idle(tiles)) return;
  u32 items[K];
  Tile::load(exchange[T::slot()], in + T::tile() * N, items);
  u32 result = TeamReduce<u32, G>(storage[T::slot()]).Reduce(cub::ThreadReduce(items, Dihedral{}), Dihedral{});
  if (T::lane() == 0) out[T::tile()] = result;
}

// The threads reduce one word, with the value above the index's complement, so the first of equals wins.
template <int N, int G, int K>
__global__ void __launch_bounds__(Team<G>::THREADS) team_argmax(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  __shared__ typename TeamReduce<uint64_t, G>::TempStorage storage[T::PER_BLOCK];
  if (T::is_idle(tiles)) return;
  u32 items[K];
  load_striped<N, G>(in + T::tile() * N, items);
  u32 greatest = cub::ThreadReduce(items, cuda::maximum<>{}), offset = 0;
#pragma unroll
  for (int j = K - 1; j >= 0; j--) {
    if (items[j] == greatest) offset = j / 4 * 4 * G + j % 4;
  }
  uint64_t word = uint64_t(greatest) << 32 | u32(~(4 * T::lane() + offset));
  word = TeamReduce<uint64_t, G>(storage[T::slot()]).Reduce(word, cuda::maximum<>{});
  if (T::lane() == 0) out[T::tile()] = ~u32(word);
}

// Segments of one length need no offsets.
template <int N> cudaError_t segmented_sum(const Call& call) {
  size_t bytes = SCRATCH_BYTES;
  return cub::DeviceSegmentedReduce::Sum(call.scratch, bytes, call.in, call.out, call.tiles, N, call.stream);
}
