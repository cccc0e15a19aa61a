// Every configuration that the benchmark tries, and the C interface through which it finds them.
#define CCCL_DISABLE_NVTX
#include <cub/version.cuh>

#include "compactions.cuh"
#include "device_sorts.cuh"
#include "floors.cuh"
#include "histograms.cuh"
#include "query.cuh"
#include "reductions.cuh"
#include "scans.cuh"
#include "segments.cuh"
#include "short_tiles.cuh"
#include "sorts.cuh"
#include "whole_arrays.cuh"

// `Entry` in src/peers.rs has the same fields.
struct Entry {
  const char* task;
  const char* name;
  size_t tile;
  size_t outputs;  // For each tile.
  cudaError_t (*call)(const Call&);
  size_t more_outputs = 0;    // For the whole call.
  size_t longest = SIZE_MAX;  // Past this length it stands no chance, and is not tried.
};

// In a name, "32x8" is 32 threads with 8 items each.
#define NAME(PRIMITIVE, G, K, NOTE) G <= 32 ? "Warp" PRIMITIVE " " #G "x" #K NOTE : "Block" PRIMITIVE " " #G "x" #K NOTE
#define SUM(N, G, K) {"sum", NAME("Reduce", G, K, ""), N, 1, launch<G, team_sum<N, G, K>>}
#define SEGMENTED_SUM(N) {"sum", "DeviceSegmentedReduce", N, 1, segmented_sum<N>}
#define UNORDERED(N, G, K) SUM(N, G, K), \
    {"min", NAME("Reduce", G, K, ""), N, 1, launch<G, team_min<N, G, K>>}, \
    {"max", NAME("Reduce", G, K, ""), N, 1, launch<G, team_max<N, G, K>>}, \
    {"argmax", NAME("Reduce", G, K, ""), N, 1, launch<G, team_argmax<N, G, K>>}, \
    {"histogram", "BlockHistogram " #G "x" #K, N, BINS<N>, launch<G, team_histogram<N, G, K>>}
#define ORDERED(N, G, K, ACCESS) \
    {"reduce", NAME("Reduce", G, K, " " #ACCESS), N, 1, launch<G, ordered_reduce<N, G, K, ACCESS>>}
#define SCAN_OF(KIND, N, G, K, ACCESS) \
    {#KIND, NAME("Scan", G, K, " " #ACCESS), N, N, launch<G, team_scan<N, G, K, KIND, ACCESS>>}
#define STRIPED_SCAN_OF(KIND, N, G, K) {#KIND, NAME("Scan", G, K, " striped"), N, N, launch<G, striped_scan<N, G, K, KIND>>}
#define SERIAL_SCAN_OF(KIND, N) {#KIND, "BlockLoad, a tile a thread", N, N, launch<1, tile_a_thread<N, SerialScan<KIND>>>}
#define SCAN(...) SCAN_OF(scan, __VA_ARGS__), SCAN_OF(exclusive_scan, __VA_ARGS__)
#define STRIPED_SCAN(...) STRIPED_SCAN_OF(scan, __VA_ARGS__), STRIPED_SCAN_OF(exclusive_scan, __VA_ARGS__)
#define SERIAL_SCAN(N) SERIAL_SCAN_OF(scan, N), SERIAL_SCAN_OF(exclusive_scan, N)
#define COMPACT(N, G, K, RUN) {"compact", NAME("Scan", G, K, " runs of " #RUN), N, N, launch<G, team_compact<N, G, K, RUN>>}
#define MERGE(N, G, K, STORE) {"sort", NAME("MergeSort", G, K, " " #STORE), N, N, launch<G, merge_sort<N, G, K, STORE>>}
#define RADIX(N, G, K, BITS) {"sort", "BlockRadixSort " #G "x" #K " " #BITS " bits", N, N, launch_radix_sort<N, G, K, BITS>}
#define SERIAL_SORT(N) {"sort", "StableOddEvenSort 1x" #N, N, N, launch<1, tile_a_thread<N, SerialSort>>}

static const Entry ENTRIES[] = {
    {"read", "read kernel x2", 1, 0, launch_stream<2, false>, 1},
    {"read", "read kernel x4", 1, 0, launch_stream<4, false>, 1},
    {"read", "read kernel x8", 1, 0, launch_stream<8, false>, 1},
    {"copy", "copy kernel x1", 1, 1, launch_stream<1, true>},
    {"copy", "copy kernel x4", 1, 1, launch_stream<4, true>},
    {"copy", "cudaMemcpyAsync", 1, 1, device_memcpy},

    {"map", "DeviceTransform", 1, 1, on_floats<map_by_transform>},
    {"map", "DeviceFor", 1, 1, on_floats<map_by_index>},
    {"sum", "DeviceReduce", 1, 0, on_floats<sum_by_tree>, 1},
    {"sum", "DeviceReduce, atomics", 1, 0, on_floats<sum_by_atomics>, 1},
    {"sum", "DeviceSegmentedReduce", 1, 0, on_floats<sum_as_segment>, 1, 1 << 20},
    {"argmax", "DeviceReduce", 1, 0, on_floats<argmax_apart>, 3},
    {"argmax", "DeviceReduce, one pair", 1, 0, on_floats<argmax_as_pair>, 2},
    {"argmax", "DeviceSegmentedReduce", 1, 0, on_floats<argmax_as_segment>, 2, 1 << 20},
    {"scan", "DeviceScan", 1, 1, on_floats<scan_by_lookback>},
    {"scan", "DeviceScan, run to run", 1, 1, on_floats<scan_repeatably>},
    {"scan", "DeviceSegmentedScan", 1, 1, on_floats<scan_as_segment>, 0, 1 << 16},
    {"filter", "DeviceSelect", 1, 1, on_floats<filter_by_select>, 1},
    {"histogram_256", "DeviceHistogram", 1, 0, on_floats<histogram_even<256>>, 256},
    {"histogram_4096", "DeviceHistogram", 1, 0, on_floats<histogram_even<4096>>, 4096},
    {"query", "DeviceSelect, sorts, ReduceByKey", 4, 1, best_sellers, 8},

    {"sort_u32", "DeviceRadixSort", 1, 1, on_floats<sort_by_radix<u32>>},
    {"sort_u32", "DeviceMergeSort", 1, 1, on_floats<sort_by_merges<u32>>, 0, 1 << 20},
    {"sort_u64", "DeviceRadixSort", 2, 2, on_floats<sort_by_radix<uint64_t>>},
    {"sort_u64", "DeviceMergeSort", 2, 2, on_floats<sort_by_merges<uint64_t>>, 0, 1 << 24},
    {"sort_pairs", "DeviceRadixSort", 2, 2, on_floats<sort_pairs_by_radix>},
    {"sort_pairs", "DeviceMergeSort", 2, 2, on_floats<sort_pairs_by_merges>, 0, 1 << 20},
    {"sort_parts", "DeviceSegmentedSort", 1, 1, on_parts<sort_parts_by_size>},
    {"sort_long_parts", "DeviceSegmentedRadixSort", 1, 1, on_parts<sort_parts_by_radix>},
    {"sum_rows", "DeviceSegmentedReduce, fixed", 1, 1, on_parts<sum_by_row_len>},
    {"sum_parts", "DeviceSegmentedReduce", 1, 1, on_parts<sum_by_offsets>},
    {"sum_parts", "ReduceByKey", 1, 1, on_parts<sum_by_keys>, 1},
    {"scan_rows", "InclusiveSumByKey, i / n", 1, 1, on_parts<scan_by_row_len>},
    {"scan_parts", "InclusiveSumByKey", 1, 1, on_parts<scan_by_keys>},
    {"scan_parts", "DeviceSegmentedScan", 1, 1, on_parts<scan_by_offsets>},

    UNORDERED(32, 2, 16), UNORDERED(32, 4, 8), UNORDERED(32, 8, 4), SEGMENTED_SUM(32),
    UNORDERED(256, 8, 32), UNORDERED(256, 16, 16), UNORDERED(256, 32, 8), SEGMENTED_SUM(256),
    UNORDERED(1000, 32, 32), UNORDERED(1000, 64, 16), UNORDERED(1000, 128, 8), UNORDERED(1000, 256, 4),
    SEGMENTED_SUM(1000),
    UNORDERED(1024, 32, 32), UNORDERED(1024, 64, 16), UNORDERED(1024, 128, 8), UNORDERED(1024, 256, 4),
    SEGMENTED_SUM(1024),
    UNORDERED(4096, 64, 64), UNORDERED(4096, 128, 32), UNORDERED(4096, 256, 16), UNORDERED(4096, 512, 8),
    SEGMENTED_SUM(4096),
    SUM(16384, 256, 64), SUM(16384, 512, 32), SUM(16384, 1024, 16), SEGMENTED_SUM(16384),

    ORDERED(32, 8, 4, vectorised), ORDERED(32, 4, 8, vectorised), ORDERED(32, 2, 16, vectorised),
    ORDERED(256, 32, 8, vectorised), ORDERED(256, 16, 16, vectorised), ORDERED(256, 32, 8, transposed),
    ORDERED(256, 16, 16, transposed),
    ORDERED(1000, 256, 4, vectorised), ORDERED(1000, 128, 8, vectorised), ORDERED(1000, 64, 16, vectorised),
    ORDERED(1000, 64, 16, transposed), ORDERED(1000, 32, 32, transposed),
    ORDERED(1024, 256, 4, vectorised), ORDERED(1024, 128, 8, vectorised), ORDERED(1024, 64, 16, vectorised),
    ORDERED(1024, 64, 16, transposed), ORDERED(1024, 32, 32, transposed),
    ORDERED(4096, 512, 8, vectorised), ORDERED(4096, 256, 16, vectorised), ORDERED(4096, 256, 16, transposed),
    ORDERED(4096, 128, 32, transposed),

    COMPACT(32, 8, 4, 4), COMPACT(32, 4, 8, 4), COMPACT(32, 4, 8, 8),
    COMPACT(256, 32, 8, 4), COMPACT(256, 32, 8, 8), COMPACT(256, 16, 16, 4), COMPACT(256, 64, 4, 4),
    COMPACT(1000, 256, 4, 4), COMPACT(1000, 128, 8, 4), COMPACT(1000, 128, 8, 8), COMPACT(1000, 32, 32, 4),
    COMPACT(1024, 256, 4, 4), COMPACT(1024, 128, 8, 4), COMPACT(1024, 128, 8, 8), COMPACT(1024, 32, 32, 4),
    COMPACT(4096, 512, 8, 4), COMPACT(4096, 512, 8, 8), COMPACT(4096, 256, 16, 4), COMPACT(4096, 256, 16, 16),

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

    SERIAL_SORT(8), MERGE(8, 2, 4, vectorised),
    MERGE(32, 8, 4, vectorised), MERGE(32, 4, 8, vectorised), MERGE(32, 2, 16, vectorised),
    MERGE(32, 4, 9, transposed), SERIAL_SORT(32),
    MERGE(128, 32, 4, vectorised), MERGE(128, 16, 8, vectorised), MERGE(128, 8, 16, vectorised),
    MERGE(128, 8, 16, transposed), MERGE(128, 4, 32, vectorised), MERGE(128, 16, 9, transposed),
    MERGE(128, 8, 17, transposed),
    MERGE(256, 32, 8, vectorised), MERGE(256, 16, 16, vectorised), MERGE(256, 16, 16, transposed),
    MERGE(256, 8, 32, vectorised), MERGE(256, 32, 9, transposed), MERGE(256, 16, 17, transposed),
    MERGE(256, 8, 33, transposed), RADIX(256, 32, 8, 4),
    MERGE(1000, 64, 16, vectorised), MERGE(1000, 32, 32, vectorised), MERGE(1000, 128, 9, transposed),
    MERGE(1000, 64, 17, transposed), MERGE(1000, 32, 33, transposed), RADIX(1000, 128, 8, 4),
    RADIX(1000, 64, 16, 4), RADIX(1000, 64, 16, 5), RADIX(1000, 32, 32, 4), RADIX(1000, 32, 32, 5),
    RADIX(1000, 32, 32, 6),
    MERGE(1024, 128, 8, vectorised), MERGE(1024, 64, 16, vectorised), MERGE(1024, 32, 32, vectorised),
    MERGE(1024, 128, 9, transposed), MERGE(1024, 64, 17, transposed), MERGE(1024, 32, 33, transposed),
    RADIX(1024, 128, 8, 4), RADIX(1024, 64, 16, 4), RADIX(1024, 64, 16, 5),
    RADIX(1024, 32, 32, 4), RADIX(1024, 32, 32, 5), RADIX(1024, 32, 32, 6),
    MERGE(4096, 256, 16, vectorised), MERGE(4096, 256, 17, transposed), MERGE(4096, 128, 33, transposed),
    RADIX(4096, 256, 16, 4), RADIX(4096, 256, 16, 5), RADIX(4096, 128, 32, 4),
    RADIX(4096, 128, 32, 5), RADIX(4096, 128, 32, 6),
};

extern "C" {

// The benchmark defines SOURCE_HASH, and refuses a library that gives back another.
uint64_t peers_source_hash() { return SOURCE_HASH; }

int peers_cub_version() { return CUB_VERSION; }

// Null past the last.
const Entry* peers_entry(size_t index) { return index < sizeof ENTRIES / sizeof *ENTRIES ? ENTRIES + index : nullptr; }

// Null on success, or else what went wrong.
const char* peers_call(const Entry* entry, const u32* in, u32* out, size_t len, const Parts* parts,
                       cudaStream_t stream) {
  static void* scratch;
  cudaError_t error = scratch ? cudaSuccess : cudaMalloc(&scratch, SCRATCH_BYTES);
  if (!error) error = entry->call({in, out, len / entry->tile, stream, scratch, parts});
  return error ? cudaGetErrorString(error) : nullptr;
}
}
