#pragma once

namespace ddim {

/// While it lives, ATen's operators on this thread use so many threads. `at::set_num_threads` would change that for
/// the whole of a program that embeds ddim.
class AtenThreads {
 public:
  explicit AtenThreads(int count);
  AtenThreads(const AtenThreads&) = delete;
  AtenThreads& operator=(const AtenThreads&) = delete;
  ~AtenThreads();

 private:
  int openmp_before_;
  int mkl_before_;
};

/// With the values of `omp_pause_resource_t`.
enum class Pause { kRest = 1, kShutDown = 2 };

/// Acts on the OpenMP that LibTorch brings, if it brings one.
void pause_openmp(Pause kind);

}  // namespace ddim
