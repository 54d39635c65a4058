#include "cli/invert_flags.h"

namespace ddim::cli {

void add_original_arguments(CLI::App& command, InvertOptions& options, const std::string& count_help) {
  command.add_option("images", options.inputs, "Pictures, folders of them, or arrays")->type_name("IMAGE")->required();
  Flags(command, "Images").number<int64_t>("--count", options.job.images.count, count_help, 1, kMaxCount);
}

void add_invert_flags(CLI::App& command, InvertOptions& options, ConsoleOptions& console, std::string_view forms) {
  add_input_flags(command, options.job.images);
  add_solver_flags(command, options.solver);
  Flags(command, "Sampling")
      .number<int>("--refine", options.refinements, "Further calls at each step [until it converges]", 0,
                   kMaxRefinements);
  add_output_flags(command, options.output, console, forms);
  add_model_flags(command, options.job);
  add_engine_flags(command, options.job.engine);
}

}  // namespace ddim::cli
