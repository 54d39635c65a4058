#include "outputs/sinks/sink.h"

#include <fmt/ranges.h>

namespace ddim {

std::unique_ptr<Sink> open_sink(const OutputOptions& output, const Contents& contents, Ownership& owner) {
  const Form form = form_of(output.path);
  if (form == Form::kArray) return open_array(output, contents, owner, /*pixels=*/false);
  if (!contents.pictures) {
    throw UsageError("samples of shape {} are not pictures; use `out` NAME.npy, or `decoder` for latents",
                     fmt::join(contents.sample_shape, "x"));
  }
  if (form == Form::kArchive) return open_array(output, contents, owner, /*pixels=*/true);
  return form == Form::kGrid ? open_grid(output, contents, owner) : open_folder(output, contents, owner);
}

}  // namespace ddim
