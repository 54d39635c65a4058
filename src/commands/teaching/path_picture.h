#pragma once

#include "commands/production.h"
#include "commands/teaching/path_recorder.h"

namespace ddim {

/// A picture of the paths is a PNG or a GIF, and not the samples' own file.
void check_path_picture(const OutputOptions& picture, const std::filesystem::path& samples);

/// Takes as many of the images and steps as can be viewed, and says so if that is not all.
PathRecorder recorder_for_picture(const Job& job, const Plan& plan, const Notify& notify);

/// A PNG has two rows for each image and a column for each step. A GIF has a frame for each step.
/// It refers to `paths` and `order`.
SidePicture path_picture(const OutputOptions& output, const PathRecorder& paths, const Order& order);

}  // namespace ddim
