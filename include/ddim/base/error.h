#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "ddim/base/message.h"

namespace ddim {

/// A failure whose `message` names its cause and remedy.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(message<Args...>(format, std::forward<Args>(args)...)) {}
};

/// The request itself is wrong, as opposed to a file or the machine.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The one line of an exception that says what went wrong, without LibTorch's stack dump.
std::string cause_of(const std::exception& error);

/// Runs `read`, and puts `origin` in front of any `Error` that it throws.
template <class Read>
auto within(std::string_view origin, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error("{}: {}", origin, error.what());
  }
}

}  // namespace ddim
