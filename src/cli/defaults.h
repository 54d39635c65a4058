#pragma once

#include <CLI/CLI.hpp>

#include "commands/sample.h"

// Settings from elsewhere, which yield to the flags that are already given and to any that those exclude.
namespace ddim::cli {

/// Lines of `flag = value`, as TOML.
void apply_config(CLI::App& command, const std::filesystem::path& path);

/// The record of an output. It adds a check that the model and the other files are still the same.
void apply_record(CLI::App& command, const std::filesystem::path& path, SampleOptions& options);

/// If the noise comes from `invert` and the same model, the settings that give its pictures back.
void apply_inversion(CLI::App& command, SampleOptions& options);

}  // namespace ddim::cli
