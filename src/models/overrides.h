#pragma once

#include "ddim/models/model.h"

namespace ddim {

/// Lays the user's flags over what the model says of itself, and checks the result. An empty shape and a T of zero
/// mean that it does not say.
Training settle_training(const Training& stored, const TrainingOverrides& overrides, std::string_view model_name,
                         const Notify& notify);

}  // namespace ddim
