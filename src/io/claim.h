#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "ddim/base/reporter.h"

namespace ddim {

/// The sole right to write something, among all the processes that see it. It needs no file locks, which do nothing
/// on some cluster file systems.
///
/// Each process that wants it puts a file of its own into a hidden folder, and has the right if it then finds no
/// rival's. A rival on this machine counts while its process lives, and one elsewhere while it keeps touching its file.
class Claim {
 public:
  struct Terms {
    /// The hidden folder. Missing parents are made, and removed again if they stay empty.
    std::filesystem::path folder;
    /// What messages call the thing.
    std::filesystem::path shown;
    /// Which part is wanted, in letters, digits and hyphens, and whether another's part can be had at the same time.
    std::string part = "all";
    std::function<bool(const std::string& other)> allows = [](const std::string&) { return false; };
    /// How long a rival on another machine may be silent before it is taken for dead.
    std::chrono::milliseconds patience = std::chrono::seconds(20);
  };

  /// Waits for any rival, and says so. From here on, the reporter's progress may throw to cancel.
  Claim(Terms terms, const Reporter& reporter);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  /// Throws if a rival has taken over, as one on another machine does from a process that is stopped for long.
  void confirm() const;

 private:
  void enter();
  void leave();

  Terms terms_;
  std::filesystem::path token_;
  std::vector<std::filesystem::path> made_folders_;
  std::jthread heartbeat_;
};

/// The terms for the whole of one file, under any of its names.
Claim::Terms terms_for_file(const std::filesystem::path& path);

}  // namespace ddim
