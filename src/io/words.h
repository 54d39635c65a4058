#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ddim {

/// Splits a line as a shell does, with quotes, backslashes and comments, and expands nothing.
std::vector<std::string> split_words(std::string_view line);

/// Without the mark that Windows editors put first. UTF-16 is refused by name.
std::string_view plain_text(std::string_view text);

}  // namespace ddim
