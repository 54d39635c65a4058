// Ten times a second, times either a request of four steps or the same four network calls alone.
// Usage: ddim_time_requests POLICY.pt VALUES-IN-AN-OBSERVATION REQUESTS

#include <ATen/Parallel.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randn.h>

#include <thread>

#include "base/machine.h"
#include "base/stopwatch.h"
#include "ddim/ddim.h"

namespace ddim {
namespace {

using namespace std::chrono_literals;

double percentile(std::vector<double> seconds, size_t percent) {
  std::ranges::sort(seconds);
  return 1e3 * seconds[seconds.size() * percent / 100];
}

// Only the calls are timed: their inputs and their worker are ready beforehand.
double time_bare_calls(const Sampler& sampler, const Plan& plan, const at::Tensor& observation) {
  Shape shape = sampler.training().shape;
  shape.insert(shape.begin(), 1);
  std::vector<std::vector<at::Tensor>> calls;
  for (const Step& step : plan) calls.push_back({at::randn(shape), at::full({1}, step.timestep, at::kLong)});
  double seconds = 0;
  sampler.engine().with_worker(sampler.engine().threads, [&](const Worker& worker) {
    const Network network = worker.bind({observation});
    const Stopwatch stopwatch;
    for (const std::vector<at::Tensor>& inputs : calls) network(inputs);
    seconds = stopwatch.seconds();
  });
  return seconds;
}

void time_requests(const std::string& policy, int64_t values, int count) {
  const Sampler sampler(load_model(policy), {.conditions = {at::randn({1, values})}});
  const Plan plan = make_solver(sampler.training(), {.steps = 4}, sampler.traits()).plan;
  std::vector<double> requests(count);
  std::vector<double> bare(count);
  std::vector<double> megabytes(count);
  auto next = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) {
    const Images request{.first = i, .count = 1, .conditions = {at::randn({1, values})}};
    std::this_thread::sleep_until(next += 100ms);
    const Stopwatch stopwatch;
    sampler.sample(plan, request);
    requests[i] = stopwatch.seconds();
    std::this_thread::sleep_until(next += 100ms);
    bare[i] = time_bare_calls(sampler, plan, at::randn({1, values}));
    megabytes[i] = 1e-6 * static_cast<double>(resident_memory());
  }
  fmt::print("{:.2f} | {:.2f} | {:.2f} | {:.1f}% | {:.1f} / {:.1f} |\n", percentile(requests, 50),
             percentile(requests, 99), percentile(bare, 50),
             100 * (percentile(requests, 50) / percentile(bare, 50) - 1), megabytes[count / 100], megabytes.back());
}

}  // namespace
}  // namespace ddim

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  at::set_num_threads(1);
  ddim::time_requests(argv[1], std::stoi(argv[2]), std::stoi(argv[3]));
}
