#pragma once

#include "ddim/model.h"

namespace ddim {

/// Lays the user's flags over what the model says of itself, if anything, and checks the result.
Training settle_training(const std::optional<Training>& stored, const TrainingOverrides& overrides,
                         std::string_view model_name, const Notify& notify);

}  // namespace ddim
