#include "commands/sample.h"

#include "base/stopwatch.h"
#include "commands/editing/inversion.h"
#include "commands/teaching/path_picture.h"
#include "ddim/runtime/plan_file.h"

namespace ddim {
namespace {

OutputOptions share_of(OutputOptions output, const std::optional<Shard>& shard) {
  if (!shard || output.path.empty() || is_folder(output.path)) return output;
  if (output.path == kStandardOutput) throw UsageError("shards cannot share standard output; give `out` a path");
  output.path = shard->name_for(output.path);
  return output;
}

}  // namespace

SampleResult sample(const SampleOptions& options, const Reporter& reporter, JobCache& cache) {
  const Stopwatch since_start;
  const OutputOptions output = share_of(options.output, options.shard);
  const OutputOptions path_output = share_of({options.path_picture, output.overwrite, /*named=*/true}, options.shard);
  check_output(output);
  if (!options.path_picture.empty()) check_path_picture(path_output, output.path);
  Job job = cache.prepare(options.job, reporter, options.solver);
  const Sampler& sampler = *job.sampler;
  const Solver solver = options.plan ? load_plan(*options.plan, sampler, job.images.guidance, reporter.notify)
                                     : make_solver(sampler.training(), options.solver, sampler.traits());

  const int64_t first = job.images.first;
  const int64_t count = job.images.count;
  job.images = options.shard.value_or(Shard{}).share_of(job.images);
  Order order = make_order(options.job, job, solver, output);
  if (options.shard && !is_folder(output.path)) order.record["shard_of"] = {{"first", first}, {"count", count}};
  order.whole_run = {first, first + count};
  for (const auto& check : options.checks) {
    check(output.path, order.record);
    if (!options.path_picture.empty()) check(path_output.path, order.record);
  }
  if (options.inversion)
    report_unlike_inversion(options.job.images.noise, *options.inversion, order.record, reporter.notify);

  std::optional<PathRecorder> paths;
  if (!options.path_picture.empty() && job.images.count > 0) {
    paths = recorder_for_picture(job, solver.plan, reporter.notify);
    order.required = paths->indices();
    order.watch = paths->watcher();
    order.side_picture = path_picture(path_output, *paths, order);
  }
  const double load_seconds = since_start.seconds();
  SampleResult result{produce(order, reporter), load_seconds};
  if (options.job.engine.profile) result.profile = layer_table(sampler.engine());
  return result;
}

}  // namespace ddim
