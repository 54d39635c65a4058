#include "runtime/answer_key.h"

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

double AnswerKey::error_of(const Network& network) {
  for (std::future<void>& work : std::exchange(working_, {})) work.get();
  double worst = 0;
  for (size_t i = 0; i < questions_.size(); ++i) {
    const at::Tensor& expected = answers_[i];
    if (!expected.defined() || !all_finite(expected)) continue;
    const at::Tensor found = network(questions_[i]);
    if (found.sizes() != expected.sizes() || !all_finite(found)) return INFINITY;
    const auto error = found.sub(expected).to(at::kDouble).norm().item<double>();
    if (error > 0) worst = std::max(worst, error / expected.to(at::kDouble).norm().item<double>());
  }
  return worst;
}

}  // namespace ddim
