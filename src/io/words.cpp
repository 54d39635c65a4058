#include "io/words.h"

#include <cctype>
#include <utility>

#include "base/text.h"
#include "ddim/base/error.h"

namespace ddim {

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word && letter == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    // A backslash before anything else stays, as one in a path must.
    const std::string_view escapable = quote == 0 ? " \"'\\#" : quote == '"' ? "\"\\" : "";
    if (letter == '\\' && i + 1 < line.size() && escapable.find(line[i + 1]) != std::string_view::npos) {
      words.back() += line[++i];
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (quote != 0 && letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) throw UsageError("a {} is never closed", quote);
  return words;
}

std::string_view plain_text(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (text.find('\0') != std::string_view::npos) throw Error("it is UTF-16 or not text at all; save it as UTF-8");
  // Such lines would be read as one.
  if (text.find('\n') == std::string_view::npos && trimmed(text).find('\r') != std::string::npos)
    throw Error("its lines end in CR alone; save it with LF or CRLF");
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace ddim
