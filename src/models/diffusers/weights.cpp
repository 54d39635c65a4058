#include "models/diffusers/weights.h"

#include <fmt/ranges.h>

#include <regex>
#include <set>

#include "io/json.h"

namespace ddim::diffusers {
namespace {

constexpr std::string_view kStem = "diffusion_pytorch_model";

// The variants that are there, by the names of their whole files or of their shards' indexes.
std::set<std::string> variants_among(const std::vector<std::string>& files) {
  const std::regex pattern(std::string(kStem) +
                           R"(\.(?:([^.]+)\.(?:safetensors|bin)|(?:safetensors|bin)\.index\.([^.]+)\.json))");
  std::set<std::string> variants;
  for (const std::string& file : files) {
    if (std::smatch match; std::regex_match(file, match, pattern) && match.str(1).find("-of-") == std::string::npos)
      variants.insert(match.str(1) + match.str(2));
  }
  return variants;
}

std::string current_name(std::string name) {
  for (const auto& [old, current] : {std::pair<std::string_view, std::string_view>{".query.", ".to_q."},
                                     {".key.", ".to_k."},
                                     {".value.", ".to_v."},
                                     {".proj_attn.", ".to_out.0."}}) {
    if (const size_t place = name.find(old); place != std::string::npos) name.replace(place, old.size(), current);
  }
  return name;
}

}  // namespace

Weights::Weights(const Folder& folder, const std::string& place, const Notify& notify) : model_name_(folder.name) {
  const FindFile find = [&](const std::string& file) { return folder.find(place + file); };
  // These differ only in precision.
  for (const char* variant : {"", "fp16", "bf16", "fp32"}) {
    if (add_variant(variant, find)) return;
  }
  const std::set<std::string> others =
      folder.list ? variants_among(folder.list(place)) : std::set<std::string>{"ema", "non_ema"};
  if (others.size() > 1 && !others.contains("ema")) {
    throw Error("{} has weights of the variants {:.100}; name the one to use {}.safetensors or .bin", model_name_,
                fmt::format("{}", fmt::join(others, ", ")), kStem);
  }
  std::vector<std::string> in_order(others.begin(), others.end());
  std::ranges::partition(in_order, [](const std::string& variant) { return variant == "ema"; });
  for (const std::string& variant : in_order) {
    if (!add_variant(variant, find)) continue;
    notify(fmt::format("using the weights of the variant {}", variant));
    return;
  }
  throw Error("{} has no weights: {}.safetensors or .bin should lie beside its config.json", model_name_, kStem);
}

bool Weights::add_variant(const std::string& variant, const FindFile& find) {
  const std::string tag = variant.empty() ? "" : "." + variant;
  for (const std::string_view extension : {".safetensors", ".bin"}) {
    if (const auto whole = find(fmt::format("{}{}{}", kStem, tag, extension))) {
      add_file(*whole, extension == ".bin");
      return true;
    }
    if (const auto index = find(fmt::format("{}{}.index{}.json", kStem, extension, tag))) {
      add_shards(*index, find, extension == ".bin");
      return true;
    }
  }
  return false;
}

void Weights::add_file(const std::filesystem::path& path, bool pickled) {
  for (auto& [name, tensor] : pickled ? read_state_dict(path) : read_safetensors(path))
    tensors_[current_name(name)] = std::move(tensor);
  files_.push_back(path);
}

void Weights::add_shards(const std::filesystem::path& index, const FindFile& find, bool pickled) {
  const Json json = read_json(index);
  std::set<std::string> shards;
  for (const auto& entry :
       within(index.string(), [&] { return field<std::map<std::string, std::string>>(json, "weight_map"); })) {
    shards.insert(entry.second);
  }
  for (const std::string& shard : shards) {
    const bool plain =
        !shard.starts_with('.') && shard.find_first_of(std::string_view("/\\\0", 3)) == std::string::npos;
    const auto path = plain && !shard.empty() ? find(shard) : std::nullopt;
    if (!path) throw Error("{} names the shard {:.100}, which is not in its folder", index.string(), shard);
    add_file(*path, pickled);
  }
}

at::Tensor Weights::take(const std::string& name, const Shape& shape) {
  const auto entry = tensors_.extract(name);
  if (entry.empty()) throw Error("{} lacks the tensor {}, which its config.json needs", model_name_, name);
  const at::Tensor& tensor = entry.mapped();
  if (tensor.sizes() != at::IntArrayRef(shape)) {
    throw Error("the tensor {} of {} has shape {}, but its config.json needs {}", name, model_name_,
                fmt::join(tensor.sizes(), "x"), fmt::join(shape, "x"));
  }
  if (!tensor.is_floating_point()) throw Error("the tensor {} of {} is quantised; save it as float", name, model_name_);
  return tensor.to(device, at::kFloat);
}

std::optional<std::string> Weights::first_unused() const {
  return tensors_.empty() ? std::nullopt : std::optional(tensors_.begin()->first);
}

}  // namespace ddim::diffusers
