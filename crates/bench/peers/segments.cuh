// CUB's routes to each job on the rows or segments of an array of floats. A tile here is one element.
//
// A route that takes a key for each element is given those for nothing.
#pragma once
#include "whole_arrays.cuh"

template <cudaError_t ROUTE(Floats, const Parts&)> cudaError_t on_parts(const Call& call) {
  return call.parts && call.tiles <= INT_MAX ? ROUTE(Floats(call), *call.parts) : cudaErrorInvalidValue;
}

inline cudaError_t sum_by_row_len(Floats a, const Parts& parts) {
  return cub::DeviceSegmentedReduce::Sum(a.scratch, a.bytes, a.in, a.out, parts.count, parts.row_len, a.stream);
}

inline cudaError_t sum_by_offsets(Floats a, const Parts& parts) {
  return cub::DeviceSegmentedReduce::Sum(a.scratch, a.bytes, a.in, a.out, parts.count, parts.offsets,
                                         parts.offsets + 1, a.stream);
}

// Empty segments get no sum.
inline cudaError_t sum_by_keys(Floats a, const Parts& parts) {
  return cub::DeviceReduce::ReduceByKey(a.scratch, a.bytes, parts.keys, cuda::discard_iterator{}, a.in, a.out,
                                        a.out_as<int>() + a.len, cuda::std::plus<>{}, a.len, a.stream);
}

inline cudaError_t scan_by_offsets(Floats a, const Parts& parts) {
  return cub::DeviceSegmentedScan::InclusiveSegmentedSum(a.scratch, a.bytes, a.in, a.out, parts.offsets,
                                                         parts.offsets + 1, parts.count, a.stream);
}

template <class Keys> cudaError_t scan_by(Floats a, Keys keys) {
  return cub::DeviceScan::InclusiveSumByKey(a.scratch, a.bytes, keys, a.in, a.out, a.len, cuda::std::equal_to<>{},
                                            a.stream);
}

inline cudaError_t scan_by_keys(Floats a, const Parts& parts) { return scan_by(a, parts.keys); }

struct RowOf {
  int row_len;
  __host__ __device__ int operator()(int i) const { return i / row_len; }
};

inline cudaError_t scan_by_row_len(Floats a, const Parts& parts) {
  return scan_by(a, cuda::transform_iterator(cuda::counting_iterator(0), RowOf{parts.row_len}));
}
