// CUB's routes to the sort of a whole array, or of its rows or segments. A tile here is one element.
//
// Pairs come as all the keys and then all the values, and leave in the same way.
#pragma once
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "segments.cuh"

template <class Key> const Key* keys_of(Floats a) { return reinterpret_cast<const Key*>(a.in); }

template <class Key> cudaError_t sort_by_radix(Floats a) {
  return cub::DeviceRadixSort::SortKeys(a.scratch, a.bytes, keys_of<Key>(a), a.out_as<Key>(), a.len, 0,
                                        8 * sizeof(Key), a.stream);
}

template <class Key> cudaError_t sort_by_merges(Floats a) {
  return cub::DeviceMergeSort::SortKeysCopy(a.scratch, a.bytes, keys_of<Key>(a), a.out_as<Key>(), a.len,
                                            cuda::std::less<>{}, a.stream);
}

inline cudaError_t sort_pairs_by_radix(Floats a) {
  const u32* in = keys_of<u32>(a);
  u32* out = a.out_as<u32>();
  return cub::DeviceRadixSort::SortPairs(a.scratch, a.bytes, in, out, in + a.len, out + a.len, a.len, 0, 32, a.stream);
}

inline cudaError_t sort_pairs_by_merges(Floats a) {
  const u32* in = keys_of<u32>(a);
  u32* out = a.out_as<u32>();
  return cub::DeviceMergeSort::SortPairsCopy(a.scratch, a.bytes, in, in + a.len, out, out + a.len, a.len,
                                             cuda::std::less<>{}, a.stream);
}

inline cudaError_t sort_parts_by_size(Floats a, const Parts& parts) {
  return cub::DeviceSegmentedSort::SortKeys(a.scratch, a.bytes, keys_of<u32>(a), a.out_as<u32>(), a.len, parts.count,
                                            parts.offsets, parts.offsets + 1, a.stream);
}

inline cudaError_t sort_parts_by_radix(Floats a, const Parts& parts) {
  return cub::DeviceSegmentedRadixSort::SortKeys(a.scratch, a.bytes, keys_of<u32>(a), a.out_as<u32>(), a.len,
                                                 parts.count, parts.offsets, parts.offsets + 1, 0, 32, a.stream);
}
