#include "cpu/executor.h"

#include <ATen/ops/empty.h>

#include <chrono>
#include <cstring>
#include <unordered_map>

#include "graph/interpreter.h"

namespace ddim::cpu {
namespace {

using Clock = std::chrono::steady_clock;

class Executor {
 public:
  Executor(std::shared_ptr<const Program> program, int threads, std::shared_ptr<Timings> timings)
      : program_(std::move(program)), timings_(std::move(timings)), team_(threads), scratch_(threads) {}

  at::Tensor operator()(const std::vector<at::Tensor>& inputs) {
    const int64_t count = inputs[0].size(0);
    auto since = Clock::now();
    set_frames(inputs, count);
    charge(program_->stages.size(), since);
    for (const auto& [index, slot] : program_->inputs) {
      const at::Tensor rows = inputs[index].to(slot.type).contiguous();
      const size_t bytes = rows.nbytes() / count;
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(slot.address.in<std::byte>(frames_[i]),
                    static_cast<const std::byte*>(rows.const_data_ptr()) + i * bytes, bytes);
      }
    }
    float* const shared = shared_.reserve<float>(program_->shared_floats);
    team_.run([&](int rank) { run_stages({frames_, team_, rank, scratch_[rank], shared}); });
    if (timings_) timings_->images += count;

    Shape shape = program_->output.layout.sizes;
    const int64_t floats = graph::element_count(shape);
    shape[0] = count;
    at::Tensor answer = at::empty(shape, at::kFloat);
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(program_->output.array().in(frames_[i]), floats, answer.data_ptr<float>() + i * floats);
    return answer;
  }

 private:
  static constexpr int64_t kStepCacheBytes = 16 << 20;

  void charge(size_t stage, Clock::time_point& since) const {
    if (!timings_) return;
    const Clock::time_point start = std::exchange(since, Clock::now());
    timings_->nanoseconds[stage] += std::chrono::nanoseconds(since - start).count() * team_.size();
  }

  void run_stages(const Pass& pass) {
    auto since = Clock::now();
    for (size_t i = 0; i < program_->stages.size(); ++i) {
      program_->stages[i].run(pass);
      team_.barrier();
      if (pass.rank == 0) charge(i, since);
    }
  }

  void set_frames(const std::vector<at::Tensor>& inputs, int64_t count) {
    if (std::ssize(steps_) * program_->step_bytes > kStepCacheBytes) steps_.clear();
    std::byte* const arena = arena_.reserve<std::byte>(count * program_->image_bytes);
    frames_.resize(count);
    for (int64_t i = 0; i < count; ++i) frames_[i] = {arena + i * program_->image_bytes, step_values(inputs, i)};
  }

  // Computed for one timestep and label at a time, so that they do not depend on the rest of the batch.
  std::byte* step_values(const std::vector<at::Tensor>& inputs, int64_t image) {
    std::string key;
    for (const int index : program_->step_inputs) {
      const at::Tensor& input = inputs[index];
      key.append(static_cast<const char*>(input.const_data_ptr()) + image * input.stride(0) * input.element_size(),
                 input.element_size());
    }
    auto found = steps_.find(key);
    if (found == steps_.end()) {
      std::vector<at::Tensor> own(inputs.size());
      for (const int index : program_->step_inputs) own[index] = inputs[index].narrow(0, image, 1).clone();
      const std::vector<at::Tensor> values = graph::interpret(program_->step_graph, own);
      const at::Tensor memory = at::empty({program_->step_bytes}, at::kByte);
      for (size_t i = 0; i < values.size(); ++i)
        program_->step_slots[i].in({nullptr, static_cast<std::byte*>(memory.data_ptr())}).copy_(values[i]);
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
  return std::clamp<int64_t>(std::min(program.weights.bytes_taken() / 2, kMaxArenaBytes) / program.image_bytes, 1,
                             kMaxBatch);
}

}  // namespace ddim::cpu
