#include "backends/cpu/executor.h"

#include <ATen/ops/empty.h>

#include <chrono>
#include <cstring>
#include <unordered_map>

#include "backends/cpu/layers/team.h"

namespace ddim::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Row `index` of a contiguous batch.
std::string_view row_of(const at::Tensor& batch, int64_t index) {
  const size_t bytes = batch.nbytes() / batch.size(0);
  return {static_cast<const char*>(batch.const_data_ptr()) + index * bytes, bytes};
}

class Executor {
 public:
  Executor(std::shared_ptr<const Program> program, int threads, std::shared_ptr<Timings> timings)
      : program_(std::move(program)), timings_(std::move(timings)), team_(threads), scratch_(threads) {}

  at::Tensor operator()(std::vector<at::Tensor> inputs) {
    for (at::Tensor& input : inputs) input = input.contiguous();
    const int64_t count = inputs[0].size(0);
    const Routine& routine = program_->by_image;
    if (std::ssize(steps_) * program_->by_step.bytes > kStepCacheBytes) steps_.clear();
    std::byte* const arena = arena_.reserve<std::byte>(count * routine.bytes);
    frames_.resize(count);
    auto since = Clock::now();
    for (int64_t i = 0; i < count; ++i) frames_[i] = {arena + i * routine.bytes, step_values(inputs, i)};
    charge(routine.tasks.size(), since);
    for (int64_t i = 0; i < count; ++i) fill_inputs(routine, frames_[i], inputs, i);
    run(routine, frames_);
    if (timings_) timings_->images += count;

    const Slot& output = routine.outputs[0];
    Shape shape = output.layout.sizes;
    const int64_t floats = graph::element_count(shape);
    shape[0] = count;
    at::Tensor answer = at::empty(shape, at::kFloat);
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(output.array().in(frames_[i]), floats, answer.data_ptr<float>() + i * floats);
    return answer;
  }

 private:
  static constexpr int64_t kStepCacheBytes = 16 << 20;

  static void fill_inputs(const Routine& routine, const Frame& frame, const std::vector<at::Tensor>& inputs,
                          int64_t image) {
    for (const auto& [index, slot] : routine.inputs) {
      const at::Tensor& input = inputs.at(index);
      TORCH_CHECK(
          input.scalar_type() == slot.type && input.sizes().slice(1) == at::IntArrayRef(slot.layout.sizes).slice(1),
          "an input differs in type or shape from the one that the model was compiled for");
      const std::string_view row = row_of(input, image);
      std::memcpy(slot.address.in<char>(frame), row.data(), row.size());
    }
  }

  void charge(size_t task, Clock::time_point& since) const {
    if (!timings_) return;
    const Clock::time_point start = std::exchange(since, Clock::now());
    timings_->nanoseconds[task] += std::chrono::nanoseconds(since - start).count() * team_.size();
  }

  void run(const Routine& routine, std::span<const Frame> frames) {
    float* const shared = shared_.reserve<float>(routine.shared_floats);
    auto since = Clock::now();
    for (size_t i = 0; i < routine.tasks.size(); ++i) {
      const Task& task = routine.tasks[i];
      const int shares = team_.useful_shares();
      const int64_t phases = task.phases ? task.phases(std::ssize(frames), shares) : 1;
      for (int64_t phase = 0; phase < phases; ++phase) {
        const auto work = [=, &task, scratch = scratch_.data()](int rank, int member) {
          task.run({frames, shares, rank, phase, scratch[member], shared});
        };
        team_.run(shares, std::cref(work));
      }
      if (&routine == &program_->by_image) charge(i, since);
    }
  }

  std::byte* step_values(const std::vector<at::Tensor>& inputs, int64_t image) {
    const Routine& routine = program_->by_step;
    std::string key;
    for (const auto& input : routine.inputs) key += row_of(inputs.at(input.first), image);
    auto found = steps_.find(key);
    if (found == steps_.end()) {
      const at::Tensor memory = at::empty({routine.bytes}, at::kByte);
      const Frame frame{static_cast<std::byte*>(memory.data_ptr()), nullptr};
      fill_inputs(routine, frame, inputs, image);
      run(routine, {&frame, 1});
      found = steps_.emplace(key, memory).first;
    }
    return static_cast<std::byte*>(found->second.data_ptr());
  }

  std::shared_ptr<const Program> program_;
  std::shared_ptr<Timings> timings_;
  Team team_;
  std::vector<Scratch> scratch_;
  Pages arena_;
  Pages shared_;
  std::vector<Frame> frames_;
  std::unordered_map<std::string, at::Tensor> steps_;
};

}  // namespace

Network open_executor(std::shared_ptr<const Program> program, int threads, std::shared_ptr<Timings> timings) {
  return [executor = std::make_shared<Executor>(std::move(program), threads, std::move(timings))](
             const std::vector<at::Tensor>& inputs) {
    const c10::InferenceMode inference;
    return (*executor)(inputs);
  };
}

int64_t preferred_batch(const Program& program) {
  // More images spread the cost of fetching the weights, until their own memory is the greater cost.
  constexpr int64_t kMaxBatch = 8;
  constexpr int64_t kMaxArenaBytes = 128 << 20;
  return std::clamp<int64_t>(std::min(program.weights.bytes_taken() / 6, kMaxArenaBytes) / program.by_image.bytes, 1,
                             kMaxBatch);
}

}  // namespace ddim::cpu
