#include "backends/cuda/driver.h"

namespace ddim::cuda {
namespace {

constinit std::array<const Driver*, c10::COMPILE_TIME_MAX_DEVICE_TYPES> drivers{};

}  // namespace

void register_driver(at::DeviceType type, const Driver& driver) { drivers.at(static_cast<size_t>(type)) = &driver; }

const Driver* driver_for(at::DeviceType type) { return drivers.at(static_cast<size_t>(type)); }

}  // namespace ddim::cuda
