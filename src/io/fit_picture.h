#pragma once

#include "ddim/base/network.h"
#include "ddim/base/reporter.h"

// These take and give uint8 pixels, whose last axes are H x W x C.
namespace ddim {

/// Grey or RGB, whichever the pixels were.
at::Tensor with_channels(const at::Tensor& pixels, int64_t channels);

/// Crops the middle of N pictures to the proportions asked for, and scales it.
at::Tensor with_size(const at::Tensor& pixels, int64_t height, int64_t width);

at::Tensor without_alpha(const at::Tensor& pixels);
bool is_partly_transparent(const at::Tensor& pixels);

/// Lays one picture with alpha on black, or on white if it is a dark drawing that black would hide.
at::Tensor on_background(const at::Tensor& pixels);

/// Makes one picture a batch of one for samples of this shape. `note` hears of each change, such as "turned grey".
at::Tensor fit_to_shape(at::Tensor pixels, const Shape& shape, const Notify& note);

}  // namespace ddim
