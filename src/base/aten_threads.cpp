#include "base/aten_threads.h"

#include <ATen/Parallel.h>
#include <dlfcn.h>

namespace ddim {
namespace {

// From whichever OpenMP and MKL this LibTorch was built with. Null if it has none.
template <class Result>
auto loaded(const char* name) {
  return reinterpret_cast<Result (*)(int)>(dlsym(RTLD_DEFAULT, name));
}

void set_openmp_threads(int count) {
  static const auto kSet = loaded<void>("omp_set_num_threads");
  if (kSet != nullptr) kSet(count);
}

int exchange_mkl_threads(int count) {
  static const auto kExchange = loaded<int>("MKL_Set_Num_Threads_Local");
  return kExchange != nullptr ? kExchange(count) : 0;
}

}  // namespace

// Asking also makes ATen set this thread up now, so that it will not undo the change later.
AtenThreads::AtenThreads(int count) : openmp_before_(at::get_num_threads()), mkl_before_(exchange_mkl_threads(count)) {
  set_openmp_threads(count);
}

AtenThreads::~AtenThreads() {
  set_openmp_threads(openmp_before_);
  exchange_mkl_threads(mkl_before_);
}

void pause_openmp(Pause kind) {
  constexpr int kResume = 0;
  const auto pause = loaded<int>("omp_pause_resource_all");
  if (pause == nullptr) return;
  // LLVM's does not shut down while it rests.
  if (kind == Pause::kShutDown) pause(kResume);
  pause(static_cast<int>(kind));
}

}  // namespace ddim
