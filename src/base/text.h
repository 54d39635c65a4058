#pragma once

#include <cctype>
#include <cstdint>
#include <string>
#include <string_view>

namespace ddim {

inline std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// "1 step" or "2 steps".
inline std::string counted(int64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

inline std::string trimmed(std::string_view text, std::string_view unwanted = " \t\r\n") {
  const size_t first = text.find_first_not_of(unwanted);
  return first == std::string_view::npos ? ""
                                         : std::string(text.substr(first, text.find_last_not_of(unwanted) + 1 - first));
}

}  // namespace ddim
