// The sum of each tile.
#pragma once
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "team.cuh"

template <int N, int G, int K>
__global__ void __launch_bounds__(Team<G>::THREADS) team_sum(const u32* __restrict__ in, u32* out, size_t tiles) {
  using T = Team<G>;
  using Reduce = typename T::template Pick<cub::WarpReduce<u32, (G < 32 ? G : 32)>, cub::BlockReduce<u32, G>>;
  __shared__ typename Reduce::TempStorage storage[T::PER_BLOCK];
  if (T::is_idle(tiles)) return;
  u32 items[K];
  load_striped<N, G>(in + T::tile() * N, items);
  u32 sum = Reduce(storage[T::slot()]).Sum(items);
  if (T::lane() == 0) out[T::tile()] = sum;
}

// Segments of one length need no offsets. The scratch memory is kept, so timed calls allocate nothing.
template <int N> cudaError_t segmented_sum(const Call& call) {
  static void* scratch;
  static size_t capacity;
  size_t bytes = 0;
  auto sum = [&](void* scratch) {
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, call.in, call.out, call.tiles, N, call.stream);
  };
  if (cudaError_t error = sum(nullptr)) return error;
  if (bytes > capacity) {
    if (cudaError_t error = cudaFree(scratch)) return error;
    if (cudaError_t error = cudaMalloc(&scratch, bytes)) return error;
    capacity = bytes;
  }
  return sum(scratch);
}
