#pragma once

#include <optional>

#include "ddim/reporter.h"
#include "models/hub/http.h"
#include "models/hub/settings.h"

namespace ddim::hub {

/// Whether the text has the form OWNER/NAME or OWNER/NAME@REVISION.
bool is_repository_name(const std::string& text);

/// One commit of a model on the Hugging Face Hub, in the cache that huggingface_hub keeps.
class Repository {
 public:
  /// Asks the Hub which commit the name means, or else the cache.
  Repository(const std::string& name, Settings settings, Reporter reporter);

  /// Downloads the file unless it is cached.
  std::optional<std::filesystem::path> find(const std::string& file) const;
  /// Makes this commit the one to use offline. Call it once everything needed has arrived.
  void remember() const;
  bool is_online() const { return online_; }

 private:
  Request request_for(const std::string& revision, const std::string& file, long patience) const;
  Response look_up(const std::string& revision, const std::string& file) const;
  void ask_for_commit();
  void fetch_blob(const std::string& file, const std::string& etag, int64_t size) const;
  [[noreturn]] void refuse(long status) const;

  std::string id_;
  std::string revision_;
  Settings settings_;
  Reporter reporter_;
  std::filesystem::path folder_;
  std::string commit_;
  bool online_ = false;
};

}  // namespace ddim::hub
