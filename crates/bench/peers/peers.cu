// Every configuration that the benchmark tries, and the C interface through which it finds them.
#include <cub/version.cuh>

#include "floors.cuh"
#include "scans.cuh"
#include "short_tiles.cuh"
#include "sorts.cuh"
#include "sums.cuh"

// `Entry` in src/peers.rs has the same fields.
struct Entry {
  const char* task;
  const char* name;
  size_t tile;
  cudaError_t (*call)(const Call&);
};

// In a name, "32x8" is 32 threads with 8 items each.
#define NAME(PRIMITIVE, G, K, NOTE) G <= 32 ? "Warp" PRIMITIVE " " #G "x" #K NOTE : "Block" PRIMITIVE " " #G "x" #K NOTE
#define SUM(N, G, K) {"sum", NAME("Reduce", G, K, ""), N, launch<G, team_sum<N, G, K>>}
#define SEGMENTED_SUM(N) {"sum", "DeviceSegmentedReduce", N, segmented_sum<N>}
#define SCAN(N, G, K, ACCESS) {"scan", NAME("Scan", G, K, " " #ACCESS), N, launch<G, team_scan<N, G, K, ACCESS>>}
#define STRIPED_SCAN(N, G, K) {"scan", NAME("Scan", G, K, " striped"), N, launch<G, striped_scan<N, G, K>>}
#define SERIAL_SCAN(N) {"scan", "BlockLoad, a tile a thread", N, launch<1, tile_a_thread<N, SerialScan>>}
#define MERGE(N, G, K, STORE) {"sort", NAME("MergeSort", G, K, " " #STORE), N, launch<G, merge_sort<N, G, K, STORE>>}
#define RADIX(G, K, BITS) {"sort", "BlockRadixSort " #G "x" #K " " #BITS " bits", G * K, launch_radix_sort<G, K, BITS>}
#define SERIAL_SORT(N) {"sort", "StableOddEvenSort 1x" #N, N, launch<1, tile_a_thread<N, SerialSort>>}

static const Entry ENTRIES[] = {
    {"read", "read kernel x2", 1, launch_stream<2, false>},
    {"read", "read kernel x4", 1, launch_stream<4, false>},
    {"read", "read kernel x8", 1, launch_stream<8, false>},
    {"copy", "copy kernel x1", 1, launch_stream<1, true>},
    {"copy", "copy kernel x4", 1, launch_stream<4, true>},
    {"copy", "cudaMemcpyAsync", 1, device_memcpy},

    SUM(32, 2, 16), SUM(32, 4, 8), SUM(32, 8, 4), SEGMENTED_SUM(32),
    SUM(256, 8, 32), SUM(256, 16, 16), SUM(256, 32, 8), SEGMENTED_SUM(256),
    SUM(1024, 32, 32), SUM(1024, 64, 16), SUM(1024, 128, 8), SUM(1024, 256, 4), SEGMENTED_SUM(1024),
    SUM(4096, 64, 64), SUM(4096, 128, 32), SUM(4096, 256, 16), SUM(4096, 512, 8), SEGMENTED_SUM(4096),
    SUM(16384, 256, 64), SUM(16384, 512, 32), SUM(16384, 1024, 16), SEGMENTED_SUM(16384),

    SCAN(32, 8, 4, vectorised), SCAN(32, 4, 8, vectorised), STRIPED_SCAN(32, 4, 8), SERIAL_SCAN(32),
    SCAN(33, 4, 9, direct), SCAN(33, 8, 5, direct), SCAN(33, 16, 3, direct), SCAN(33, 8, 5, transposed),
    SERIAL_SCAN(33),
    SCAN(256, 32, 8, vectorised), SCAN(256, 32, 8, transposed), SCAN(256, 64, 4, vectorised),
    STRIPED_SCAN(256, 32, 8), STRIPED_SCAN(256, 16, 16),
    SCAN(1000, 256, 4, vectorised), SCAN(1000, 128, 8, vectorised), SCAN(1000, 128, 8, transposed),
    STRIPED_SCAN(1000, 128, 8), STRIPED_SCAN(1000, 32, 32),
    SCAN(1001, 256, 4, direct), SCAN(1001, 256, 4, transposed), SCAN(1001, 128, 8, transposed),
    SCAN(1001, 96, 11, transposed), SCAN(1001, 64, 16, transposed),
    SCAN(1024, 256, 4, vectorised), SCAN(1024, 128, 8, vectorised), SCAN(1024, 128, 8, transposed),
    SCAN(1024, 64, 16, transposed), STRIPED_SCAN(1024, 128, 8), STRIPED_SCAN(1024, 32, 32),
    SCAN(4096, 1024, 4, vectorised), SCAN(4096, 512, 8, vectorised), SCAN(4096, 512, 8, transposed),
    SCAN(4096, 256, 16, transposed), SCAN(4096, 128, 32, transposed), STRIPED_SCAN(4096, 512, 8),
    STRIPED_SCAN(4096, 256, 16),

    MERGE(32, 8, 4, vectorised), MERGE(32, 4, 8, vectorised), MERGE(32, 2, 16, vectorised),
    MERGE(32, 4, 9, transposed), SERIAL_SORT(32),
    MERGE(128, 32, 4, vectorised), MERGE(128, 16, 8, vectorised), MERGE(128, 8, 16, vectorised),
    MERGE(128, 8, 16, transposed), MERGE(128, 4, 32, vectorised), MERGE(128, 16, 9, transposed),
    MERGE(128, 8, 17, transposed),
    MERGE(256, 32, 8, vectorised), MERGE(256, 16, 16, vectorised), MERGE(256, 16, 16, transposed),
    MERGE(256, 8, 32, vectorised), MERGE(256, 32, 9, transposed), MERGE(256, 16, 17, transposed),
    MERGE(256, 8, 33, transposed), RADIX(32, 8, 4),
    MERGE(1024, 128, 8, vectorised), MERGE(1024, 64, 16, vectorised), MERGE(1024, 32, 32, vectorised),
    MERGE(1024, 128, 9, transposed), MERGE(1024, 64, 17, transposed), MERGE(1024, 32, 33, transposed),
    RADIX(128, 8, 4), RADIX(64, 16, 4), RADIX(64, 16, 5), RADIX(32, 32, 4), RADIX(32, 32, 5), RADIX(32, 32, 6),
    MERGE(4096, 256, 16, vectorised), MERGE(4096, 256, 17, transposed), MERGE(4096, 128, 33, transposed),
    RADIX(256, 16, 4), RADIX(256, 16, 5), RADIX(128, 32, 4), RADIX(128, 32, 5), RADIX(128, 32, 6),
};

extern "C" {

// The benchmark defines SOURCE_HASH, and refuses a library that gives back another.
uint64_t peers_source_hash() { return SOURCE_HASH; }

int peers_cub_version() { return CUB_VERSION; }

// Null past the last.
const Entry* peers_entry(size_t index) { return index < sizeof ENTRIES / sizeof *ENTRIES ? ENTRIES + index : nullptr; }

// Null on success, or else what went wrong.
const char* peers_call(const Entry* entry, const u32* in, u32* out, size_t len, cudaStream_t stream) {
  cudaError_t error = entry->call({in, out, len / entry->tile, stream});
  return error ? cudaGetErrorString(error) : nullptr;
}
}
