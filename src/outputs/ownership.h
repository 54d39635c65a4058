#pragma once

#include <list>
#include <span>

#include "io/claim.h"
#include "outputs/output.h"

namespace ddim {

/// A run's right to its outputs, from before it checks what is there until the last is in place. A second run waits.
class Ownership {
 public:
  /// Standard output needs no owner.
  Ownership(std::vector<std::filesystem::path> files, const Reporter& reporter);

  /// Adds images `first` to `end` - 1 of a seed in a folder. Runs of the same settings may make others meanwhile.
  void add_images(const std::filesystem::path& folder, uint32_t seed, const std::string& settings_hash, int64_t first,
                  int64_t end);

  /// Throws if another run has taken over. Call it before each change to an output.
  void confirm() const;

  /// Moves those of the files that exist into a new folder `earlier/N` beside them, and says so.
  void set_aside(std::span<const std::filesystem::path> files) const;

  /// Writes a file. Unless `overwrite` is set, one with other bytes that is in its place is set aside first, or
  /// replaced if the user named it and `is_own` says that ddim wrote it.
  void publish(const OutputOptions& output, std::string_view bytes, const IsOwn& is_own = {}) const;

  const Notify& notify() const { return reporter_.notify; }

 private:
  Reporter reporter_;
  std::list<Claim> claims_;
};

}  // namespace ddim
