#include "commands/production.h"

#include <atomic>

#include "base/stopwatch.h"
#include "base/text.h"
#include "commands/job_record.h"
#include "io/picture.h"

namespace ddim {

Order make_order(const JobOptions& options, const Job& job, const Solver& solver, const OutputOptions& output,
                 const Json& settings) {
  Order order{job, solver, make_record(options, job), output};
  order.record["settings"].update(solver_settings(solver));
  order.record["settings"].update(settings);
  return order;
}

void report_blown_up(int64_t blown_up, int64_t count, const Notify& notify) {
  if (blown_up == 0) return;
  notify(message(
      "{} of {} blew up, and lie mostly far outside the data's range; check `prediction`, `schedule` and `range`, or "
      "try `clip` rederive, more `steps` or less `guidance`",
      blown_up, counted(count, "sample")));
}

Production produce(const Order& order, const Reporter& reporter) {
  const Sampler& sampler = *order.job.sampler;
  const Images& images = order.job.images;
  Production production{order.record, order.solver.timesteps,
                        std::ssize(order.solver.plan) + std::ssize(images.edit.inversion), sampler.engine().threads};
  // There are more shards than images.
  if (images.count == 0) return production;

  std::vector<std::filesystem::path> files;
  if (!is_folder(order.output.path)) files.push_back(order.output.path);
  if (order.side_picture) files.push_back(order.side_picture->output.path);
  Ownership owner(files, reporter);
  if (order.side_picture) check_picture_path(order.side_picture->output, order.side_picture->bytes);
  const std::unique_ptr<Sink> sink =
      open_sink(order.output,
                {images, sampler.output_shape(), sampler.makes_pictures(), sampler.training().range, order.record,
                 order.strip, order.whole_run.value_or(std::pair(images.first, images.first + images.count))},
                owner);
  const std::vector<int64_t> missing = sink->missing();
  std::vector<int64_t> wanted;
  std::ranges::set_union(missing, order.required, std::back_inserter(wanted));
  const bool are_pictures = sampler.makes_pictures() && !order.solver.plan.empty();
  std::atomic<int64_t> blown_up = 0;
  const Stopwatch stopwatch;
  sampler.stream(
      order.solver.plan, images, wanted,
      [&](std::span<const int64_t> indices, const at::Tensor& samples) {
        owner.confirm();
        sink->write(indices, samples);
        if (are_pictures) blown_up += count_blown_up(samples, sampler.training().range);
        if (order.inspect) order.inspect(indices, samples);
      },
      reporter.stage("sampling"), order.watch);
  production.made = std::ssize(missing);
  production.seconds = stopwatch.seconds();
  report_blown_up(blown_up, std::ssize(wanted), reporter.notify);
  production.files = sink->finish();
  if (order.side_picture) {
    owner.publish(order.side_picture->output, order.side_picture->encode(), is_own_picture);
    production.files.push_back(order.side_picture->output.path);
  }
  return production;
}

}  // namespace ddim
