#pragma once

#include "io/json.h"

namespace ddim {

enum class Page { kExplain, kReport };

/// One HTML file that needs no other. Its script shows `data`, and treats every string in it as text.
/// It ends with a hash of itself and of `context`.
std::string make_page(Page page, const Json& data, std::string_view context = "");

/// Whether the file is still as `make_page` made it, with this context.
bool is_unedited_page(const std::filesystem::path& path, std::string_view context = "");

/// Whether `make_page` made the file.
bool is_own_page(const std::filesystem::path& path);

/// An address that holds the PNG itself.
std::string png_url(std::string_view png);

}  // namespace ddim
