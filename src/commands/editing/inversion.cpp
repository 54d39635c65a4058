#include "commands/editing/inversion.h"

#include "base/text.h"
#include "outputs/record.h"

namespace ddim {
namespace {

constexpr int kMostRefinements = 20;
// As shares of the data's range: an eighth of a grey level, and two.
constexpr double kTolerance = 5e-4;
constexpr double kVisibleMiss = 8e-3;

Json deciding_settings(const Json& record) {
  Json settings = Json::object();
  for (const char* key : {"model", "training", "class", "guidance", "conditions", "negative_conditions", "sampler",
                          "steps", "spacing", "timesteps", "eta", "clip", "final_alpha_bar"})
    settings[key] = field(record["settings"], key, Json());
  return {{"settings", settings}};
}

}  // namespace

Inversion::Inversion(const Solver& solver, const Training& training, std::optional<int> refinements)
    : refinements_(refinements) {
  if (solver.method != Method::kDdim) throw UsageError("only ddim can be run backwards; drop `method`");
  plan_ = inversion_plan(training.schedule(), solver.timesteps, refinements.value_or(kMostRefinements), solver.options,
                         refinements ? 0 : kTolerance * (training.range.high - training.range.low));
}

Edit Inversion::edit(Rows originals, const Images& images) {
  outcomes_.assign(images.first + images.count, {});
  return {.originals = std::move(originals),
          .inversion = plan_,
          .source_classes = images.classes,
          .source_guidance = images.guidance,
          .observe_refinement = [this](int64_t index, RefinementReport report) {
            outcomes_[index] = {outcomes_[index].calls + report.calls, std::max(outcomes_[index].miss, report.miss)};
          }};
}

int64_t Inversion::most_calls() const {
  return std::ranges::count(plan_, 0, &Step::tolerance) +
         std::ranges::max(outcomes_, {}, &RefinementReport::calls).calls;
}

void Inversion::report_misses(const std::function<std::string(int64_t)>& name_of, const Notify& notify) const {
  const int64_t missed = std::ranges::count_if(
      outcomes_, [](const RefinementReport& outcome) { return outcome.miss * kTolerance > kVisibleMiss; });
  if (missed == 0) return;
  const auto worst = std::ranges::max_element(outcomes_, {}, &RefinementReport::miss);
  notify(
      message("the inversion has not converged for {}, which will come back changed, most of all {}; try more `steps`",
              counted(missed, "picture"), name_of(worst - outcomes_.begin())));
}

std::optional<Json> record_of_inversion(const std::filesystem::path& array) {
  const std::optional<Json> record = own_record_beside(array);
  if (!record || field((*record)["settings"], "command", Json()) != "invert" || !matches_its_record(array))
    return std::nullopt;
  return read_record(array);
}

void report_unlike_inversion(const std::filesystem::path& noise, const Json& inversion, const Json& record,
                             const Notify& notify) {
  if (const auto difference = first_difference(deciding_settings(inversion), deciding_settings(record)))
    notify(fmt::format("{} was inverted with {}, so the pictures will differ", noise.string(), *difference));
}

}  // namespace ddim
