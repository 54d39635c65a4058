#include "io/pickle.h"

#include <cstring>
#include <unordered_map>
#include <utility>

#include "ddim/base/error.h"

namespace ddim {

using enum Pickle::Value::Kind;

// Runs the opcodes of protocols 2 to 5, which Python's pickletools describes.
class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes) : pickle_(pickle), rest_(bytes) {}

  const Value* run() {
    constexpr int64_t kMaxOpcodes = 2'000'000;
    for (int64_t count = 0; count < kMaxOpcodes; ++count) {
      const char opcode = take(1)[0];
      if (opcode == '.') return pop();
      if (!push_plain(opcode) && !build(opcode) && !remember(opcode)) refuse();
    }
    throw Error("it is over the limit of {} opcodes", kMaxOpcodes);
  }

 private:
  static constexpr size_t kMaxNameLength = 256;

  [[noreturn]] static void refuse() { throw Error("it is cut off, or holds more than tensors"); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) refuse();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    if (bytes > sizeof value) refuse();
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }

  int64_t signed_number(size_t bytes) {
    const uint64_t value = number(bytes);
    const size_t unused = bytes == 0 ? 0 : 64 - 8 * bytes;
    return static_cast<int64_t>(value << unused) >> unused;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  bool push(Value value) {
    stack_.push_back(&pickle_.values_.emplace_back(std::move(value)));
    return true;
  }

  bool push_name(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kMaxNameLength) refuse();
    return push({.kind = kName, .text = pickle_.names_.emplace_back(fmt::format("{}.{}", module, name))});
  }

  Value* top() const {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) refuse();
    return stack_.back();
  }

  Value* pop() {
    Value* value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<const Value*> pop_last(size_t count) {
    std::vector<const Value*> items(count);
    while (count > 0) items[--count] = pop();
    return items;
  }

  std::vector<const Value*> pop_to_mark() {
    if (marks_.empty()) refuse();
    std::vector<const Value*> items = pop_last(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  bool extend(Value::Kind kind, const std::vector<const Value*>& items) {
    if (top()->kind != kind || (kind == kDictionary && items.size() % 2 != 0)) refuse();
    top()->items.insert(top()->items.end(), items.begin(), items.end());
    return true;
  }

  // A remembered sequence can be used any number of times, so only a short one is copied.
  static std::vector<const Value*> parts_of(const Value* sequence) {
    if (sequence->kind != kSequence || sequence->items.size() > 8) refuse();
    return sequence->items;
  }

  bool push_plain(char opcode) {
    switch (opcode) {
      case 'N':     // NONE
      case '\x88':  // NEWTRUE
      case '\x89':  // NEWFALSE
        return push({});
      case 'G':  // BINFLOAT
        take(8);
        return push({});
      case 'K':  // BININT1
      case 'M':  // BININT2
        return push({.kind = kInteger, .integer = static_cast<int64_t>(number(opcode == 'K' ? 1 : 2))});
      case 'J':     // BININT
      case '\x8a':  // LONG1
        return push({.kind = kInteger, .integer = signed_number(opcode == 'J' ? 4 : number(1))});
      case 'X':     // BINUNICODE
      case '\x8c':  // SHORT_BINUNICODE
        return push({.kind = kText, .text = take(number(opcode == 'X' ? 4 : 1))});
      case 'c': {  // GLOBAL
        const std::string_view module = line();
        return push_name(module, line());
      }
      case '}':  // EMPTY_DICT
        return push({.kind = kDictionary});
      case ']':  // EMPTY_LIST
      case ')':  // EMPTY_TUPLE
        return push({.kind = kSequence});
      case '\x80':  // PROTO
      case '\x95':  // FRAME
        take(opcode == '\x80' ? 1 : 8);
        return true;
      default:
        return false;
    }
  }

  bool build(char opcode) {
    switch (opcode) {
      case '(':  // MARK
        marks_.push_back(stack_.size());
        return true;
      case 't':  // TUPLE
        return push({.kind = kSequence, .items = pop_to_mark()});
      case '\x85':  // TUPLE1
      case '\x86':  // TUPLE2
      case '\x87':  // TUPLE3
        return push({.kind = kSequence, .items = pop_last(opcode - '\x84')});
      case 'a':  // APPEND
      case 'e':  // APPENDS
        return extend(kSequence, opcode == 'a' ? pop_last(1) : pop_to_mark());
      case 's':  // SETITEM
      case 'u':  // SETITEMS
        return extend(kDictionary, opcode == 's' ? pop_last(2) : pop_to_mark());
      case '\x93': {  // STACK_GLOBAL
        const std::vector<const Value*> parts = pop_last(2);
        return push_name(parts[0]->text, parts[1]->text);
      }
      case 'R': {  // REDUCE
        const std::vector<const Value*> parts = pop_last(2);
        if (parts[0]->kind != kName) refuse();
        const bool is_dictionary = parts[0]->text == "collections.OrderedDict" && parts[1]->items.empty();
        return push({.kind = is_dictionary ? kDictionary : kCall, .text = parts[0]->text, .items = parts_of(parts[1])});
      }
      case 'Q':  // BINPERSID
        return push({.kind = kStored, .items = parts_of(pop())});
      case 'b':  // BUILD, which sets attributes, such as a state dict's `_metadata`.
        pop();
        return top()->kind == kDictionary;
      default:
        return false;
    }
  }

  bool remember(char opcode) {
    switch (opcode) {
      case 'q':       // BINPUT
      case 'r':       // LONG_BINPUT
      case '\x94': {  // MEMOIZE
        const uint64_t key = opcode == '\x94' ? memo_.size() : number(opcode == 'q' ? 1 : 4);
        memo_[key] = top();
        return true;
      }
      case 'h':    // BINGET
      case 'j': {  // LONG_BINGET
        const auto known = memo_.find(number(opcode == 'h' ? 1 : 4));
        if (known == memo_.end()) refuse();
        stack_.push_back(known->second);
        return true;
      }
      default:
        return false;
    }
  }

  Pickle& pickle_;
  std::string_view rest_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Value*> memo_;
};

Pickle::Pickle(std::string_view bytes) : root_(Machine(*this, bytes).run()) {}

}  // namespace ddim
