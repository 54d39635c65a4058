// Runs the CUDA kernels' own source on the CPU, a block at a time.

#include "backends/cuda/simulated/driver.h"

#include <barrier>
#include <cstring>
#include <thread>

#include "backends/cuda/driver.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/simulated/memory.h"
#include "backends/cuda/simulated/tiles.h"

namespace ddim::simulated {
namespace {

bool threads_are_real = false;

// One real thread's part in a block, or without a barrier the whole block.
struct Block {
  int index;
  int first;
  int end;
  std::barrier<>* barrier;

  template <class Phase>
  void each_thread(const Phase& phase) const {
    for (int thread = first; thread < end; ++thread) phase(thread);
    if (barrier != nullptr) barrier->arrive_and_wait();
  }
};

template <class Kernel, class Arguments>
void run_blocks(const Arguments& arguments) {
  const int blocks = Kernel::blocks(arguments);
  TORCH_CHECK(blocks > 0, "a launch needs a block");
  // Shared memory starts as rubbish.
  const auto shared = std::make_unique<typename Kernel::Shared>();
  const auto spoil = [&] { std::memset(static_cast<void*>(shared.get()), 0xff, sizeof(*shared)); };
  std::barrier barrier(Kernel::kThreads);
  const auto run = [&](int first, int end) {
    for (int index = 0; index < blocks; ++index) {
      const Block block{index, first, end, threads_are_real ? &barrier : nullptr};
      block.each_thread([&](int thread) {
        if (thread == 0) spoil();
      });
      Kernel::run(arguments, block, *shared);
    }
  };
  if (!threads_are_real) return run(0, Kernel::kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(Kernel::kThreads);
  for (int thread = 0; thread < Kernel::kThreads; ++thread) threads.emplace_back(run, thread, thread + 1);
}

// Makes a launch's pointers ones that the CPU can follow.
struct Translate {
  int64_t alignment;

  template <class... T>
  static void pointers(T*&... all) {
    ((all = static_cast<T*>(behind(all))), ...);
  }

  void map(cuda::Map& map) const {
    pointers(map.data);
    TORCH_CHECK(reinterpret_cast<uintptr_t>(map.data) % alignment == 0, "misaligned address");
  }

  const char* operator()(cuda::Finish& job) const {
    for (cuda::Map* each : {&job.from, &job.residual, &job.to}) map(*each);
    pointers(job.bias.data, job.moments);
    return job.to.data != nullptr ? "finish" : "moments";
  }

  const char* operator()(cuda::GroupScales& job) const {
    for (cuda::GroupScales::Part& part : job.parts) pointers(part.moments);
    pointers(job.scale.data, job.shift.data, job.scales, job.shifts);
    return "group_scales";
  }

  const char* operator()(cuda::PixelScales& job) const {
    for (cuda::Map& part : job.parts) map(part);
    pointers(job.pairs);
    return "pixel_scales";
  }

  const char* operator()(cuda::Prepare& job) const {
    for (cuda::Map& part : job.parts) map(part);
    map(job.to);
    pointers(job.pixel_scales, job.scale.data, job.shift.data);
    return "prepare";
  }

  const char* operator()(cuda::ConvolveTiles& job) const {
    for (cuda::ConvolveTiles::Source& source : job.sources) map(source.map);
    pointers(job.scales.data, job.shifts.data, job.weights, job.bias.data, job.residual.data, job.to.data, job.moments);
    return "convolve_tiles";
  }
};

class Driver final : public cuda::Driver {
 public:
  Driver() noexcept {
    cuda::register_driver(kType, *this);
    // Its own convolutions do not round, so that tests can be strict.
    at::globalContext().setAllowTF32CuDNN(false);
  }

  // It claims more than it may give, as a GPU does that other programs use too.
  cuda::DeviceFacts describe(at::Device /*device*/) const override {
    return {"Simulated GPU", "sm_sim", int64_t{8} << 30U, 4, true};
  }

  void launch(const cuda::Launch& given) const override {
    cuda::Launch launch = given;
    const char* name = std::visit(Translate{launch.channels_at_once == cuda::kWide ? 16 : 2}, launch.arguments);
    start(name, [launch] {
      if (const auto* job = std::get_if<cuda::ConvolveTiles>(&launch.arguments)) convolve_tiles(*job, launch.storage);
      cuda::with_kernel(launch, []<class Kernel>(Kernel, const auto& arguments) { run_blocks<Kernel>(arguments); });
    });
  }

  cuda::Replay record(const std::function<void()>& work) const override { return simulated::record(work); }
};

const Driver kDriver;

}  // namespace

void use_real_threads(bool real) { threads_are_real = real; }

}  // namespace ddim::simulated
