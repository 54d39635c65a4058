#include "io/claim.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <map>
#include <random>
#include <sstream>

#include "ddim/base/error.h"
#include "io/file.h"
#include "io/output_file.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

using Clock = std::chrono::steady_clock;

std::string first_line_of(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Its state and the time at which it started, which tells it from a later process of the same number.
std::pair<std::string, std::string> status_of(pid_t process) {
  constexpr int kFieldsToStartTime = 19;
  const std::string line = first_line_of(fmt::format("/proc/{}/stat", process));
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::pair<std::string, std::string> status;
  fields >> status.first;
  for (int i = 0; i < kFieldsToStartTime; ++i) fields >> status.second;
  return status;
}

// What a file in the hidden folder is named by.
struct Holder {
  std::string part;
  /// The same for processes that can see each other by number.
  std::string system;
  pid_t process = 0;
  std::string start;
  std::string host;

  static Holder self(const std::string& part) {
    std::error_code unknown;
    const std::string boot = first_line_of("/proc/sys/kernel/random/boot_id");
    const std::string numbering = fs::read_symlink("/proc/self/ns/pid", unknown);
    std::string host = first_line_of("/proc/sys/kernel/hostname");
    std::erase_if(host,
                  [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '.'; });
    return {part, hash_text(boot.empty() || unknown ? std::to_string(std::random_device()()) : boot + numbering),
            getpid(), "s" + status_of(getpid()).second, "@" + host};
  }

  static std::optional<Holder> parse(const std::string& name) {
    Holder holder;
    std::istringstream words(name);
    words >> holder.part >> holder.system >> holder.process >> holder.start >> holder.host;
    return words && holder.process > 0 ? std::optional(holder) : std::nullopt;
  }

  std::string name() const {
    static std::atomic<int> serial = 0;
    return fmt::format("{} {} {} {} {} {}", part, system, process, start, host, serial++);
  }

  // Another user's process may be hidden, and is then known only to exist.
  bool has_ended() const {
    if (kill(process, 0) != 0 && errno == ESRCH) return true;
    const auto [state, started] = status_of(process);
    return !state.empty() && (state == "Z" || "s" + started != start);
  }
};

// Finds the holders that stand in the way, and clears away those that are dead.
class Rivals {
 public:
  Rivals(const Claim::Terms& terms, std::string system) : terms_(terms), system_(std::move(system)) {}

  std::optional<Holder> any_besides(const fs::path& own) {
    std::error_code code;
    std::optional<Holder> found;
    for (fs::directory_iterator entry(terms_.folder, code); !code && entry != fs::end(entry); entry.increment(code)) {
      const std::optional<Holder> holder = Holder::parse(entry->path().filename());
      if (!holder || entry->path() == own) continue;
      const bool is_rival = !terms_.allows(holder->part);
      if (holder->system == system_ ? holder->has_ended() : is_rival && is_silent(entry->path())) {
        ::unlink(entry->path().c_str());
      } else if (is_rival) {
        found = holder;
      }
    }
    if (code && code != std::errc::no_such_file_or_directory) fail_to_write(terms_.shown, code.value());
    return found;
  }

 private:
  // By this machine's clock alone. Opening the file makes NFS ask the server.
  bool is_silent(const fs::path& token) {
    const std::ifstream opened(token);
    std::error_code gone;
    const fs::file_time_type touched = fs::last_write_time(token, gone);
    auto& [known, since] = heard_.try_emplace(token, touched, Clock::now()).first->second;
    if (std::exchange(known, touched) != touched) since = Clock::now();
    return Clock::now() - since > terms_.patience;
  }

  const Claim::Terms& terms_;
  std::string system_;
  std::map<fs::path, std::pair<fs::file_time_type, Clock::time_point>> heard_;
};

bool touch(const fs::path& path) { return ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }

}  // namespace

Claim::Claim(Terms terms, const Reporter& reporter) : terms_(std::move(terms)) {
  const Holder self = Holder::self(terms_.part);
  token_ = terms_.folder / self.name();
  const Progress waiting = reporter.stage("waiting");
  Rivals rivals(terms_, self.system);
  std::minstd_rand jitter(std::random_device{}());
  try {
    for (int round = 0;; ++round) {
      // Two that enter at once see each other, and both leave to try again.
      std::optional<Holder> rival = round == 0 ? std::nullopt : rivals.any_besides(token_);
      if (!rival) {
        enter();
        rival = rivals.any_besides(token_);
        if (!rival) break;
        leave();
      }
      if (round == 2)
        reporter.notify(fmt::format("waiting for process {}{}, which is writing {}", rival->process, rival->host,
                                    terms_.shown.string()));
      waiting(0);
      std::this_thread::sleep_for(std::chrono::milliseconds(10 + jitter() % std::min(40 + 10 * round, 500)));
    }
    heartbeat_ = std::jthread([this](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any never;
      while (!never.wait_for(lock, stop, terms_.patience / 10, [&] { return stop.stop_requested(); })) touch(token_);
    });
  } catch (...) {
    leave();
    throw;
  }
}

Claim::~Claim() {
  heartbeat_ = {};
  leave();
}

void Claim::enter() {
  // A process that leaves may remove a folder between any two of these calls.
  constexpr int kMaxTries = 1000;
  for (int tries = 1;; ++tries) {
    const int descriptor = ::open(token_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      ::close(descriptor);
      return;
    }
    if ((errno != ENOENT && errno != ESTALE) || tries == kMaxTries) fail_to_write(terms_.shown, errno);
    fs::path missing = terms_.folder;
    while (::access(missing.parent_path().c_str(), F_OK) != 0) missing = missing.parent_path();
    if (::mkdir(missing.c_str(), 0777) == 0) {
      made_folders_.push_back(missing);
    } else if (errno != EEXIST && errno != ENOENT) {
      fail_to_write(terms_.shown, errno);
    }
  }
}

void Claim::leave() {
  ::unlink(token_.c_str());
  ::rmdir(terms_.folder.c_str());
  for (; !made_folders_.empty(); made_folders_.pop_back()) ::rmdir(made_folders_.back().c_str());
}

void Claim::confirm() const {
  if (!touch(token_)) throw Error("another run has taken over {}, or its folder is gone", terms_.shown.string());
}

Claim::Terms terms_for_file(const fs::path& path) {
  const fs::path real = real_path(path);
  return {.folder = real.parent_path() / fmt::format(".{}.claim", real.filename().string()), .shown = path};
}

}  // namespace ddim
