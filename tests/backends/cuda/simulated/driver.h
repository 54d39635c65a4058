#pragma once

namespace ddim::simulated {

/// While it is set, each of a block's threads is a real one, and they meet at real barriers. Otherwise they are a loop.
void use_real_threads(bool real);

}  // namespace ddim::simulated
