#pragma once

#include "ddim/base/module.h"
#include "runtime/devices.h"

namespace ddim {

/// One image's inputs to a network.
struct Example {
  std::vector<at::Tensor> inputs;
  /// How each of them varies.
  std::vector<graph::Varies> rates{graph::Varies::kByImage};
  /// Other inputs on which to check the compiled network, the most telling first.
  std::vector<std::vector<at::Tensor>> others{};
};

/// Where the back end cannot take the module, or gets its answers wrong, this says so and gives LibTorch.
std::unique_ptr<Engine> make_engine(Module module, const Example& example, EngineOptions options, const Notify& notify,
                                    const Backend& backend);

inline std::unique_ptr<Engine> make_engine(Module module, const Example& example, const EngineOptions& options,
                                           const Notify& notify) {
  return make_engine(std::move(module), example, options, notify, *choose_backend(options));
}

}  // namespace ddim
