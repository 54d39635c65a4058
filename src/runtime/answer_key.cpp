#include "runtime/answer_key.h"

#include <ATen/ops/cat.h>

#include <cmath>

#include "base/aten_threads.h"
#include "base/finite.h"

namespace ddim {
namespace {

// It gets copies, since it may write to its inputs.
at::Tensor answer_to(const Network& network, std::vector<at::Tensor> inputs) {
  const c10::InferenceMode inference;
  for (at::Tensor& input : inputs) input = input.clone();
  try {
    return network(inputs);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace

AnswerKey::AnswerKey(std::vector<at::Tensor> inputs, at::Tensor answer)
    : questions_{std::move(inputs)}, answers_{std::move(answer)} {}

void AnswerKey::ask(const Network& network, std::span<const std::vector<at::Tensor>> questions, int threads) {
  const size_t first = questions_.size();
  questions_.insert(questions_.end(), questions.begin(), questions.end());
  answers_.resize(questions_.size());
  const auto answer_every = [this, network](size_t start, size_t stride) {
    for (size_t i = start; i < questions_.size(); i += stride) answers_[i] = answer_to(network, questions_[i]);
  };
  if (threads == 1) return answer_every(first, 1);
  for (size_t i = 0; i < std::min<size_t>(threads, questions.size()); ++i) {
    working_.push_back(std::async(std::launch::async, [=] {
      const AtenThreads serial(1);
      answer_every(first + i, threads);
    }));
  }
}

// Two at a time where the engine takes that many, which shows a fault in its batches too.
double AnswerKey::error_of(const Engine& engine) {
  for (std::future<void>& work : std::exchange(working_, {})) work.get();
  std::vector<size_t> counted;
  for (size_t i = 0; i < questions_.size(); ++i) {
    if (answers_[i].defined() && all_finite(answers_[i])) counted.push_back(i);
  }
  const size_t at_once = engine.batch > 1 && counted.size() > 1 ? 2 : 1;
  if (counted.size() % at_once != 0) counted.push_back(counted[0]);
  double worst = 0;
  for (size_t first = 0; first < counted.size(); first += at_once) {
    std::vector<at::Tensor> inputs = questions_[counted[first]];
    for (size_t i = 0; at_once == 2 && i < inputs.size(); ++i)
      inputs[i] = at::cat({inputs[i], questions_[counted[first + 1]][i]});
    const at::Tensor found = engine.run(inputs, engine.threads);
    for (size_t row = 0; row < at_once; ++row) {
      const at::Tensor& expected = answers_[counted[first + row]];
      const at::Tensor own = found.narrow(0, static_cast<int64_t>(row), 1);
      if (own.sizes() != expected.sizes() || !all_finite(own)) return INFINITY;
      const auto error = own.sub(expected).to(at::kDouble).norm().item<double>();
      if (error > 0) worst = std::max(worst, error / expected.to(at::kDouble).norm().item<double>());
    }
  }
  return worst;
}

}  // namespace ddim
