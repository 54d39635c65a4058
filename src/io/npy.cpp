#include "io/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <regex>

#include "ddim/error.h"
#include "io/file.h"
#include "io/mapped.h"

namespace ddim {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 4096;

struct Header {
  at::ScalarType type;
  bool big_endian;
  bool fortran_order;
  Shape shape;
  int64_t data_offset;
};

Header read_header(const std::filesystem::path& path) {
  std::ifstream file = open_file(path);
  std::array<char, 8> start{};
  file.read(start.data(), start.size());
  if (std::string_view(start.data(), kMagic.size()) != kMagic) {
    throw Error("{} is not a NumPy array; save it with numpy.save", path.string());
  }
  uint32_t length = 0;
  file.read(reinterpret_cast<char*>(&length), start[kMagic.size()] == 1 ? 2 : 4);
  std::string text(std::min(length, kMaxHeaderBytes), ' ');
  file.read(text.data(), std::ssize(text));

  const auto find = [&](const char* pattern) {
    std::smatch match;
    if (!file || length > kMaxHeaderBytes || !std::regex_search(text, match, std::regex(pattern))) {
      throw Error("{} has a cut-off or unreadable header; save a plain array of numbers with numpy.save",
                  path.string());
    }
    return match.str(1);
  };
  static const std::map<std::string, at::ScalarType> kTypes{{"f2", at::kHalf}, {"f4", at::kFloat}, {"f8", at::kDouble},
                                                            {"i1", at::kChar}, {"i2", at::kShort}, {"i4", at::kInt},
                                                            {"i8", at::kLong}, {"u1", at::kByte},  {"b1", at::kBool}};
  const std::string descr = find(R"('descr': *'([^']+)')");
  const auto type = kTypes.find(descr.substr(1));
  if (type == kTypes.end()) throw Error("{} holds values of type {}; save it as float32", path.string(), descr);

  Shape shape;
  const std::string lengths = find(R"('shape': *\(((?: *\d{1,15}L? *(?:,|(?=\))))*) *\))");
  const std::regex number(R"(\d+)");
  for (std::sregex_iterator it(lengths.begin(), lengths.end(), number), end; it != end; ++it) {
    shape.push_back(std::stoll(it->str()));
  }
  return {type->second, descr[0] == '>', find(R"('fortran_order': *(True|False))") == "True", shape, file.tellg()};
}

}  // namespace

at::Tensor read_npy(const std::filesystem::path& path) {
  Header header = read_header(path);
  if (header.fortran_order) std::ranges::reverse(header.shape);
  const std::optional<at::Tensor> stored = array_within(map_file(path), header.data_offset, header.shape, header.type);
  if (!stored) throw Error("{} is cut off: it is shorter than its header says; save or copy it again", path.string());
  at::Tensor array = *stored;
  if (header.big_endian) {
    array =
        array.flatten().view(at::kByte).view({-1, array.element_size()}).flip(1).view(header.type).view(header.shape);
  }
  if (!header.fortran_order) return array;
  Shape reversed(array.dim());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return array.permute(reversed);
}

std::string npy_header(const Shape& shape) {
  constexpr size_t kPrefix = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}", fmt::join(shape, ", "));
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ') += '\n';
  return std::string(kMagic) + std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8U)} +
         text;
}

}  // namespace ddim
