#include "commands/shard.h"

#include <charconv>
#include <cstdlib>

#include "ddim/base/error.h"

namespace ddim {
namespace {

std::optional<int64_t> variable(const char* name) {
  const char* set = std::getenv(name);
  if (set == nullptr) return std::nullopt;
  const std::string_view text = set;
  int32_t value = 0;
  const auto [end, code] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (code != std::errc{} || end != text.data() + text.size())
    throw UsageError("{} is not a whole number; give `shard` I/N", name);
  return value;
}

std::optional<Shard> checked(Shard shard, std::string_view origin) {
  if (shard.index < 0 || shard.index >= shard.count)
    throw UsageError("{} gives share {} of {}; give `shard` I/N", origin, shard.index, shard.count);
  return shard;
}

// The innermost launcher counts. A batch script has SLURM_NTASKS even when it runs alone, hence the step's count.
std::optional<Shard> rank_among_processes() {
  for (const auto& [rank, size] : {std::pair{"RANK", "WORLD_SIZE"},
                                   {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (variable(rank) && variable(size)) return checked({*variable(rank), *variable(size)}, rank);
  }
  return std::nullopt;
}

std::optional<Shard> place_in_job_array() {
  const std::optional<int64_t> id = variable("SLURM_ARRAY_TASK_ID");
  if (!id) return std::nullopt;
  const int64_t lowest = variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const int64_t step = std::max<int64_t>(variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const int64_t count = variable("SLURM_ARRAY_TASK_COUNT").value_or(0);
  if (variable("SLURM_ARRAY_TASK_MAX") != lowest + (count - 1) * step) {
    throw UsageError("the job array's indices are not evenly spaced; give `shard` $SLURM_ARRAY_TASK_ID/N");
  }
  return checked({(*id - lowest) / step, count}, "SLURM_ARRAY_TASK_ID");
}

}  // namespace

Images Shard::share_of(const Images& all) const {
  const int64_t start = all.count * index / count;
  return all.part(start, all.count * (index + 1) / count - start);
}

std::filesystem::path Shard::name_for(std::filesystem::path file) const {
  return file.replace_extension(fmt::format(".{}-of-{}{}", index, count, file.extension().string()));
}

int local_rank_from_environment() {
  for (const char* name : {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const std::optional<int64_t> rank = variable(name)) return static_cast<int>(*rank);
  }
  return 0;
}

Shard shard_from_environment() {
  const std::optional<Shard> process = rank_among_processes();
  const std::optional<Shard> job = place_in_job_array();
  if (!process && !job) throw UsageError("`shard` auto found no Slurm, MPI or torchrun; give `shard` I/N");
  const Shard inner = process.value_or(Shard{});
  const Shard outer = job.value_or(Shard{});
  if (outer.count * inner.count > kMaxCount) throw UsageError("`shard` auto found over {} processes", kMaxCount);
  return {outer.index * inner.count + inner.index, outer.count * inner.count};
}

}  // namespace ddim
