#pragma once

#include "ddim/runtime/choose_images.h"
#include "runtime/make_engine.h"

namespace ddim {

/// What a model is captured with and checked on: noises, timesteps from all over the schedule, and various labels and
/// rows of the conditions. They do not depend on the seed or the range of `images`, so neither does how it is run.
Example example_for(const Training& training, const Images& images);

/// The same for a decoder of that model's samples.
Example decoder_example_for(const SampleSpace& space);

}  // namespace ddim
