// How threads share a tile, and the ways in which a tile moves between memory and registers.
//
// Throughout, a team of G threads with K items each works on a tile of N <= G * K elements.
#pragma once
#include <cstdint>
#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_store.cuh>
#include <cuda/std/type_traits>

using u32 = uint32_t;

// More than any peer needs, so that none has to ask CUB before its call.
constexpr size_t SCRATCH_BYTES = size_t(5) << 29;

// The rows or segments of an input. `Parts` in src/peers.rs has the same fields.
struct Parts {
  const int* offsets;
  const int* keys;  // The number of each element's part.
  int count;
  int row_len;  // 0 for segments.
};

// One call of a peer. The input is `tiles` whole tiles.
struct Call {
  const u32* in;
  u32* out;
  size_t tiles;
  cudaStream_t stream;
  void* scratch;
  const Parts* parts;  // Null for a task that has none.
};

// Teams of up to a warp share a block, so the last block can have teams with no tile.
template <int G> struct Team {
  static constexpr bool IS_WARP = G <= 32;
  static constexpr int THREADS = IS_WARP ? 128 : G;
  static constexpr int PER_BLOCK = THREADS / G;
  template <class Warp, class Block> using Pick = cuda::std::conditional_t<IS_WARP, Warp, Block>;

  __device__ static int lane() { return IS_WARP ? threadIdx.x % G : threadIdx.x; }
  __device__ static int slot() { return IS_WARP ? threadIdx.x / G : 0; }
  __device__ static size_t tile() { return size_t(blockIdx.x) * PER_BLOCK + slot(); }
  __device__ static bool is_idle(size_t tiles) { return IS_WARP && tile() >= tiles; }

  __device__ static void sync() {
    if constexpr (IS_WARP) __syncwarp(cub::WarpMask<G>(threadIdx.x % 32 / G));
    else __syncthreads();
  }
};

template <int G, auto KERNEL> cudaError_t launch(const Call& call) {
  unsigned blocks = (call.tiles + Team<G>::PER_BLOCK - 1) / Team<G>::PER_BLOCK;
  KERNEL<<<blocks, Team<G>::THREADS, 0, call.stream>>>(call.in, call.out, call.tiles);
  return cudaGetLastError();
}

// Each of these gives a thread K neighbours.
enum Access { vectorised, transposed, direct };

// Vector `j` of a thread is vector `first + j * STRIDE` of the tile. Past the tile's end it is `fill`.
template <int N, int G, int STRIDE, int K>
__device__ void load_vectors(const u32* tile, int first, u32 (&items)[K], u32 fill = 0) {
  static_assert(N % 4 == 0 && K % 4 == 0 && N <= G * K);
#pragma unroll
  for (int j = 0; j < K / 4; j++) {
    int at = first + j * STRIDE;
    uint4 v = N == G * K || at < N / 4 ? reinterpret_cast<const uint4*>(tile)[at] : uint4{fill, fill, fill, fill};
    items[4 * j] = v.x, items[4 * j + 1] = v.y, items[4 * j + 2] = v.z, items[4 * j + 3] = v.w;
  }
}

template <int N, int G, int STRIDE, int K> __device__ void store_vectors(u32* tile, int first, u32 (&items)[K]) {
#pragma unroll
  for (int j = 0; j < K / 4; j++) {
    int at = first + j * STRIDE;
    uint4 v{items[4 * j], items[4 * j + 1], items[4 * j + 2], items[4 * j + 3]};
    if (N == G * K || at < N / 4) reinterpret_cast<uint4*>(tile)[at] = v;
  }
}

// For jobs that ignore the order of their input: every access is wide and coalesced.
template <int N, int G, int K> __device__ void load_striped(const u32* tile, u32 (&items)[K], u32 fill = 0) {
  load_vectors<N, G, G>(tile, Team<G>::lane(), items, fill);
}

// Moves a tile so that each thread has K neighbours. The team must meet before `Storage` is used again.
template <int N, int G, int K, Access ACCESS> struct Blocked {
  static constexpr bool EXCHANGES = ACCESS == transposed;
  using Load = typename Team<G>::template Pick<
      cub::WarpLoad<u32, K, EXCHANGES ? cub::WARP_LOAD_TRANSPOSE : cub::WARP_LOAD_DIRECT, (G < 32 ? G : 32)>,
      cub::BlockLoad<u32, G, K, EXCHANGES ? cub::BLOCK_LOAD_WARP_TRANSPOSE : cub::BLOCK_LOAD_DIRECT>>;
  using Store = typename Team<G>::template Pick<
      cub::WarpStore<u32, K, EXCHANGES ? cub::WARP_STORE_TRANSPOSE : cub::WARP_STORE_DIRECT, (G < 32 ? G : 32)>,
      cub::BlockStore<u32, G, K, EXCHANGES ? cub::BLOCK_STORE_WARP_TRANSPOSE : cub::BLOCK_STORE_DIRECT>>;
  union Storage {
    typename Load::TempStorage load;
    typename Store::TempStorage store;
  };

  __device__ static void load(Storage& storage, const u32* tile, u32 (&items)[K]) {
    if constexpr (ACCESS == vectorised) load_vectors<N, G, 1>(tile, Team<G>::lane() * (K / 4), items);
    else if constexpr (N == G * K) Load(storage.load).Load(tile, items);
    else Load(storage.load).Load(tile, items, N, 0u);
  }

  __device__ static void store(Storage& storage, u32* tile, u32 (&items)[K]) {
    if constexpr (ACCESS == vectorised) store_vectors<N, G, 1>(tile, Team<G>::lane() * (K / 4), items);
    else if constexpr (N == G * K) Store(storage.store).Store(tile, items);
    else Store(storage.store).Store(tile, items, N);
  }
};
