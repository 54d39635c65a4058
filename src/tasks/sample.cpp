#include "tasks/sample.h"

#include "tasks/layer_table.h"
#include "tasks/record.h"
#include "tasks/stopwatch.h"

namespace ddim {

Json sample(const SampleOptions& options, const Reporter& reporter) {
  const Stopwatch since_start;
  check_output(options.output);
  const Job job = prepare_job(options.job, reporter, [&](const Model& model) {
    make_solver(model.training, options.solver, {.learns_variance = true});
  });
  const Sampler& sampler = job.sampler;
  const Solver solver = make_solver(sampler.training(), options.solver, sampler.traits());
  Json record = make_record(options.job, job);
  record["settings"].update(solver_settings(solver));
  const std::unique_ptr<Sink> sink = open_sink(
      options.output, {job.images, sampler.output_shape(), sampler.makes_pictures(), sampler.training().range, record});
  const std::vector<int64_t> missing = sink->missing();
  const double load_seconds = since_start.seconds();

  sampler.stream(
      solver.plan, job.images, missing,
      [&](std::span<const int64_t> indices, const at::Tensor& samples) { sink->write(indices, samples); },
      reporter.stage("sampling"));
  const double seconds = since_start.seconds() - load_seconds;

  Json summary = record["settings"];
  summary.update(record["made_by"]);
  summary.update({{"timesteps", solver.timesteps},
                  {"calls", solver.plan.size()},
                  {"first", job.images.first},
                  {"count", job.images.count},
                  {"made", missing.size()},
                  {"threads", sampler.engine().threads},
                  {"load_seconds", load_seconds},
                  {"seconds", seconds},
                  {"files", sink->finish()}});
  if (options.job.engine.profile) summary["profile"] = layer_table(sampler.engine());
  return summary;
}

}  // namespace ddim
