#pragma once

#include <optional>

#include "ddim/base/reporter.h"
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
  Repository(const Repository&) = delete;
  Repository& operator=(const Repository&) = delete;
  ~Repository();

  /// Downloads the file unless it is cached.
  std::optional<std::filesystem::path> find(const std::string& file) const;
  /// Makes this commit the one to use offline. Call it once everything needed has arrived.
  void remember() const;
  bool is_online() const { return online_; }

 private:
  Request request_for(const std::string& revision, const std::string& file, long patience) const;
  Response look_up(const std::string& revision, const std::string& file) const;
  void ask_for_commit();
  std::filesystem::path download_into(const std::filesystem::path& cache, const std::string& file,
                                      const Response& about) const;
  /// Where downloads go while the cache cannot be written.
  const std::filesystem::path& temporary_cache() const;
  [[noreturn]] void refuse(const Response& response) const;

  std::string id_;
  std::string revision_;
  Settings settings_;
  Reporter reporter_;
  std::filesystem::path folder_;
  std::string commit_;
  bool online_ = false;
  // With a copy in the cache, a busy Hub is not worth waiting for.
  bool waits_ = true;
  mutable std::filesystem::path temporary_;
};

}  // namespace ddim::hub
