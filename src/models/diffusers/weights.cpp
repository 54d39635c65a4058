#include "models/diffusers/weights.h"

#include <fmt/ranges.h>

#include <set>

#include "io/json.h"

namespace ddim::diffusers {
namespace {

constexpr std::string_view kStem = "diffusion_pytorch_model";

struct Form {
  std::string_view whole;
  std::string_view index;
  bool pickled;
};

// Full precision before half.
constexpr std::array<Form, 5> kForms{{{".safetensors", ".safetensors.index.json", false},
                                      {".bin", ".bin.index.json", true},
                                      {".fp16.safetensors", ".safetensors.index.fp16.json", false},
                                      {".fp16.bin", ".bin.index.fp16.json", true},
                                      {".bf16.safetensors", ".safetensors.index.bf16.json", false}}};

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

Weights::Weights(const FindFile& find, std::string model_name) : model_name_(std::move(model_name)) {
  for (const Form& form : kForms) {
    if (const auto whole = find(std::string(kStem).append(form.whole))) {
      add_file(*whole, form.pickled);
      return;
    }
    if (const auto index = find(std::string(kStem).append(form.index))) {
      add_shards(*index, find, form.pickled);
      return;
    }
  }
  throw Error("{} has no weights: {}.safetensors or .bin should lie beside its config.json", model_name_, kStem);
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
  return tensor.to(at::kFloat);
}

std::optional<std::string> Weights::first_unused() const {
  return tensors_.empty() ? std::nullopt : std::optional(tensors_.begin()->first);
}

}  // namespace ddim::diffusers
