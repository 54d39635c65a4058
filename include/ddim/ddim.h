#pragma once

// IWYU pragma: begin_exports
#include "ddim/error.h"
#include "ddim/files.h"
#include "ddim/loop.h"
#include "ddim/sampler.h"
// IWYU pragma: end_exports
