#include "io/json.h"

#include "io/file.h"

namespace ddim {
namespace {

// Before the tree is built, which takes many times the memory of its text.
void check_limits(std::string_view text, std::string_view origin) {
  constexpr int kMaxDepth = 32;
  constexpr int kMaxValues = 2'000'000;
  if (text.size() > kMaxJsonBytes) throw Error("{} is over the limit of {} bytes of JSON", origin, kMaxJsonBytes);
  int depth = 0;
  int values = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    const bool opens = letter == '[' || letter == '{';
    if (letter == ']' || letter == '}') --depth;
    if (opens && ++depth > kMaxDepth) throw Error("{} nests deeper than {} levels", origin, kMaxDepth);
    if ((opens || letter == ',') && ++values > kMaxValues)
      throw Error("{} is over the limit of {} values", origin, kMaxValues);
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  check_limits(text, origin);
  try {
    Json json = Json::parse(text);
    if (!json.is_object()) throw Error("{} must hold a JSON object", origin);
    return json;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw Error("{} is not valid JSON: {:.200}", origin, what.substr(what.find(']') + 2));
  }
}

Json read_json(const std::filesystem::path& path) { return parse_json(read_file(path, kMaxJsonBytes), path.string()); }

void check_format(const Json& object, int newest) {
  if (const int format = field<int>(object, "format"); format < 1 || format > newest) {
    throw Error("it has format {} and this version reads up to {}; update ddim", format, newest);
  }
}

void refuse_unknown_fields(const Json& object, std::initializer_list<std::string_view> known) {
  for (const auto& item : object.items()) {
    if (!item.key().starts_with('_') && std::ranges::find(known, item.key()) == known.end()) {
      throw Error("the field {:.60} is not implemented", dump_json(item.key()));
    }
  }
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace ddim
