#pragma once

#include <CLI/CLI.hpp>

namespace ddim::cli {

void add_sample(CLI::App& app);
void add_compare(CLI::App& app);
void add_info(CLI::App& app);
void add_explain(CLI::App& app);
void add_invert(CLI::App& app);
void add_reconstruct(CLI::App& app);
void add_interpolate(CLI::App& app);
void add_edit(CLI::App& app);
void add_tune(CLI::App& app);
void add_eval(CLI::App& app);
void add_batch(CLI::App& app);
void add_merge(CLI::App& app);

}  // namespace ddim::cli
