#include "backends/cpu/layers/team.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <span>
#include <utility>

namespace ddim::cpu {
namespace {

using namespace std::chrono_literals;

// Waiting for longer than this, and than a share takes, means that the helper has lost its core.
constexpr auto kHoldUp = 500us;
// Fewer threads work for this many times as long as the leader was held up, which bounds what helpers can cost.
constexpr int kPenalty = 20;
// Even an idle machine holds a thread up now and then.
constexpr auto kForgiven = 50ms;

// Says whether the state changed before patience ran out.
bool spin_while(const std::atomic<int>& state, int value, std::chrono::nanoseconds patience, bool yields) {
  constexpr int kSpinsPerLook = 200;
  const auto changed = [&] {
    for (int i = 0; i < kSpinsPerLook; ++i, hwy::Pause()) {
      if (state.load(std::memory_order_acquire) != value) return true;
    }
    return false;
  };
  if (changed()) return true;
  for (const auto end = std::chrono::steady_clock::now() + patience; std::chrono::steady_clock::now() < end;) {
    if (yields) std::this_thread::yield();
    if (changed()) return true;
  }
  return false;
}

bool change(std::atomic<int>& state, int from, int to) { return state.compare_exchange_strong(from, to); }

}  // namespace

Team::Team(int size) : posts_(size - 1), useful_(size) {
  try {
    for (int share = 0; share + 1 < size; ++share) helpers_.emplace_back([this, share] { serve(share); });
  } catch (...) {
    dismiss();
    throw;
  }
}

Team::~Team() { dismiss(); }

void Team::dismiss() {
  for (Post& post : posts_) {
    post.state = kDismissed;
    post.state.notify_all();
  }
}

void Team::perform(Post& post, int share, int member) {
  try {
    (*post.job)(share, member);
  } catch (...) {
    post.failure = std::current_exception();
  }
}

void Team::serve(int share) {
  Post& post = posts_[share];
  while (true) {
    // It yields since the leader may need this very core.
    if (!spin_while(post.state, kIdle, 2ms, /*yields=*/true) && change(post.state, kIdle, kAsleep))
      post.state.wait(kAsleep);
    int state = kOffered;
    if (post.state.compare_exchange_strong(state, kTaken)) {
      perform(post, share, share + 1);
      if (post.state.exchange(kIdle) == kAwaited) post.state.notify_all();
    } else if (state == kDismissed) {
      return;
    }
  }
}

int Team::useful_shares() {
  if (useful_ < size() && Clock::now() + kForgiven >= calm_at_) {
    useful_ = std::min(2 * useful_, size());
    if (useful_ < size()) calm_at_ = Clock::now() + 2 * kForgiven;
  }
  return useful_;
}

void Team::run(int shares, const Job& job) {
  if (shares == 1) return job(0, 0);
  const std::span<Post> posts = std::span(posts_).first(shares - 1);
  for (Post& post : posts) {
    post.job = &job;
    if (post.state.exchange(kOffered) == kAsleep) post.state.notify_all();
  }
  const Clock::time_point start = Clock::now();
  // Where work does not divide evenly, the last share is among the largest.
  Post own{.job = &job};
  perform(own, shares - 1, 0);
  const Clock::time_point own_done = Clock::now();
  bool stood_in = false;
  for (int share = 0; share + 1 < shares; ++share) {
    Post& post = posts[share];
    if (post.state.load(std::memory_order_relaxed) != kOffered || !change(post.state, kOffered, kIdle)) continue;
    perform(post, share, 0);
    stood_in = true;
  }

  const Clock::time_point done = stood_in ? Clock::now() : own_done;
  const Clock::duration usual = done - start + kHoldUp;
  bool held_up = false;
  for (Post& post : posts) {
    if (!spin_while(post.state, kTaken, held_up ? 0us : usual, /*yields=*/false) &&
        change(post.state, kTaken, kAwaited)) {
      post.state.wait(kAwaited);
      held_up = true;
    }
    if (post.failure) own.failure = std::exchange(post.failure, nullptr);
  }
  // A helper that waits for a core does none of the work, and still has the system give the leader less of one.
  if (held_up || stood_in) {
    const Clock::time_point now = Clock::now();
    calm_at_ = std::max(calm_at_, now) + kPenalty * (now - own_done);
    if (now + kForgiven < calm_at_) useful_ = shares / 2;
  }
  if (own.failure) std::rethrow_exception(own.failure);
}

}  // namespace ddim::cpu
