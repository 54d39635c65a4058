#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace ddim {

inline std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

inline std::string trimmed(std::string_view text, std::string_view unwanted = " \t\r\n") {
  const size_t first = text.find_first_not_of(unwanted);
  return first == std::string_view::npos ? ""
                                         : std::string(text.substr(first, text.find_last_not_of(unwanted) + 1 - first));
}

}  // namespace ddim
