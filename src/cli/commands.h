#pragma once

#include <CLI/CLI.hpp>

namespace ddim::cli {

void add_sample(CLI::App& app);
void add_compare(CLI::App& app);
void add_info(CLI::App& app);

}  // namespace ddim::cli
