// The least that any kernel must do: read the input, or copy it. A tile here is one element.
#pragma once
#include "team.cuh"

constexpr int STREAM_THREADS = 256;

// Each thread moves VECTORS vectors. The first threads also take the elements after the last whole vector.
template <int VECTORS, bool WRITES>
__global__ void __launch_bounds__(STREAM_THREADS) stream(const u32* __restrict__ in, u32* out, size_t len) {
  size_t first = size_t(blockIdx.x) * STREAM_THREADS * VECTORS + threadIdx.x;
  uint4 vectors[VECTORS];
#pragma unroll
  for (int j = 0; j < VECTORS; j++) {
    size_t at = first + j * STREAM_THREADS;
    vectors[j] = at < len / 4 ? reinterpret_cast<const uint4*>(in)[at] : uint4{};
  }
  u32 seen = 0;
#pragma unroll
  for (int j = 0; j < VECTORS; j++) {
    size_t at = first + j * STREAM_THREADS;
    if (WRITES && at < len / 4) reinterpret_cast<uint4*>(out)[at] = vectors[j];
    seen ^= vectors[j].x ^ vectors[j].y ^ vectors[j].z ^ vectors[j].w;
  }
  if (size_t at = len / 4 * 4 + first; at < len) {
    if (WRITES) out[at] = in[at];
    seen ^= in[at];
  }
  // A store that almost never happens keeps the loads alive.
  if (!WRITES && seen == 0x9e3779b9) *out = seen;
}

template <int VECTORS, bool WRITES> cudaError_t launch_stream(const Call& call) {
  constexpr size_t PER_BLOCK = STREAM_THREADS * VECTORS * 4;
  unsigned blocks = (call.tiles + PER_BLOCK - 1) / PER_BLOCK;
  stream<VECTORS, WRITES><<<blocks, STREAM_THREADS, 0, call.stream>>>(call.in, call.out, call.tiles);
  return cudaGetLastError();
}

inline cudaError_t device_memcpy(const Call& call) {
  return cudaMemcpyAsync(call.out, call.in, call.tiles * sizeof(u32), cudaMemcpyDeviceToDevice, call.stream);
}
