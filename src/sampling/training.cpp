#include "ddim/sampling/training.h"

namespace ddim {

NoiseSchedule Noising::schedule() const {
  const auto plain =
      NoiseSchedule::from_betas(betas.empty() ? make_betas(curve, train_steps, beta_start, beta_end) : betas);
  return zero_terminal_snr ? plain.with_zero_terminal_snr() : plain;
}

}  // namespace ddim
