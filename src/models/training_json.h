#pragma once

#include "ddim/training.h"
#include "io/json.h"

namespace ddim {

/// Reads `ddim.json`. Unknown fields are refused: ignoring one could give wrong images.
Training training_from_json(const Json& json);
Json to_json(const Training& training);

}  // namespace ddim
