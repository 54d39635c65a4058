#include "cli/defaults.h"

#include <fmt/ranges.h>

#include <set>

#include "cli/flags.h"
#include "commands/editing/inversion.h"
#include "io/file.h"
#include "io/words.h"
#include "outputs/record.h"

namespace ddim::cli {
namespace {

// Returns whether it took effect.
bool supply(CLI::App& command, const std::string& flag, const std::vector<std::string>& values) {
  CLI::Option* option = command.get_option_no_throw(flag);
  if (option == nullptr) throw UsageError("there is no flag {:.60}", flag);
  if (option->count() > 0 ||
      std::ranges::any_of(option->get_excludes(), [](const CLI::Option* other) { return other->count() > 0; })) {
    return false;
  }
  const bool repeats = option->get_expected_max() > 1;
  option->add_result(repeats ? values : std::vector{fmt::format("{}", fmt::join(values, ","))})->run_callback();
  return true;
}

// A file stands in a record as its name and hash.
std::vector<std::string> words_of(const Json& value) {
  std::vector<std::string> words;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    const std::string& word = words.emplace_back(item.is_object()   ? field<std::string>(item, "name")
                                                 : item.is_string() ? item.get<std::string>()
                                                                    : item.dump());
    if (word.starts_with('/') || word.find("../") != std::string::npos)
      throw Error("a record cannot name a path, but has {:.60}", dump_json(word));
  }
  return words;
}

Json flags_in(const Json& record, const CLI::App& command) {
  const auto settings = field<Json>(record, "settings");
  Json flags{{"first", field<Json>(record, "first")},
             {"count", field<Json>(record, "count")},
             {"engine", field<Json>(field<Json>(record, "made_by"), "engine")}};
  const auto take = [&](const Json& from, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (has_field(from, key)) flags[key] = from[key];
    }
  };
  take(settings, {"model", "seed", "precision", "class", "guidance", "noise", "decoder", "plan", "conditions",
                  "negative_conditions"});
  const Json overrides = field(record, "overrides", Json::object());
  for_each_override([&](const char* name, auto, auto, const char*, Range) { take(overrides, {name}); });
  // The same bits need the same kind of processor.
  const std::string device = command.count("--device") > 0 ? command.get_option("--device")->as<std::string>() : "auto";
  if (device == "auto" || device == "cpu") {
    if (field<std::string>(record["made_by"], "device", "cpu") == "cpu") flags["device"] = "cpu";
    if (field<std::string>(record["made_by"], "instruction_set") == "AVX2") flags["avx2"] = true;
  }
  if (has_field(settings, "plan")) return flags;
  take(settings, {"sampler", "timesteps", "spacing", "clip", "final_alpha_bar"});
  if (!has_field(settings, "timesteps")) take(settings, {"steps"});
  // Another sampler has its own.
  if (command.count("--sampler") == 0) take(settings, {"eta", "variance"});
  return flags;
}

Json hashes_in(const Json& settings, const char* key) {
  Json hashes = Json::array();
  const Json files = field(settings, key, Json::array());
  for (const Json& file : files.is_array() ? files : Json::array({files})) hashes.push_back(field<Json>(file, "hash"));
  return hashes;
}

// Adds a check that the files that the record names are still the same. One that the user gave in its place may be
// reported.
void supply_all(CLI::App& command, const Json& flags, const Json& record, const std::filesystem::path& path,
                bool reports_given, SampleOptions& options) {
  std::set<std::string> supplied;
  for (const auto& item : flags.items()) {
    if (supply(command, flag_for(item.key()), words_of(item.value()))) supplied.insert(item.key());
  }
  options.checks.emplace_back([=](const std::filesystem::path&, const Json& made) {
    for (const char* key : {"model", "noise", "decoder", "plan", "conditions", "negative_conditions"}) {
      if (!has_field(record["settings"], key) || !has_field(made["settings"], key) ||
          hashes_in(record["settings"], key) == hashes_in(made["settings"], key))
        continue;
      const std::string flag = flag_for(key);
      if (supplied.contains(key))
        throw Error("{} was made with another {} of that name; give it with {}", path.string(), flag.substr(2), flag);
      if (reports_given)
        say(fmt::format("{} was made with another {}, so the images will differ", path.string(), flag.substr(2)));
    }
  });
}

bool names_model(const std::string& source, const Json& model) {
  if (std::filesystem::is_regular_file(source) && identify(source).hash == field<std::string>(model, "hash"))
    return true;
  const auto name = field<std::string>(model, "name");
  return source == name || real_path(source).filename() == name;
}

}  // namespace

void apply_config(CLI::App& command, const std::filesystem::path& path) {
  constexpr uintmax_t kMaxBytes = 1U << 20U;
  const std::string text = read_file(path, kMaxBytes);
  try {
    std::istringstream lines{std::string(plain_text(text))};
    std::set<std::string> supplied;
    for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(lines)) {
      if (!item.parents.empty()) throw UsageError("it has a section; write plain lines such as steps = 50");
      const std::string flag = item.name.starts_with("--") ? item.name : flag_for(item.name);
      if (flag == "--config" || !supplied.insert(flag).second) throw UsageError("it cannot set {:.60} again", flag);
      supply(command, flag, item.inputs);
    }
  } catch (const std::runtime_error& error) {
    throw UsageError("{}: {}", path.string(), error.what());
  }
}

void apply_record(CLI::App& command, const std::filesystem::path& path, SampleOptions& options) {
  const Json record = read_record(path);
  if (record.contains("rows") || has_field(field(record, "settings", Json()), "command"))
    throw UsageError("{} was made by another command; give --from a picture from `ddim sample`", path.string());
  within(path.string(), [&] { supply_all(command, flags_in(record, command), record, path, true, options); });
}

void apply_inversion(CLI::App& command, SampleOptions& options) {
  const std::filesystem::path noise = options.job.images.noise;
  const std::optional<Json> record = record_of_inversion(noise);
  if (!record) return;
  within(noise.string(), [&] {
    if (command.count("--model") > 0 && !names_model(options.job.model, field<Json>((*record)["settings"], "model")))
      return;
    Json flags = flags_in(*record, command);
    // These say which images are made and by what, and not which pictures the latents stand for.
    for (const char* key :
         {"first", "count", "seed", "engine", "device", "avx2", "precision", "sampler", "eta", "variance"})
      flags.erase(key);
    supply_all(command, flags, *record, noise, false, options);
  });
  options.inversion = record;
}

}  // namespace ddim::cli
