#pragma once

#include <type_traits>

namespace ddim {

template <class Value, class Unit>
constexpr std::common_type_t<Value, Unit> divide_up(Value value, Unit unit) {
  return (value + unit - 1) / unit;
}

template <class Value, class Unit>
constexpr std::common_type_t<Value, Unit> round_up(Value value, Unit unit) {
  return divide_up(value, unit) * unit;
}

}  // namespace ddim
