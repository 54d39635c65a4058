#pragma once

#include <functional>
#include <string_view>

namespace ddim {

/// Receives what the user should know but that stops nothing.
using Notify = std::function<void(std::string_view message)>;

inline void ignore(std::string_view /*message*/) {}

/// Told the share of the work that is done, from one thread at a time. It may throw to cancel.
using Progress = std::function<void(double share)>;

/// How long work talks to its user.
struct Reporter {
  Notify notify = ignore;
  /// Starts a new stage of the work.
  std::function<Progress(std::string_view title)> stage = [](std::string_view) -> Progress { return [](double) {}; };
};

}  // namespace ddim
