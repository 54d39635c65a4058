#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace ddim {

/// A Python pickle as plain data. Nothing that it names is looked up or called.
class Pickle {
 public:
  struct Value {
    enum class Kind { kOther, kInteger, kText, kSequence, kDictionary, kName, kCall, kStored };
    Kind kind = Kind::kOther;
    int64_t integer = 0;
    /// Of a text; or the dotted name of a class or function, for that itself or a call of it.
    std::string_view text{};
    /// A sequence's items; a dictionary's keys and values in turn; a call's arguments; what identifies a stored object.
    std::vector<const Value*> items{};
  };

  /// `bytes` must outlive it. Throws if they are cut off, or use more of the format than dictionaries of tensors do.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  const Value& root() const { return *root_; }

 private:
  class Machine;

  std::deque<Value> values_;
  std::deque<std::string> names_;
  const Value* root_;
};

}  // namespace ddim
