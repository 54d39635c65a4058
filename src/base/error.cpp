#include "ddim/base/error.h"

#include <c10/util/Exception.h>

#include <sstream>

namespace ddim {

std::string cause_of(const std::exception& error) {
  constexpr size_t kMaxLength = 300;
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  std::istringstream lines(torch_error != nullptr ? torch_error->what_without_backtrace() : error.what());
  std::string cause;
  // The TorchScript interpreter prints its call stack first and the cause last.
  for (std::string line; std::getline(lines, line);) {
    if (cause.empty() || line.find("Error: ") != std::string::npos) cause = line;
  }
  return cause.substr(0, kMaxLength);
}

}  // namespace ddim
