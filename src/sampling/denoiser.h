#pragma once

#include "ddim/base/network.h"
#include "ddim/sampling/loop.h"
#include "ddim/sampling/training.h"

namespace ddim {

/// t as the network takes it, for `count` images.
at::Tensor timestep_input(TimestepInput kind, int train_steps, int timestep, int64_t count);

/// Turns what a network of x and t predicts into x0.
Denoiser make_denoiser(Network network, const Convention& convention, int train_steps);

/// Classifier-free guidance: negative + weight * (positive - negative). `both` takes each image twice, and is bound to
/// the positive conditioning for the first half and to the negative one for the second.
Network guided(Network both, double weight, int64_t channels);

/// Estimates x0 only where `mask` is true, and knows it elsewhere.
Denoiser masked(Denoiser denoise, at::Tensor mask, at::Tensor known);

/// Clamps x0 to the data's range, or thresholds it, as the model was trained.
at::Tensor clamp_estimate(const SampleSpace& space, const at::Tensor& x0);

}  // namespace ddim
