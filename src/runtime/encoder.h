#pragma once

#include <map>
#include <mutex>

#include "runtime/make_engine.h"

namespace ddim {

/// A part of a model that many runs never use, so it is compiled when it first meets a shape of input.
class Encoder {
 public:
  Encoder(Module module, EngineOptions options) : module_(std::move(module)), options_(std::move(options)) {}

  at::Tensor operator()(const at::Tensor& inputs, const Notify& notify);

 private:
  const Engine& engine_for(const at::Tensor& row, const Notify& notify);

  Module module_;
  EngineOptions options_;
  std::mutex mutex_;
  std::map<std::pair<Shape, at::ScalarType>, std::unique_ptr<Engine>> engines_;
};

}  // namespace ddim
