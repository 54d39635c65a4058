#include <cudaTypedefs.h>

#include <algorithm>

#include "backends/cuda/nvidia/overlapping_launch.h"
#include "backends/cuda/nvidia/start_kernel.h"
#include "backends/cuda/nvidia/tile_activating.h"
#include "backends/cuda/nvidia/tile_loading.h"
#include "backends/cuda/nvidia/tile_summing.h"

namespace ddim::cuda {
namespace hopper {
namespace {

constexpr int kThreads = 3 * kGroupThreads;
constexpr int kSharedBytes = 227 * 1024;

template <class T, int kLines>
__global__ void __launch_bounds__(kThreads, 1) convolve_tiles(const __grid_constant__ TilePlan plan) {
  extern __shared__ __align__(1024) char shared[];
  const Pipeline pipeline{plan, __shfl_sync(~0U, static_cast<uint32_t>(__cvta_generic_to_shared(shared)), 0)};
  const int thread = threadIdx.x;
  cudaTriggerProgrammaticLaunchCompletion();
  if (thread < kMaxStages) {
    pipeline.loaded(thread).expect_arrivals(1);
    pipeline.activated(thread).expect_arrivals(kActivatingWarps);
    pipeline.stage_used(thread).expect_arrivals(kGroupWarps * plan.job.tile.sharing);
  }
  if (thread < 2 * kMaxSlots) {
    pipeline.filled(thread / kMaxSlots, thread % kMaxSlots).expect_arrivals(1);
    pipeline.slot_used(thread / kMaxSlots, thread % kMaxSlots).expect_arrivals(kGroupWarps);
  }
  publish_writes();
  __syncthreads();
  // The shuffle tells the compiler that a warp's threads agree.
  const int warp = __shfl_sync(~0U, thread / kWarp, 0);
  if (warp >= kGroupWarps) {
    take_registers<200>();
    sum_items<T, kLines>(pipeline, warp / kGroupWarps - 1, thread % kGroupThreads);
  } else {
    give_up_registers<104>();
    if (warp < kActivatingWarps) {
      activate_items<T>(pipeline, thread);
    } else if (is_elected()) {
      load_items<T>(pipeline);
    }
  }
}

// The driver's library is found at run time, so that ddim starts without one.
bool describe_boxes(const ConvolveTiles& job, const ConvolveTiles::Source& source, int value_bytes,
                    CUtensorMap& boxes) {
  static const auto encode = [] {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
  }();
  const auto unsigned_all = []<class Unsigned>(Unsigned, auto... values) {
    return std::array{static_cast<Unsigned>(values)...};
  };
  const int rim = has_rim(source) ? 2 : 0;
  const auto sizes = unsigned_all(cuuint64_t{}, source.map.channels, source.width, job.images, source.height);
  auto strides = unsigned_all(cuuint64_t{}, source.map.pixel_stride * value_bytes,
                              source.map.image_stride * value_bytes, source.row_stride * value_bytes);
  // An axis of length 1 comes with a stride of 0, which the driver's documents do not promise to take.
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (sizes[axis + 1] == 1) strides[axis] = kPieceBytes;
  }
  const auto box =
      unsigned_all(cuuint32_t{}, kChunkBytes / value_bytes, kTileWidth + rim, job.tile.images, job.tile.rows() + rim);
  constexpr std::array<cuuint32_t, 4> kEvery{1, 1, 1, 1};
  // The tensor cores would cut off the digits that TF32 lacks, where the copy engine rounds.
  const CUtensorMapDataType type = value_bytes == 2          ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : source.first_scale >= 0 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                                                             : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  return encode != nullptr &&
         encode(&boxes, type, 4, source.map.data, sizes.data(), strides.data(), box.data(), kEvery.data(),
                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

Walk walk_over(const ConvolveTiles::Source& source, const TileShape& tile, int end_chunk) {
  if (!has_rim(source)) return {end_chunk, 1, kTileWidth * kPieces, {}};
  Walk walk{end_chunk, 0, kRimmedWidth * kPieces, {}};
  for (unsigned tap = 0; tap < 9; ++tap) {
    if ((source.taps >> tap & 1U) != 0)
      walk.offsets[walk.taps++] = tap / 3 * tile.images * walk.line_pieces + tap % 3 * kPieces;
  }
  return walk;
}

template <class T, int kLines>
cudaError_t start(const ConvolveTiles& job, cudaStream_t stream) {
  TilePlan plan{.job = job, .items = static_cast<int>(job.items())};
  for (int i = 0; i < job.source_count; ++i) {
    if (!describe_boxes(job, job.sources[i], sizeof(T), plan.boxes[i])) return cudaErrorInvalidValue;
    const int chunks = divide_up(job.sources[i].map.channels, kChunk<T>);
    plan.walks[i] = walk_over(job.sources[i], job.tile, plan.chunks += chunks);
    plan.steps += chunks * plan.walks[i].taps;
  }
  const int blocks = std::min(plan.items, job.multiprocessors);
  plan.lead = job.tile.sharing == 1 ? plan.chunks : std::min(plan.items > blocks ? 2 : 1, divide_up(plan.chunks, 2));
  // A step on a small tile is short, so more weights have to be on their way.
  plan.slots = std::clamp(192 / kLines, 8, kMaxSlots);
  plan.stage_bytes = round_up((kLines + 2 * job.tile.images) * kRimmedWidth * kChunkBytes, 512) + kScaleBytes;
  plan.stages =
      std::min((kSharedBytes - Pipeline::kBarrierBytes - 2 * plan.slots * kStepBytes) / plan.stage_bytes, kMaxStages);
  const auto kernel = convolve_tiles<T, kLines>;
  const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  return error != cudaSuccess ? error : launch_overlapping(kernel, blocks, kThreads, kSharedBytes, stream, plan);
}

template <class T>
cudaError_t start_any(const ConvolveTiles& job, cudaStream_t stream) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    constexpr std::array kStarts{start<T, kTileLines[kIndex]>...};
    return kStarts.at(std::ranges::find(kTileLines, job.tile.lines) - kTileLines.begin())(job, stream);
  }(std::make_index_sequence<kTileLines.size()>());
}

}  // namespace
}  // namespace hopper

cudaError_t start_tiles(const ConvolveTiles& job, Storage storage, cudaStream_t stream) {
  if (storage == Storage::kFloat32) return hopper::start_any<float>(job, stream);
  return storage == Storage::kFloat16 ? hopper::start_any<c10::Half>(job, stream)
                                      : hopper::start_any<c10::BFloat16>(job, stream);
}

}  // namespace ddim::cuda
