#include "outputs/record.h"

#include "io/file.h"
#include "io/gif.h"
#include "io/png.h"

namespace ddim {
namespace {

// A renamed file is still the same file, so names are passed over. So is the default that the setting "clip" overrides.
std::optional<std::string> difference_within(const std::string& place, const Json& before, const Json& after) {
  if (before == after || place == "training/clip") return std::nullopt;
  if (!before.is_structured() || before.type() != after.type()) {
    const auto text = [](const Json& value) { return value.is_null() ? "unset" : dump_json(value); };
    return fmt::format("{:.60} {:.80}, not {:.80}", place, text(before), text(after));
  }
  static const Json unset;
  const auto part = [](const Json& whole, const std::string& key) -> const Json& {
    if (whole.is_object()) return whole.contains(key) ? whole[key] : unset;
    return std::stoul(key) < whole.size() ? whole[std::stoul(key)] : unset;
  };
  for (const Json* side : {&after, &before}) {
    for (const auto& item : side->items()) {
      const std::string& key = item.key();
      // The first side has covered what both have.
      if (key == "name" || (side == &before && !part(after, key).is_null())) continue;
      const std::string inner = fmt::format("{:.60}{}{}", place, place.empty() ? "" : "/", key);
      if (auto difference = difference_within(inner, part(before, key), part(after, key))) return difference;
    }
  }
  return std::nullopt;
}

}  // namespace

Json solver_settings(const Solver& solver) {
  Json settings{{"sampler", solver.name()},
                {"steps", solver.timesteps.size()},
                {"eta", solver.options.eta},
                {"clip", solver.options.clip},
                {"variance", solver.options.variance}};
  if (solver.options.final_alpha_bar != 1) settings["final_alpha_bar"] = solver.options.final_alpha_bar;
  if (!solver.plan_hash.empty()) settings["plan"] = {{"name", solver.plan_name}, {"hash", solver.plan_hash}};
  if (solver.spacing) {
    settings["spacing"] = *solver.spacing;
  } else {
    settings["timesteps"] = solver.timesteps;
  }
  return settings;
}

bool is_output(const std::filesystem::path& path) {
  const std::string extension = lower_extension(path);
  return extension == ".png" || extension == ".gif" || extension == ".npy" || extension == ".npz";
}

std::filesystem::path record_beside(const std::filesystem::path& array) { return array.string() + ".json"; }

std::optional<std::string> record_inside(const std::filesystem::path& picture) {
  return read_start(picture, 3) == "GIF" ? read_gif_record(picture) : read_png_record(picture);
}

Json read_record(const std::filesystem::path& path) {
  const std::optional<std::string> text = record_inside(path);
  const std::optional<Json> beside = text ? std::nullopt : own_record_beside(path);
  if (!text && !beside) throw Error("{} has no record: ddim did not write it, or it has been edited", path.string());
  Json record = text ? parse_json(*text, path.string()) : *beside;
  within(path.string(), [&] { check_format(record, kRecordFormat); });
  return record;
}

std::optional<Json> own_record_beside(const std::filesystem::path& array) {
  try {
    Json record = read_json(record_beside(array));
    if (has_field(record, "format") && has_field(record, "settings") && has_field(record, "made_by")) return record;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whatever it is, it is not a record.
  }
  return std::nullopt;
}

bool matches_its_record(const std::filesystem::path& array) {
  const std::optional<Json> record = own_record_beside(array);
  return record && field(*record, "hash", Json()) == hash_files({&array, 1});
}

void add_makers(Json& record, const Json& other, const Notify& notify) {
  auto makers = field(other, "also_made_by", std::vector<Json>{});
  makers.push_back(field<Json>(other, "made_by"));
  for (const Json& maker : makers) {
    const auto known = field(record, "also_made_by", std::vector<Json>{});
    if (maker == record["made_by"] || std::ranges::count(known, maker) > 0) continue;
    record["also_made_by"].push_back(maker);
    notify(fmt::format("some rows were made with {}, so they differ by rounding; the record names both",
                       difference_within("", maker, record["made_by"]).value_or("another engine")));
  }
}

std::optional<std::string> first_difference(const Json& found, const Json& wanted) {
  return difference_within("", field<Json>(found, "settings"), field<Json>(wanted, "settings"));
}

void require_same_settings(const Json& found, const Json& wanted, const std::filesystem::path& file) {
  within(file.string(), [&] { check_format(found, kRecordFormat); });
  if (const std::optional<std::string> difference = first_difference(found, wanted)) {
    throw Error("{} was made with {}; choose another `out` or add `overwrite`", file.string(), *difference);
  }
}

}  // namespace ddim
