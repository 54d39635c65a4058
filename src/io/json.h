#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>
#include <string_view>

#include "ddim/base/error.h"
#include "ddim/base/identity.h"
#include "ddim/base/names.h"
#include "ddim/base/range.h"

template <ddim::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(json& target, Enum value) { target = ddim::name_of(value); }
  // An unknown name does not survive the round trip that `field` checks.
  static void from_json(const json& source, Enum& value) {
    value = ddim::from_name<Enum>(source.get<std::string>()).value_or(Enum{});
  }
};

template <>
struct nlohmann::adl_serializer<ddim::Identity> {
  static void to_json(json& target, const ddim::Identity& file) { target = {{"name", file.name}, {"hash", file.hash}}; }
};

template <>
struct nlohmann::adl_serializer<ddim::Range> {
  static void to_json(json& target, ddim::Range range) { target = {range.low, range.high}; }
  static void from_json(const json& source, ddim::Range& range) {
    range = {source.at(0).get<double>(), source.at(1).get<double>()};
  }
};

namespace ddim {

using Json = nlohmann::json;

constexpr size_t kMaxJsonBytes = 64U << 20U;

/// Parses an object. `origin` names it in errors.
Json parse_json(std::string_view text, std::string_view origin);
Json read_json(const std::filesystem::path& path);

/// ASCII only, whatever bytes a user's file names hold.
std::string dump_json(const Json& json, int indent = -1);

/// Refuses a file whose "format" field is missing or newer than `newest`.
void check_format(const Json& object, int newest);

inline bool has_field(const Json& object, const char* key) { return object.contains(key) && !object[key].is_null(); }

/// The library casts a float to an integer unchecked, which is undefined beyond the integer's range.
template <class T>
bool casts_safely(const Json& value) {
  if constexpr (std::is_integral_v<T>) {
    return !value.is_number_float() || (value.get<double>() >= static_cast<double>(std::numeric_limits<T>::lowest()) &&
                                        value.get<double>() < static_cast<double>(std::numeric_limits<T>::max()));
  } else if constexpr (std::ranges::range<T> && !std::is_same_v<T, Json>) {
    return std::all_of(value.begin(), value.end(), casts_safely<std::ranges::range_value_t<T>>);
  } else {
    return true;
  }
}

/// A field that must be there and be a `T`.
template <class T>
T field(const Json& object, const char* key) {
  if (!has_field(object, key)) throw Error("\"{}\" is missing", key);
  try {
    const Json& value = object[key];
    if (casts_safely<T>(value)) {
      T result = value.get<T>();
      // The library would quietly truncate 2.5 or wrap a large number.
      if (Json(result) == value) return result;
    }
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  throw Error("\"{}\" cannot be {:.60}", key, dump_json(object[key]));
}

/// A field that may be absent or null.
template <class T>
T field(const Json& object, const char* key, T fallback) {
  return has_field(object, key) ? field<T>(object, key) : std::move(fallback);
}

/// A field that names one of the choices. The first is the default.
template <class T>
T choice_field(const Json& object, const char* key, std::initializer_list<std::pair<std::string_view, T>> choices) {
  const auto name = field(object, key, std::string(choices.begin()->first));
  for (const auto& [known, value] : choices) {
    if (known == name) return value;
  }
  throw Error("\"{}\" is {:.60}, which is not implemented", key, dump_json(name));
}

/// Ignoring a field could give wrong images. Those that start with an underscore are only notes.
void refuse_unknown_fields(const Json& object, std::initializer_list<std::string_view> known);

}  // namespace ddim
