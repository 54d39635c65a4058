#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace ddim {

/// For a program whose users know the options by other names. Call it before any other thread uses ddim.
void set_option_spelling(std::string (*spell)(std::string_view option));

/// As messages show it: `train_steps`, unless the program has set another spelling.
std::string option_name(std::string_view option);

std::string format_message(fmt::string_view format, fmt::format_args arguments);

/// Like `fmt::format`, where a word between backticks is an option. The arguments may be a user's text, and are left
/// as they are.
template <class... Args>
std::string message(fmt::format_string<Args...> format, Args&&... args) {
  return format_message(format.get(), fmt::make_format_args(args...));
}

}  // namespace ddim
