// The query of examples/query.rs on CUB. A tile here is one row of four words.
//
// The input is the columns day, product, units and price, one after another. The output is the number of
// totals, a spare word, and the totals.
#pragma once
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/std/bit>
#include <cuda/std/tuple>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include "team.cuh"

#define OR_RETURN(CALL) if (cudaError_t error = CALL) return error

struct Total {
  uint64_t product, sold, revenue;
};

struct IsInSeason {
  __host__ __device__ bool operator()(u32 day) const { return day >= 90 && day < 270; }
};

// A sale's units and price sort as one value.
struct Packed {
  template <class Row> __host__ __device__ cuda::std::tuple<u32, uint2> operator()(const Row& row) const {
    return {cuda::std::get<0>(row), uint2{cuda::std::get<1>(row), cuda::std::get<2>(row)}};
  }
};

struct TotalOfSale {
  template <class Row> __host__ __device__ Total operator()(const Row& row) const {
    uint2 sale = cuda::std::get<1>(row);
    return {cuda::std::get<0>(row), sale.x, uint64_t(sale.x) * sale.y};
  }
};

struct AddTotals {
  __host__ __device__ Total operator()(Total a, Total b) const {
    return {b.product, a.sold + b.sold, a.revenue + b.revenue};
  }
};

struct SellsBetter {
  __host__ __device__ bool operator()(Total a, Total b) const {
    return a.sold != b.sold ? a.sold > b.sold : a.revenue > b.revenue;
  }
};

// CUB takes each length from the host.
inline cudaError_t fetch_count(const Call& call, int& count) {
  OR_RETURN(cudaMemcpyAsync(&count, call.out, sizeof count, cudaMemcpyDeviceToHost, call.stream));
  return cudaStreamSynchronize(call.stream);
}

inline cudaError_t best_sellers(const Call& call) {
  // Two copies each of the sales and their products, then CUB's own scratch.
  size_t rows = call.tiles, room = (rows + 63) / 64 * 64;
  if (24 * room >= SCRATCH_BYTES || rows < 1024) return cudaErrorInvalidValue;
  uint2* start = static_cast<uint2*>(call.scratch);
  cub::DoubleBuffer<uint2> sales(start, start + room);
  u32* keys = reinterpret_cast<u32*>(start + 2 * room);
  cub::DoubleBuffer<u32> products(keys, keys + room);
  void* scratch = start + 3 * room;
  size_t bytes = SCRATCH_BYTES - 24 * room;
  auto kept = [&] { return thrust::make_zip_iterator(products.Current(), sales.Current()); };
  int count, *counted = reinterpret_cast<int*>(call.out), bits = cuda::std::bit_width((rows / 1024 - 1) | 1);
  Total* totals = reinterpret_cast<Total*>(call.out + 2);

  auto table = thrust::make_zip_iterator(call.in + rows, call.in + 2 * rows, call.in + 3 * rows);
  OR_RETURN(cub::DeviceSelect::FlaggedIf(scratch, bytes, thrust::make_transform_iterator(table, Packed{}), call.in,
                                         kept(), counted, int(rows), IsInSeason{}, call.stream));
  OR_RETURN(fetch_count(call, count));
  OR_RETURN(cub::DeviceRadixSort::SortPairs(scratch, bytes, products, sales, count, 0, bits, call.stream));
  OR_RETURN(cub::DeviceReduce::ReduceByKey(scratch, bytes, products.Current(), products.Alternate(),
                                           thrust::make_transform_iterator(kept(), TotalOfSale{}), totals, counted,
                                           AddTotals{}, count, call.stream));
  OR_RETURN(fetch_count(call, count));
  return cub::DeviceMergeSort::StableSortKeys(scratch, bytes, totals, count, SellsBetter{}, call.stream);
}
