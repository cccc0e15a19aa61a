// Tiles so short that each thread can take one whole, with a transposed load and store around it.
#pragma once
#include <cub/thread/thread_sort.cuh>

#include "scans.cuh"
#include "sorts.cuh"

template <Scan KIND> struct SerialScan {
  template <int N> __device__ static void run(u32 (&items)[N]) { thread_scan<N, KIND>(items, 0); }
};

struct SerialSort {
  template <int N> __device__ static void run(u32 (&keys)[N]) {
    cub::NullType values[N];
    cub::StableOddEvenSort(keys, values, Less{});
  }
};

template <int N, class Job>
__global__ void __launch_bounds__(Team<1>::THREADS) tile_a_thread(const u32* __restrict__ in, u32* out, size_t tiles) {
  constexpr int THREADS = Team<1>::THREADS;
  using Tiles = Blocked<THREADS * N, THREADS, N, transposed>;
  __shared__ typename Tiles::Storage storage;
  size_t first = size_t(blockIdx.x) * THREADS;
  bool is_full = first + THREADS <= tiles;
  in += first * N, out += first * N;
  u32 items[N];
  if (is_full) Tiles::load(storage, in, items);
  else typename Tiles::Load(storage.load).Load(in, items, (tiles - first) * N, 0u);
  Job::run(items);
  __syncthreads();
  if (is_full) Tiles::store(storage, out, items);
  else typename Tiles::Store(storage.store).Store(out, items, (tiles - first) * N);
}
