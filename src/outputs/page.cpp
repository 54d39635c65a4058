#include "outputs/page.h"

#include "io/file.h"
#include "page_sources.h"

namespace ddim {

namespace {

std::string seal_of(std::string_view html, std::string_view context) {
  return fmt::format("<!-- ddim {} {} -->\n", hash_text(html), hash_text(context));
}

}  // namespace

bool is_unedited_page(const std::filesystem::path& path, std::string_view context) {
  if (!std::filesystem::exists(path) || !is_own_page(path)) return false;
  const std::string text = read_start(path, std::filesystem::file_size(path));
  const size_t length = text.size() - std::min(text.size(), seal_of("", "").size());
  return text.ends_with(seal_of(std::string_view(text).substr(0, length), context));
}

std::string make_page(Page page, const Json& data, std::string_view context) {
  constexpr std::string_view kSlot = R"(<script id="data" type="application/json">)";
  const std::string_view source = page == Page::kExplain ? page_sources::explain : page_sources::report;
  const size_t slot = source.find(kSlot) + kSlot.size();
  std::string html(source.substr(0, slot));
  // Without a bracket, no name can end the script.
  for (const char letter : dump_json(data)) html += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  html.append(source.substr(slot));
  return html.append(seal_of(html, context));
}

bool is_own_page(const std::filesystem::path& path) {
  constexpr size_t kHeadBytes = 200;
  return read_start(path, kHeadBytes).find(R"(<meta name="generator" content="ddim">)") != std::string::npos;
}

std::string png_url(std::string_view png) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string url = "data:image/png;base64,";
  for (size_t start = 0; start < png.size(); start += 3) {
    const size_t count = std::min<size_t>(png.size() - start, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= uint32_t{static_cast<uint8_t>(png[start + i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) url += i <= count ? kDigits[(bits >> (18 - 6 * i)) % kDigits.size()] : '=';
  }
  return url;
}

}  // namespace ddim
