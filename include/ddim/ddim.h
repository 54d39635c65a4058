#pragma once

// IWYU pragma: begin_exports
#include "ddim/base/error.h"
#include "ddim/io/save_grid.h"
#include "ddim/runtime/plan_file.h"
#include "ddim/runtime/sampler.h"
#include "ddim/sampling/loop.h"
// IWYU pragma: end_exports
