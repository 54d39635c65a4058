#include "tasks/production.h"

#include "tasks/record.h"
#include "tasks/stopwatch.h"

namespace ddim {

Order make_order(const JobOptions& options, const Job& job, const Solver& solver, const OutputOptions& output,
                 const Json& settings) {
  Order order{job, solver, make_record(options, job), output};
  order.record["settings"].update(solver_settings(solver));
  order.record["settings"].update(settings);
  return order;
}

Json produce(const Order& order, const Reporter& reporter) {
  const Sampler& sampler = *order.job.sampler;
  const Images& images = order.job.images;
  Json summary = order.record["settings"];
  summary.update(order.record["made_by"]);
  summary.update({{"timesteps", order.solver.timesteps},
                  {"calls", order.solver.plan.size() + images.edit.inversion.size()},
                  {"first", images.first},
                  {"count", images.count},
                  {"threads", sampler.engine().threads},
                  {"made", 0},
                  {"seconds", 0.0},
                  {"files", Json::array()}});
  // There are more shards than images.
  if (images.count == 0) return summary;

  const std::unique_ptr<Sink> sink = open_sink(order.output, {images, sampler.output_shape(), sampler.makes_pictures(),
                                                              sampler.training().range, order.record, order.strip});
  const std::vector<int64_t> missing = sink->missing();
  std::vector<int64_t> wanted;
  std::ranges::set_union(missing, order.required, std::back_inserter(wanted));
  const Stopwatch stopwatch;
  sampler.stream(
      order.solver.plan, images, wanted,
      [&](std::span<const int64_t> indices, const at::Tensor& samples) {
        sink->write(indices, samples);
        if (order.inspect) order.inspect(indices, samples);
      },
      reporter.stage("sampling"), order.watch);
  summary.update({{"made", missing.size()}, {"seconds", stopwatch.seconds()}});
  summary["files"] = sink->finish();
  return summary;
}

}  // namespace ddim
