#include "models/hub/settings.h"

#include <cstdlib>

#include "base/text.h"
#include "io/file.h"

namespace ddim::hub {
namespace fs = std::filesystem;
namespace {

// The first of the variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& fallback = "") {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback) {
  const std::string path = variable(names, fallback);
  return path.starts_with("~/") ? variable({"HOME"}) + path.substr(1) : path;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = lower_case(variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

long seconds(const char* name) { return std::strtol(variable({name}, "10").c_str(), nullptr, 10); }

std::string find_token(const fs::path& home) {
  constexpr size_t kMaxTokenBytes = 4096;
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  const std::string given = trimmed(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
  const fs::path file = path_variable({"HF_TOKEN_PATH"}, home / "token");
  return given.empty() && fs::exists(file) ? trimmed(read_start(file, kMaxTokenBytes)) : given;
}

}  // namespace

Settings settings_from_environment() {
  const fs::path home = path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  return {.endpoint = trimmed(variable({"HF_ENDPOINT"}, "https://huggingface.co"), "/"),
          .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .token = find_token(home),
          .offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .lookup_seconds = seconds("HF_HUB_ETAG_TIMEOUT"),
          .download_seconds = seconds("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace ddim::hub
