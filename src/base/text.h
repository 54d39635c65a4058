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

/// With control characters but the line break written out, since a file's text must not steer a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string shown;
  for (const unsigned char letter : text) {
    if (std::iscntrl(letter) == 0 || letter == '\n') {
      shown += static_cast<char>(letter);
    } else {
      shown += {'\\', 'x', kDigits[letter / 16], kDigits[letter % 16]};
    }
  }
  return shown;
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
