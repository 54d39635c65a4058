#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace ddim {

/// An enum whose `names(Enum)` lists what flags and files call its values, in order.
template <class Enum>
concept NamedEnum = requires(Enum value) { names(value).size(); };

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names(value)[static_cast<size_t>(value)];
}

template <NamedEnum Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  const auto all = names(Enum{});
  for (size_t i = 0; i < all.size(); ++i) {
    if (name == all[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace ddim
