#include "cli/console.h"

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>

#include "base/stopwatch.h"
#include "base/text.h"

namespace ddim::cli {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

std::atomic<int> caught_signal = 0;
bool bar_is_showing = false;

void handle_signals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  // A second signal ends the process at once.
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

// A message that cannot be written is no reason to stop the work, and there is nowhere to report it.
void show(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void clear_bar() {
  if (std::exchange(bar_is_showing, false)) show(kClearLine);
}

void draw_bar(std::string_view title, double share, double elapsed) {
  constexpr int kWidth = 24;
  const int64_t left = std::lround(std::ceil(elapsed * (1 - share) / share));
  show(fmt::format("{}{:.30} [{:<{}}] {:3.0f}%  {}:{:02} left", kClearLine, title,
                   std::string(static_cast<size_t>(share * kWidth), '#'), kWidth, 100 * share, left / 60, left % 60));
  bar_is_showing = true;
}

}  // namespace

void stop_catching_signals() {
  handle_signals(SIG_DFL);
  if (caught_signal != 0) throw Interrupted(caught_signal);
}

void say(std::string_view message) {
  clear_bar();
  show(fmt::format("ddim: {}\n", printable(message)));
}

Reporter make_reporter(const ConsoleOptions& options) {
  const bool show_bar = !options.quiet && isatty(STDERR_FILENO) != 0;
  return {.notify = say, .stage = [show_bar](std::string_view title) -> Progress {
            handle_signals([](int number) { caught_signal = number; });
            return [show_bar, title = std::string(title), clock = Stopwatch(), drawn_at = 0.0](double share) mutable {
              constexpr double kRedrawSeconds = 0.1;
              if (caught_signal != 0) throw Interrupted(caught_signal);
              if (share >= 1) {
                clear_bar();
              } else if (show_bar && share > 0 && clock.seconds() - drawn_at > kRedrawSeconds) {
                drawn_at = clock.seconds();
                draw_bar(title, share, drawn_at);
              }
            };
          }};
}

}  // namespace ddim::cli
