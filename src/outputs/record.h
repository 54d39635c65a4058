#pragma once

#include "ddim/base/reporter.h"
#include "ddim/sampling/solver.h"
#include "io/json.h"

// A record is the JSON that is kept with an output: its "settings" decide the images, and "made_by" only their
// rounding.
namespace ddim {

constexpr int kRecordFormat = 1;

/// The "settings" that describe a solver.
Json solver_settings(const Solver& solver);

/// Whether the name is that of a picture or an array.
bool is_output(const std::filesystem::path& path);

/// The text of a PNG's or a GIF's record, if it has one.
std::optional<std::string> record_inside(const std::filesystem::path& picture);

/// The record inside a picture or beside an array.
Json read_record(const std::filesystem::path& path);

std::filesystem::path record_beside(const std::filesystem::path& array);

/// Nothing if there is no such file, or if it is one of the user's own.
std::optional<Json> own_record_beside(const std::filesystem::path& array);

/// Whether the array has a record, and is still the file that the record describes.
bool matches_its_record(const std::filesystem::path& array);

/// Notes under "also_made_by" whatever made the rows of `other`, if the record does not name it yet, and says so.
void add_makers(Json& record, const Json& other, const Notify& notify);

/// The first setting in which two records differ, as "eta 0.0, not 0.5".
std::optional<std::string> first_difference(const Json& found, const Json& wanted);

/// Refuses the file whose record is `found`, naming the first setting that differs.
void require_same_settings(const Json& found, const Json& wanted, const std::filesystem::path& file);

}  // namespace ddim
