#pragma once

#include <filesystem>
#include <string>

#include "graph/stand_ins.h"
#include "runtime/make_engine.h"

namespace ddim {

/// Remembers across runs that a compiled model passed its whole check, which takes long for a large one. The cache has
/// at most 256 small files, and may be shared, deleted or read-only.
class Verdict {
 public:
  /// It holds only for these weights, inputs, precision and instructions, and for this very build of ddim.
  Verdict(const Module& module, const Example& example, Precision precision, std::string_view instruction_set);

  struct Capture {
    /// One line that identifies the graph.
    std::string outline;
    graph::Footprints footprints;
  };

  /// Nothing unless it has passed.
  std::optional<Capture> recall() const;
  void note_passed(const Capture& capture) const;
  void note_passed(const graph::Footprints& footprints) const;

 private:
  std::string key_;
  // Empty if nothing can be remembered.
  std::filesystem::path file_;
};

}  // namespace ddim
