#pragma once

#include "ddim/sampling/images.h"

// `name` is what an error calls the array: its file, or its option.
namespace ddim {

void check_range(int64_t first, int64_t count);
void check_noise(const Rows& noise, const SampleSpace& space, int64_t count, std::string_view name);
void check_condition(const Rows& condition, int64_t count, std::string_view name);

/// Refuses images that the model cannot make as they are described.
void check_images(const Training& training, const Images& images);

/// The types and shapes of its parts, as text. A network that was compiled for one takes any other of the same.
std::string kinds_of(const Conditioning& conditioning);

}  // namespace ddim
