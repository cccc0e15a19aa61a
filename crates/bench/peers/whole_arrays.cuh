// CUB's routes to each job on a whole array of floats in [-1, 1). A tile here is one element.
//
// An index or a sum goes to the first word of the output. A filter's count goes after room for every element.
#pragma once
#include <cub/device/device_for.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_transform.cuh>
#include <cuda/execution>
#include <cuda/iterator>

#include "team.cuh"

// Some routes take their scratch memory only from a resource. This one lends what is already allocated.
struct Lender {
  void* scratch;
  void* allocate_sync(size_t bytes, size_t) { return bytes <= SCRATCH_BYTES ? scratch : throw std::bad_alloc(); }
  void deallocate_sync(void*, size_t, size_t) noexcept {}
  void* allocate(cuda::stream_ref, size_t bytes, size_t alignment) { return allocate_sync(bytes, alignment); }
  void deallocate(cuda::stream_ref, void*, size_t, size_t) noexcept {}
  bool operator==(const Lender& other) const { return scratch == other.scratch; }
  bool operator!=(const Lender& other) const { return scratch != other.scratch; }
};

// A call's arguments as CUB takes them. The length is an int, for which CUB's kernels have 32-bit offsets.
struct Floats {
  const float* in;
  float* out;
  int len;
  void* scratch;
  size_t bytes = SCRATCH_BYTES;
  cudaStream_t stream;

  explicit Floats(const Call& call)
      : in(reinterpret_cast<const float*>(call.in)), out(reinterpret_cast<float*>(call.out)), len(call.tiles),
        scratch(call.scratch), stream(call.stream) {}

  template <class T> T* out_as() const { return reinterpret_cast<T*>(out); }

  template <class Determinism> auto requiring(Determinism determinism) const {
    return cuda::std::execution::env{cuda::stream_ref{stream}, cuda::execution::require(determinism),
                                     cuda::std::execution::prop{cuda::mr::get_memory_resource, Lender{scratch}}};
  }
};

template <cudaError_t ROUTE(Floats)> cudaError_t on_floats(const Call& call) {
  return call.tiles <= INT_MAX ? ROUTE(Floats(call)) : cudaErrorInvalidValue;
}

struct Affine {
  __device__ float operator()(float x) const { return x * 2.0f + 1.0f; }
};

struct AffineAt {
  const float* in;
  float* out;
  __device__ void operator()(int i) const { out[i] = Affine{}(in[i]); }
};

inline cudaError_t map_by_transform(Floats a) {
  return cub::DeviceTransform::Transform(a.in, a.out, a.len, Affine{}, cuda::stream_ref{a.stream});
}

inline cudaError_t map_by_index(Floats a) { return cub::DeviceFor::Bulk(a.len, AffineAt{a.in, a.out}, a.stream); }

inline cudaError_t sum_by_tree(Floats a) {
  return cub::DeviceReduce::Sum(a.scratch, a.bytes, a.in, a.out, a.len, a.stream);
}

inline cudaError_t sum_by_atomics(Floats a) {
  return cub::DeviceReduce::Sum(a.in, a.out, a.len, a.requiring(cuda::execution::determinism::not_guaranteed));
}

inline cudaError_t sum_as_segment(Floats a) {
  return cub::DeviceSegmentedReduce::Sum(a.scratch, a.bytes, a.in, a.out, 1, a.len, a.stream);
}

// The index takes two words, of which the first is the low one.
inline cudaError_t argmax_apart(Floats a) {
  return cub::DeviceReduce::ArgMax(a.scratch, a.bytes, a.in, a.out + 2, a.out_as<int64_t>(), a.len,
                                   cuda::stream_ref{a.stream});
}

// CUB has deprecated this form, but it needs fewer launches.
inline cudaError_t argmax_as_pair(Floats a) {
  _CCCL_SUPPRESS_DEPRECATED_PUSH
  return cub::DeviceReduce::ArgMax(a.scratch, a.bytes, a.in, a.out_as<cub::KeyValuePair<int, float>>(), a.len, a.stream);
  _CCCL_SUPPRESS_DEPRECATED_POP
}

inline cudaError_t argmax_as_segment(Floats a) {
  auto* out = a.out_as<cuda::std::pair<int, float>>();
  return cub::DeviceSegmentedReduce::ArgMax(a.scratch, a.bytes, a.in, out, 1, a.len, a.stream);
}

inline cudaError_t scan_by_lookback(Floats a) {
  return cub::DeviceScan::InclusiveSum(a.scratch, a.bytes, a.in, a.out, a.len, a.stream);
}

inline cudaError_t scan_repeatably(Floats a) {
  return cub::DeviceScan::InclusiveSum(a.in, a.out, a.len, a.requiring(cuda::execution::determinism::run_to_run));
}

inline cudaError_t scan_as_segment(Floats a) {
  cuda::constant_iterator<int> begin(0), end(a.len);
  return cub::DeviceSegmentedScan::InclusiveSegmentedSum(a.scratch, a.bytes, a.in, a.out, begin, end, 1, a.stream);
}

struct IsPositive {
  __device__ bool operator()(float x) const { return x > 0.0f; }
};

inline cudaError_t filter_by_select(Floats a) {
  return cub::DeviceSelect::If(a.scratch, a.bytes, a.in, a.out, a.out_as<int>() + a.len, a.len, IsPositive{},
                               cuda::stream_ref{a.stream});
}

template <int COUNT> cudaError_t histogram_even(Floats a) {
  return cub::DeviceHistogram::HistogramEven(a.scratch, a.bytes, a.in, a.out_as<u32>(), COUNT + 1, -1.0f, 1.0f, a.len,
                                             cuda::stream_ref{a.stream});
}
