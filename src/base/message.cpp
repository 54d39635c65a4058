#include "ddim/base/message.h"

#include "base/text.h"

namespace ddim {
namespace {

std::string between_backticks(std::string_view words) { return fmt::format("`{}`", words); }

std::string (*spelling)(std::string_view) = between_backticks;

}  // namespace

void set_option_spelling(std::string (*spell)(std::string_view option)) { spelling = spell; }

std::string option_name(std::string_view option) { return spelling(option); }

std::string format_message(fmt::string_view format, fmt::format_args arguments) {
  std::string text(format.data(), format.size());
  for (size_t start = text.find('`'); start != std::string::npos; start = text.find('`', start)) {
    const size_t end = text.find('`', start + 1);
    if (end == std::string::npos) break;
    const std::string quoted = text.substr(start + 1, end - start - 1);
    // Several words are a command.
    const std::string shown = quoted.find(' ') == std::string::npos ? option_name(quoted) : between_backticks(quoted);
    text.replace(start, end + 1 - start, shown);
    start += shown.size();
  }
  return printable(fmt::vformat(text, arguments));
}

}  // namespace ddim
