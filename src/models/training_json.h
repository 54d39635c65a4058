#pragma once

#include "ddim/models/overrides.h"
#include "io/json.h"

namespace ddim {

/// Reads `ddim.json`. Unknown fields are refused: ignoring one could give wrong images.
Training training_from_json(const Json& json);
Json to_json(const Training& training);
/// Only those that are set.
Json to_json(const TrainingOverrides& overrides);

/// For records and plans: without the long lists, which would outweigh a small picture.
Json brief_training(const Training& training);

}  // namespace ddim
