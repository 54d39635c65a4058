#pragma once

#include "io/json.h"

namespace ddim {

enum class Page { kExplain, kReport };

/// One HTML file that needs no other. Its script shows `data`, and treats every string in it as text.
std::string make_page(Page page, const Json& data);

/// Whether `make_page` made the file.
bool is_own_page(const std::filesystem::path& path);

/// An address that holds the PNG itself.
std::string png_url(std::string_view png);

}  // namespace ddim
