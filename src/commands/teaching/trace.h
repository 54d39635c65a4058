#pragma once

#include "commands/production.h"
#include "commands/teaching/path_recorder.h"

namespace ddim {

/// A trace is a PNG or a GIF, and not the samples' own file.
void check_trace_output(const OutputOptions& trace, const std::filesystem::path& samples);

/// Takes as many of the images and steps as can be viewed, and says so if that is not all.
PathRecorder recorder_for_trace(const Job& job, const Plan& plan, const Notify& notify);

/// A PNG has two rows for each image and a column for each step. A GIF has a frame for each step.
/// It refers to `paths` and `order`.
SidePicture trace_picture(const OutputOptions& output, const PathRecorder& paths, const Order& order);

}  // namespace ddim
