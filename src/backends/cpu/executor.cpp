#include "backends/cpu/executor.h"

#include <ATen/ops/empty.h>

#include <cstring>

#include "backends/cpu/poison.h"

namespace ddim::cpu {
namespace {

constexpr int64_t kStepCacheBytes = 16 << 20;
// What keeping a result takes beyond its own bytes.
constexpr int64_t kEntryBytes = 512;

std::byte* start_of(const at::Tensor& memory) { return static_cast<std::byte*>(memory.data_ptr()); }

// Row `index` of a contiguous batch.
std::string_view row_of(const at::Tensor& batch, int64_t index) {
  const size_t bytes = batch.nbytes() / batch.size(0);
  return {static_cast<const char*>(batch.const_data_ptr()) + index * bytes, bytes};
}

std::string key_of(const Routine& prelude, const std::vector<at::Tensor>& inputs, int64_t image) {
  std::string key;
  for (const auto& input : prelude.inputs) key += row_of(inputs.at(input.first), image);
  return key;
}

void fill_inputs(const Routine& routine, const Frame& frame, const std::vector<at::Tensor>& inputs, int64_t image) {
  for (const auto& [index, slot] : routine.inputs) {
    const at::Tensor& input = inputs.at(index);
    TORCH_CHECK(
        input.scalar_type() == slot.type && input.sizes().slice(1) == at::IntArrayRef(slot.layout.sizes).slice(1),
        "an input differs in type or shape from the one that the model was compiled for");
    const std::string_view row = row_of(input, image);
    std::memcpy(slot.address.in<char>(frame), row.data(), row.size());
  }
}

}  // namespace

Network Executor::bind(std::vector<at::Tensor> fixed, int threads) {
  if (threads > team_->size()) {
    team_ = std::make_unique<Team>(threads);
    scratch_.resize(threads);
  }
  for (at::Tensor& input : fixed) input = input.contiguous();
  return [this, fixed, threads, by_request = std::vector<at::Tensor>()](std::vector<at::Tensor> inputs) mutable {
    const c10::InferenceMode inference;
    threads_ = threads;
    const bool request_is_fixed = std::ranges::all_of(
        program_.by_request.inputs, [&](const auto& input) { return input.first >= std::ssize(inputs); });
    for (at::Tensor& input : inputs) input = input.contiguous();
    inputs.insert(inputs.end(), fixed.begin(), fixed.end());
    if (std::ssize(by_request) != inputs[0].size(0) || !request_is_fixed) by_request = results_by_request(inputs);
    return call(inputs, by_request);
  };
}

// Keeping the last request's results serves a row that all images share, and lets memory stay flat.
std::vector<at::Tensor> Executor::results_by_request(const std::vector<at::Tensor>& inputs) {
  auto since = Clock::now();
  Kept earlier = std::exchange(last_request_, {});
  std::vector<at::Tensor> results;
  for (int64_t i = 0; i < inputs[0].size(0); ++i) {
    std::string key = key_of(program_.by_request, inputs, i);
    last_request_.insert(earlier.extract(key));
    results.push_back(result_of(program_.by_request, last_request_, std::move(key), inputs, i));
  }
  charge(program_.by_image.tasks.size() + 1, since);
  return results;
}

at::Tensor Executor::result_of(const Routine& prelude, Kept& kept, std::string key,
                               const std::vector<at::Tensor>& inputs, int64_t image) {
  if (const auto found = kept.find(key); found != kept.end()) return found->second;
  at::Tensor result = at::empty({prelude.kept_bytes}, at::kByte);
  const Frame frame{arena_.reserve<std::byte>(prelude.bytes), start_of(result), start_of(result)};
  fill_inputs(prelude, frame, inputs, image);
  run(prelude, {&frame, 1});
  kept.emplace(std::move(key), result);
  return result;
}

at::Tensor Executor::call(const std::vector<at::Tensor>& inputs, const std::vector<at::Tensor>& by_request) {
  const int64_t count = inputs[0].size(0);
  const Routine& routine = program_.by_image;
  if (std::ssize(steps_) * (program_.by_step.kept_bytes + kEntryBytes) > kStepCacheBytes) steps_.clear();
  frames_.resize(count);
  auto since = Clock::now();
  for (int64_t i = 0; i < count; ++i) {
    frames_[i].step = start_of(result_of(program_.by_step, steps_, key_of(program_.by_step, inputs, i), inputs, i));
    frames_[i].request = start_of(by_request[i]);
  }
  charge(routine.tasks.size(), since);
  // The preludes have worked in the same arena.
  std::byte* const arena = arena_.reserve<std::byte>(count * routine.bytes);
  for (int64_t i = 0; i < count; ++i) {
    frames_[i].image = arena + i * routine.bytes;
    fill_inputs(routine, frames_[i], inputs, i);
  }
  run(routine, frames_);
  if (timings_ != nullptr) timings_->images += count;

  const Slot& output = routine.outputs[0];
  Shape shape = output.layout.sizes;
  const int64_t floats = graph::element_count(shape);
  shape[0] = count;
  at::Tensor answer = at::empty(shape, at::kFloat);
  for (int64_t i = 0; i < count; ++i)
    std::copy_n(output.array().in(frames_[i]), floats, answer.data_ptr<float>() + i * floats);
  return answer;
}

void Executor::run(const Routine& routine, std::span<const Frame> frames) {
  float* const shared = shared_.reserve<float>(routine.shared_floats);
  auto since = Clock::now();
  for (size_t i = 0; i < routine.tasks.size(); ++i) {
    const Task& task = routine.tasks[i];
    const PoisonedGaps gaps(frames, routine.bytes, task.in_use);
    const int shares = std::min(team_->useful_shares(), threads_);
    const int64_t phases = task.phases ? task.phases(std::ssize(frames), shares) : 1;
    for (int64_t phase = 0; phase < phases; ++phase) {
      const auto work = [=, &task, scratch = scratch_.data()](int rank, int member) {
        task.run({frames, shares, rank, phase, scratch[member], shared});
      };
      team_->run(shares, std::cref(work));
    }
    if (&routine == &program_.by_image) charge(i, since);
  }
}

void Executor::charge(size_t task, Clock::time_point& since) const {
  if (timings_ == nullptr) return;
  const Clock::time_point start = std::exchange(since, Clock::now());
  timings_->nanoseconds[task] += std::chrono::nanoseconds(since - start).count() * threads_;
}

}  // namespace ddim::cpu
