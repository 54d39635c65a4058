#include "backends/cuda/simulated/memory.h"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>

#include <cstring>
#include <fstream>
#include <map>
#include <mutex>

namespace ddim::simulated {
namespace {

// With this bit a pointer is no address at all, so the host crashes if it follows one.
constexpr uintptr_t kTag = uintptr_t{1} << 62U;
// As a float of any size, it is NaN.
constexpr int kRubbish = 0xff;

struct Block {
  explicit Block(size_t size);
  Block(const Block&) = delete;
  ~Block();
  size_t bytes;
  c10::DataPtr host;
};

struct Recording {
  std::vector<std::pair<std::string, std::function<void()>>> launches;
  std::vector<std::shared_ptr<Block>> blocks;
};

struct State {
  std::recursive_mutex mutex;
  std::array<int64_t, 4> counts{};
  int64_t in_use = 0;
  int64_t limit =
      std::getenv("DDIM_SIM_BYTES") != nullptr ? std::stoll(std::getenv("DDIM_SIM_BYTES")) : int64_t{8} << 30U;
  std::ofstream log{std::getenv("DDIM_SIM_LOG") != nullptr ? std::getenv("DDIM_SIM_LOG") : "", std::ios::app};
  std::map<const char*, size_t> pinned;
  std::vector<std::function<void()>> deliveries;
};

// Never destroyed, since tensors may outlive it.
State& state() {
  static auto* const kState = new State;
  return *kState;
}

thread_local c10::DeviceIndex current = 0;
thread_local Recording* recording = nullptr;

Block::Block(size_t size) : bytes(size) {
  const std::scoped_lock lock(state().mutex);
  TORCH_CHECK_WITH(OutOfMemoryError, state().in_use + static_cast<int64_t>(bytes) <= state().limit,
                   "sim is out of memory");
  host = c10::GetDefaultCPUAllocator()->allocate(std::max<size_t>(bytes, 1));
  state().in_use += static_cast<int64_t>(bytes);
  std::memset(host.get(), kRubbish, bytes);
}

Block::~Block() {
  std::memset(host.get(), kRubbish, bytes);
  const std::scoped_lock lock(state().mutex);
  state().in_use -= static_cast<int64_t>(bytes);
}

// In a recording, a block that has been let go of serves again, as it does in LibTorch's pool for a CUDA graph.
std::shared_ptr<Block> block_of(size_t bytes) {
  if (recording == nullptr) return std::make_shared<Block>(bytes);
  for (const std::shared_ptr<Block>& block : recording->blocks) {
    if (block.use_count() == 1 && block->bytes == bytes) return block;
  }
  return recording->blocks.emplace_back(std::make_shared<Block>(bytes));
}

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    auto* owner = new std::shared_ptr<Block>(block_of(bytes));
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto* tagged = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>((*owner)->host.get()) | kTag);
    return {
        tagged, owner, [](void* context) { delete static_cast<std::shared_ptr<Block>*>(context); }, {kType, current}};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(behind(to), behind(from), bytes);
  }
};

struct PinnedAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    char* data = new char[bytes + 1];
    std::memset(data, kRubbish, bytes);
    const std::scoped_lock lock(state().mutex);
    state().pinned[data] = bytes;
    return {data, data, release, at::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }

  static void release(void* data) {
    const std::scoped_lock lock(state().mutex);
    state().pinned.erase(static_cast<char*>(data));
    delete[] static_cast<char*>(data);
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    static PinnedAllocator pinned;
    return &pinned;
  }
};

struct Guard final : c10::impl::DeviceGuardImplInterface {
  at::DeviceType type() const override { return kType; }
  at::Device getDevice() const override { return {kType, current}; }
  at::Device exchangeDevice(at::Device device) const override {
    return {kType, std::exchange(current, device.index())};
  }
  void setDevice(at::Device device) const override { current = device.index(); }
  void uncheckedSetDevice(at::Device device) const noexcept override { current = device.index(); }
  c10::Stream getStream(at::Device device) const override { return c10::Stream(c10::Stream::DEFAULT, device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  c10::DeviceIndex deviceCount() const noexcept override { return kDevices; }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { wait("synchronize"); }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): loading the library is what registers the device.
[[maybe_unused]] const bool kIsRegistered = [] {
  c10::register_privateuse1_backend("sim");
  c10::SetAllocator(kType, allocator());
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace

void note(Event event, std::string_view name) {
  constexpr std::array kNames{"launch", "copy", "wait", "replay"};
  const std::scoped_lock lock(state().mutex);
  ++state().counts[static_cast<size_t>(event)];
  if (state().log)
    state().log << kNames[static_cast<size_t>(event)] << ' ' << name << ' ' << int{current} << '\n' << std::flush;
}

int64_t count_of(Event event) { return state().counts[static_cast<size_t>(event)]; }
int64_t memory_limit() { return state().limit; }
c10::DeviceIndex current_index() { return current; }

c10::Allocator* allocator() {
  static DeviceAllocator device;
  return &device;
}

bool is_pinned(const void* pointer) {
  const std::scoped_lock lock(state().mutex);
  const auto after = state().pinned.upper_bound(static_cast<const char*>(pointer));
  return after != state().pinned.begin() && pointer <= std::prev(after)->first + std::prev(after)->second;
}

void* behind(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  TORCH_CHECK(address == 0 || (address & kTag) != 0, "the device was given a pointer to the host's memory");
  return reinterpret_cast<void*>(address & ~kTag);  // NOLINT(performance-no-int-to-ptr)
}

at::Tensor host_view(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  const auto values = static_cast<int64_t>(storage.nbytes() / tensor.element_size());
  return at::from_blob(behind(storage.data()), {values}, tensor.scalar_type())
      .as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

void start(std::string_view name, const std::function<void()>& work) {
  work();
  if (recording != nullptr) {
    recording->launches.emplace_back(name, work);
  } else {
    note(Event::kLaunch, name);
  }
}

void refuse_if_recording(std::string_view what) { TORCH_CHECK(recording == nullptr, what, " cannot be recorded"); }

void wait(std::string_view reason) {
  refuse_if_recording(reason);
  note(Event::kWait, reason);
  const std::scoped_lock lock(state().mutex);
  for (const auto& deliver : std::exchange(state().deliveries, {})) deliver();
}

void deliver_at_next_wait(std::function<void()> deliver) {
  const std::scoped_lock lock(state().mutex);
  state().deliveries.push_back(std::move(deliver));
}

std::function<void()> record(const std::function<void()>& work) {
  wait("record");
  const auto recorded = std::make_shared<Recording>();
  {
    recording = recorded.get();
    const auto stop = c10::make_scope_exit([] { recording = nullptr; });
    work();
  }
  // A GPU runs nothing while it records.
  for (const std::shared_ptr<Block>& block : recorded->blocks) std::memset(block->host.get(), kRubbish, block->bytes);
  return [recorded] {
    note(Event::kReplay, "graph");
    for (const auto& [name, launch] : recorded->launches) start(name, launch);
  };
}

}  // namespace ddim::simulated
