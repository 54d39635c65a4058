#pragma once

#include <filesystem>
#include <optional>

#include "ddim/base/reporter.h"
#include "models/hub/http.h"

namespace ddim::hub {

/// A file's contents, as the Hub announces them.
struct Blob {
  Request request;
  /// What messages call it.
  std::string name;
  std::optional<int64_t> size;
  /// In hexadecimal, or empty if it is not known.
  std::string sha256;
};

/// Downloads it to `path`, unless another process has. A broken download resumes, and a corrupt one is not kept.
void fetch_blob(const Blob& blob, const std::filesystem::path& path, const Reporter& reporter);

}  // namespace ddim::hub
