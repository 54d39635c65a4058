#pragma once

#include "models/diffusers/unet_config.h"
#include "models/diffusers/weights.h"

namespace ddim::diffusers {

/// diffusers' `UNet2DModel` in plain ATen, which the engines treat like any other network.
Module build_unet(const UNetConfig& config, Weights& weights);

}  // namespace ddim::diffusers
