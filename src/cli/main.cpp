#include <ATen/Parallel.h>
#include <fcntl.h>
#include <torch/version.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/aten_threads.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "runtime/devices.h"

namespace ddim::cli {
namespace {

constexpr int kUsageStatus = 2;
constexpr int kSignalStatus = 128;

std::string describe_version() {
  return fmt::format("ddim {}\nLibTorch {}\ninstruction set {}\nGPU {}", DDIM_VERSION, TORCH_VERSION,
                     choose_backend({.device = "cpu"})->hardware().instruction_set, describe_gpus());
}

// Otherwise an output file could take the number of a closed stream, and receive its messages.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int run(int argc, char** argv) {
  set_option_spelling(flag_for);
  CLI::App app("A fast sampler for diffusion models", "ddim");
  app.footer("Example: ddim sample --steps 50 --eta 0");
  app.set_version_flag("--version", describe_version);
  app.require_subcommand(0, 1);
  add_sample(app);
  add_compare(app);
  add_explain(app);
  add_invert(app);
  add_reconstruct(app);
  add_interpolate(app);
  add_edit(app);
  add_tune(app);
  add_eval(app);
  add_batch(app);
  add_merge(app);
  add_info(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("no command was given; try `ddim sample`, or see --help");
    if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
    return EXIT_SUCCESS;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    say(fmt::format("{}; see --help", error.what()));
    return kUsageStatus;
  } catch (const Interrupted& interruption) {
    say(interruption.what());
    return kSignalStatus + interruption.signal;
  } catch (const UsageError& error) {
    say(error.what());
    return kUsageStatus;
  } catch (const Error& error) {
    say(error.what());
  } catch (const std::bad_alloc&) {
    say("ran out of memory; lower --batch or --threads");
  } catch (const std::exception& error) {
    say(cause_of(error));
  }
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace ddim::cli

int main(int argc, char** argv) {
  ddim::cli::occupy_closed_streams();
  // A closed pipe ends the run quietly, and a file-size limit is an error like a full disk.
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);
  // Engines take the threads that they need. Elsewhere, sums must not depend on how many there are.
  at::set_num_threads(1);
  const int status = ddim::cli::run(argc, argv);
  std::fflush(nullptr);
  // LLVM's OpenMP would leave a file in /dev/shm for every run.
  ddim::pause_openmp(ddim::Pause::kShutDown);
  // Unregistering LibTorch's operators would take a noticeable part of a short run.
  std::_Exit(status);
}
