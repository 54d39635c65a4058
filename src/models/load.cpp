#include <fmt/ranges.h>

#include <array>
#include <filesystem>

#include "ddim/error.h"
#include "ddim/model.h"
#include "io/file.h"
#include "models/overrides.h"
#include "models/torchscript.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr std::array kBundled{"mnist"};

Model from_torchscript(const fs::path& path, const std::string& name, const TrainingOverrides& overrides,
                       const Notify& notify) {
  Archive archive = load_torchscript(path);
  return {name, hash_files({&path, 1}), settle_training(archive.training, overrides, name, notify),
          std::move(archive.module)};
}

}  // namespace

Model load_model(const std::string& source, const TrainingOverrides& overrides, const Notify& notify) {
  if (std::ranges::find(kBundled, source) != kBundled.end()) {
    return from_torchscript(fs::path(DDIM_MODELS) / (source + ".pt"), source, overrides, notify);
  }
  if (fs::exists(source)) return from_torchscript(source, fs::path(source).filename(), overrides, notify);
  throw Error("there is no model {}; give a TorchScript file or a bundled name ({})", source,
              fmt::join(kBundled, ", "));
}

}  // namespace ddim
