#include "io/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <regex>

#include "ddim/base/error.h"
#include "io/file.h"
#include "io/mapped.h"

namespace ddim {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 4096;

using NamedType = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<NamedType, 9> kTypes{{{"f2", at::kHalf},
                                           {"f4", at::kFloat},
                                           {"f8", at::kDouble},
                                           {"i1", at::kChar},
                                           {"i2", at::kShort},
                                           {"i4", at::kInt},
                                           {"i8", at::kLong},
                                           {"u1", at::kByte},
                                           {"b1", at::kBool}}};

}  // namespace

ReadBytes read_bytes_of(const std::filesystem::path& path) {
  return [file = std::make_shared<std::ifstream>(open_file(path))](void* buffer, size_t size) {
    return file->read(static_cast<char*>(buffer), static_cast<std::streamsize>(size)).good();
  };
}

NpyHeader read_npy_header(const ReadBytes& read, const std::string& origin) {
  std::array<char, 8> start{};
  if (!read(start.data(), start.size()) || std::string_view(start.data(), kMagic.size()) != kMagic) {
    throw Error("{} is not a NumPy array; save it with numpy.save", origin);
  }
  uint32_t length = 0;
  const size_t length_bytes = start[kMagic.size()] == 1 ? 2 : 4;
  const bool fits = read(&length, length_bytes) && length <= kMaxHeaderBytes;
  std::string text(fits ? length : 0, ' ');
  if (!read(text.data(), text.size())) text.clear();

  static const std::regex descr_pattern(R"('descr': *'([^']{1,60})')");
  static const std::regex shape_pattern(R"('shape': *\(((?:\d{1,15}L?, ?){0,32}(?:\d{1,15}L?)?)\))");
  static const std::regex order_pattern(R"('fortran_order': *(True|False))");
  static const std::regex number(R"(\d+)");
  const auto find = [&](const std::regex& pattern) {
    std::smatch match;
    if (!std::regex_search(text, match, pattern)) {
      throw Error("{} has a cut-off or unreadable header; save a plain array of numbers with numpy.save", origin);
    }
    return match.str(1);
  };
  const std::string descr = find(descr_pattern);
  const auto* const type = std::ranges::find(kTypes, std::string_view(descr).substr(1), &NamedType::first);
  if (type == kTypes.end()) throw Error("{} holds values of type {}; save it as float32", origin, descr);

  Shape shape;
  const std::string lengths = find(shape_pattern);
  for (std::sregex_iterator it(lengths.begin(), lengths.end(), number), end; it != end; ++it)
    shape.push_back(std::stoll(it->str()));
  return {type->second, descr[0] == '>', find(order_pattern) == "True", shape,
          static_cast<int64_t>(start.size() + length_bytes + length)};
}

at::Tensor NpyHeader::interpret(at::Tensor stored) const {
  if (big_endian && stored.numel() > 0)
    stored = stored.flatten().view(at::kByte).view({-1, stored.element_size()}).flip(1).view(type).view(stored.sizes());
  if (!fortran_order) return stored;
  Shape reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return stored.view(Shape(shape.rbegin(), shape.rend())).permute(reversed);
}

at::Tensor read_npy(const std::filesystem::path& path) {
  const NpyHeader header = read_npy_header(read_bytes_of(path), path);
  const std::optional<at::Tensor> stored = array_within(map_file(path), header.data_offset, header.shape, header.type);
  if (!stored) throw Error("{} is cut off: it is shorter than its header says; save or copy it again", path.string());
  return header.interpret(*stored);
}

std::string npy_header(const Shape& shape, at::ScalarType type) {
  constexpr size_t kPrefix = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 std::ranges::find(kTypes, type, &NamedType::second)->first, fmt::join(shape, ", "),
                                 shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ') += '\n';
  return std::string(kMagic) + std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8U)} +
         text;
}

}  // namespace ddim
