// A robot's control loop: ten times a second, a diffusion policy turns the latest observation into a run of actions.
// Usage: control_loop POLICY.pt VALUES-IN-AN-OBSERVATION TICKS

#include <ATen/ops/arange.h>
#include <ddim/ddim.h>

#include <chrono>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Stands in for the sensors. It has one row, as the request has one sample.
at::Tensor observe(int64_t values, int tick) {
  return at::arange(values, at::kFloat).add(0.1 * tick).sin().unsqueeze(0);
}

// Stands in for the motors. A robot takes the first few actions, and then plans again.
void act(const at::Tensor& actions, std::chrono::duration<double, std::milli> delay) {
  fmt::print("action {:.4f} after {:.2f} ms\n", actions.flatten()[0].item<double>(), delay.count());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw ddim::UsageError("usage: control_loop POLICY.pt VALUES-IN-AN-OBSERVATION TICKS");
  const int64_t values = std::stoi(argv[2]);

  // This is the slow part, and is done once. The first request shows which inputs the model takes.
  ddim::Images request{.count = 1, .conditions = {observe(values, 0)}};
  const ddim::Sampler sampler(ddim::load_model(argv[1]), request);
  const ddim::Plan plan = ddim::make_solver(sampler.training(), {.steps = 4}, sampler.traits()).plan;

  const Clock::time_point start = Clock::now();
  for (int tick = 0; tick < std::stoi(argv[3]); ++tick) {
    std::this_thread::sleep_until(start + tick * 100ms);
    // Each tick takes the noise of another image of the seed.
    request.first = tick;
    request.conditions = {observe(values, tick)};
    const Clock::time_point asked = Clock::now();
    const at::Tensor actions = sampler.sample(plan, request);
    act(actions, Clock::now() - asked);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
