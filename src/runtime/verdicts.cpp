#include "runtime/verdicts.h"

#include <torch/version.h>

#include <cstdlib>

#include "ddim/base/error.h"
#include "ddim/base/names.h"
#include "io/file.h"
#include "io/npy.h"
#include "io/output_file.h"
#include "models/bundled.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMaxBytes = 1 << 18;

std::string sealed(const std::string& key, const std::string& text) {
  return hash_text(key + '\n' + text) + '\n' + text;
}

fs::path cache_folder() {
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "ddim/checked"}, {"HOME", ".cache/ddim/checked"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value == '/') return fs::path(value) / below;
  }
  return {};
}

std::string hash_of(const std::vector<at::Tensor>& inputs) {
  std::string all;
  for (const at::Tensor& input : inputs)
    all += c10::str(input.scalar_type(), input.sizes(), hash_text(bytes_of(input.contiguous())));
  return hash_text(all);
}

}  // namespace

Verdict::Verdict(const Module& module, const Example& example, Precision precision, std::string_view instruction_set) {
  if (module.identity.hash.empty() || cache_folder().empty()) return;
  static const std::string kBuild = fs::exists(library_file()) ? identify(library_file()).hash : "";
  if (kBuild.empty()) return;
  key_ = fmt::format("{} {} {} {} {} {}", kBuild, TORCH_VERSION, instruction_set, name_of(precision),
                     module.identity.hash, hash_of(example.inputs));
  for (const std::vector<at::Tensor>& inputs : example.others) key_ += " " + hash_of(inputs);
  file_ = cache_folder() / hash_text(key_).substr(0, 2);
}

// The file has a hash of the key and the capture, so that it serves neither another model nor once it is damaged.
std::optional<Verdict::Capture> Verdict::recall() const {
  if (file_.empty()) return std::nullopt;
  try {
    const std::string stored = read_file(file_, kMaxBytes);
    const std::string text = stored.substr(stored.find('\n') + 1);
    const size_t end = text.find('\n');
    if (stored == sealed(key_, text)) return Capture{text.substr(0, end), graph::footprints_from(text.substr(end))};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model is then checked again.
  }
  return std::nullopt;
}

void Verdict::note_passed(const Capture& capture) const {
  const std::string outline = capture.outline + '\n';
  const std::string whole = sealed(key_, outline + graph::to_text(capture.footprints));
  if (!file_.empty()) try_to_write_file(file_, whole.size() <= kMaxBytes ? whole : sealed(key_, outline));
}

}  // namespace ddim
