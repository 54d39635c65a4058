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

bool Verdict::has_passed() const {
  try {
    return !file_.empty() && read_start(file_, key_.size() + 1) == key_;
  } catch (const Error&) {
    return false;
  }
}

void Verdict::note_passed() const {
  if (!file_.empty()) try_to_write_file(file_, key_);
}

}  // namespace ddim
