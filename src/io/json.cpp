#include "io/json.h"

#include "io/file.h"

namespace ddim {
namespace {

// Python writes these, though JSON has no such numbers.
std::string_view non_number_at(std::string_view text) {
  for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
    if (text.starts_with(word)) return word;
  }
  return "";
}

// Checks the limits before the tree is built, which takes many times the memory of its text. Numbers that are not
// finite become strings, so that only a field that is read refuses one.
std::string screened(std::string_view text, std::string_view origin) {
  constexpr int kMaxDepth = 32;
  constexpr int kMaxValues = 2'000'000;
  if (text.size() > kMaxJsonBytes) throw Error("{} is over the limit of {} bytes of JSON", origin, kMaxJsonBytes);
  int depth = 0;
  int values = 0;
  bool quoted = false;
  std::string result;
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    const bool opens = letter == '[' || letter == '{';
    const std::string_view word = non_number_at(text.substr(std::min(i, text.size())));
    if (!word.empty()) {
      result.append(text.substr(copied, i - copied)).append("\"").append(word).append("\"");
      copied = i + word.size();
      i = copied - 1;
    }
    if (letter == ']' || letter == '}') --depth;
    if (opens && ++depth > kMaxDepth) throw Error("{} nests deeper than {} levels", origin, kMaxDepth);
    if ((opens || letter == ',') && ++values > kMaxValues)
      throw Error("{} is over the limit of {} values", origin, kMaxValues);
  }
  return result.append(text.substr(copied));
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  try {
    Json json = Json::parse(screened(text, origin));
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
