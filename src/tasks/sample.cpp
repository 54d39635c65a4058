#include "tasks/sample.h"

#include "tasks/layer_table.h"
#include "tasks/plan_file.h"
#include "tasks/record.h"
#include "tasks/stopwatch.h"

namespace ddim {

Json sample(const SampleOptions& options, const Reporter& reporter, JobCache& cache) {
  const Stopwatch since_start;
  OutputOptions output = options.output;
  if (options.shard && output.path == kStandardOutput)
    throw UsageError("shards cannot share standard output; give --out a path");
  if (options.shard && !is_folder(output.path)) output.path = options.shard->name_for(output.path);
  check_output(output);
  Job job = cache.prepare(options.job, reporter, [&](const Model& model) {
    make_solver(model.training, options.solver, {.learns_variance = true});
  });
  const Sampler& sampler = *job.sampler;
  const Solver solver = options.plan ? read_plan(*options.plan, job, reporter.notify)
                                     : make_solver(sampler.training(), options.solver, sampler.traits());

  const Json whole{{"first", job.images.first}, {"count", job.images.count}};
  job.images = options.shard.value_or(Shard{}).share_of(job.images);
  Json record = make_record(options.job, job);
  record["settings"].update(solver_settings(solver));
  if (options.shard && !is_folder(output.path)) record["shard_of"] = whole;
  for (const auto& check : options.checks) check(output.path, record);

  Json summary = record["settings"];
  summary.update(record["made_by"]);
  summary.update({{"timesteps", solver.timesteps},
                  {"calls", solver.plan.size()},
                  {"first", job.images.first},
                  {"count", job.images.count},
                  {"threads", sampler.engine().threads},
                  {"made", 0},
                  {"seconds", 0.0},
                  {"files", Json::array()}});
  // There are more shards than images.
  if (job.images.count == 0) return summary;

  const std::unique_ptr<Sink> sink = open_sink(
      output, {job.images, sampler.output_shape(), sampler.makes_pictures(), sampler.training().range, record});
  const std::vector<int64_t> missing = sink->missing();
  const double load_seconds = since_start.seconds();
  sampler.stream(
      solver.plan, job.images, missing,
      [&](std::span<const int64_t> indices, const at::Tensor& samples) { sink->write(indices, samples); },
      reporter.stage("sampling"));
  summary.update(
      {{"made", missing.size()}, {"load_seconds", load_seconds}, {"seconds", since_start.seconds() - load_seconds}});
  summary["files"] = sink->finish();
  if (options.job.engine.profile) summary["profile"] = layer_table(sampler.engine());
  return summary;
}

}  // namespace ddim
