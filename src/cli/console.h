#pragma once

#include <stdexcept>

#include "commands/job.h"
#include "io/json.h"

namespace ddim::cli {

struct ConsoleOptions {
  bool json = false;
  bool quiet = false;
};

struct Interrupted : std::runtime_error {
  explicit Interrupted(int number) : std::runtime_error("interrupted"), signal(number) {}
  int signal;
};

/// Messages go to standard error, with a progress bar if that is a terminal. Once a stage has begun, a signal makes
/// its next progress report throw `Interrupted`, so that unfinished files are removed.
Reporter make_reporter(const ConsoleOptions& options);

/// Lets a signal end the process at once again, as it should while nothing is being written.
void stop_catching_signals();

/// Prints a line to standard error, in place of any progress bar.
void say(std::string_view message);

}  // namespace ddim::cli
