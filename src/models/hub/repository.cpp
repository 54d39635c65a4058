#include "models/hub/repository.h"

#include <unistd.h>

#include <regex>

#include "base/text.h"
#include "io/claim.h"
#include "io/file.h"
#include "io/output_file.h"
#include "models/hub/blob.h"

namespace ddim::hub {
namespace fs = std::filesystem;
namespace {

constexpr long kNotFound = 404;
constexpr size_t kMaxNameLength = 300;

// What marks a file as absent from a commit. An empty mark may come from a proxy's passing failure, and is not
// believed.
constexpr std::string_view kAbsent = "EntryNotFound";

bool holds(const fs::path& path, std::string_view text) {
  return fs::exists(path) && read_start(path, kMaxNameLength) == text;
}

bool can_write_in(fs::path folder) {
  std::error_code unreachable;
  for (folder = fs::absolute(folder); !fs::exists(folder, unreachable);) folder = folder.parent_path();
  return ::access(folder.c_str(), W_OK) == 0;
}

// Commits and ETags become file names.
bool is_safe_name(const std::string& text) {
  return text.size() < 200 && std::regex_match(text, std::regex("[0-9A-Za-z][0-9A-Za-z_-]*"));
}

bool is_hexadecimal(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_commit(const std::string& text) { return is_hexadecimal(text, 40); }

}  // namespace

bool is_repository_name(const std::string& text) {
  return text.size() <= kMaxNameLength && text.find("..") == std::string::npos &&
         std::regex_match(text, std::regex(R"(\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?)"));
}

Repository::Repository(const std::string& name, Settings settings, Reporter reporter)
    : id_(name.substr(0, name.find('@'))),
      revision_(id_ == name ? "main" : name.substr(id_.size() + 1)),
      settings_(std::move(settings)),
      reporter_(std::move(reporter)),
      folder_(settings_.cache / ("models--" + std::regex_replace(id_, std::regex("/"), "--"))) {
  const fs::path reference = folder_ / "refs" / revision_;
  commit_ = is_commit(revision_)    ? revision_
            : fs::exists(reference) ? trimmed(read_start(reference, kMaxNameLength))
                                    : "";
  const bool cached = is_safe_name(commit_) && fs::exists(folder_ / "snapshots" / commit_);
  if (settings_.offline) {
    if (!cached) throw Error("{} is not in the cache, and HF_HUB_OFFLINE is set; unset it to download the model", name);
    return;
  }
  try {
    waits_ = !cached;
    ask_for_commit();
    waits_ = true;
    online_ = true;
  } catch (const Error& error) {
    if (!cached) throw;
    reporter_.notify(fmt::format("using the cached copy: {}", error.what()));
  }
}

Repository::~Repository() {
  // A file that is mapped stays readable.
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove_all(temporary_, ignored);
}

void Repository::refuse(const Response& response) const {
  const long status = response.status;
  if (response.is_outage()) throw Error("the Hub cannot serve {} now (HTTP {}); try again later", id_, status);
  throw Error(
      "there is no model {} here or on the Hugging Face Hub (HTTP {}); check the spelling, or set HF_TOKEN if it is "
      "private or gated",
      revision_ == "main" ? id_ : id_ + "@" + revision_, status);
}

Request Repository::request_for(const std::string& revision, const std::string& file, long patience) const {
  std::string url = fmt::format("{}/{}/resolve/{}", settings_.endpoint, id_, escape(revision));
  for (const fs::path& part : fs::path(file)) url.append("/").append(escape(part.string()));
  return {url, settings_.token, patience};
}

// Follows redirects, as for a renamed model or from a mirror, up to one that describes the file itself.
Response Repository::look_up(const std::string& revision, const std::string& file) const {
  constexpr int kMaxRedirects = 10;
  Request request = request_for(revision, file, settings_.lookup_seconds);
  try {
    std::string commit;
    for (int redirects = 0;; ++redirects) {
      Response response = waits_ ? patiently([&] { return head(request); }, reporter_) : head(request);
      if (response.headers.contains("x-repo-commit")) commit = response.header("x-repo-commit");
      const bool leaves = !same_origin(response.location, settings_.endpoint);
      const bool is_described =
          response.headers.contains("x-linked-etag") ||
          (leaves && response.headers.contains("x-repo-commit") && response.headers.contains("etag"));
      if (response.location.empty() || is_described) {
        // Under a name of its own, since the ETag of a mere file server need not be a hash.
        response.headers["commit"] = commit;
        return response;
      }
      if (redirects == kMaxRedirects) throw NetworkError("it redirects without end");
      request.url = response.location;
      if (leaves) request.token.clear();
    }
  } catch (const NetworkError& error) {
    throw Error("cannot reach the Hugging Face Hub for {}: {}; check the network, or give a folder", id_, error.what());
  }
}

void Repository::ask_for_commit() {
  Response response;
  for (const char* file : {"model_index.json", "config.json", "unet/config.json"}) {
    response = look_up(revision_, file);
    if (response.status != kNotFound) break;
  }
  if (response.header("x-error-code") == "EntryNotFound")
    throw Error("{} is not a diffusers model: it has no config.json", id_);
  if (response.failed()) refuse(response);
  if (!is_safe_name(response.header("commit"))) throw Error("the Hub named no commit for {}; check HF_ENDPOINT", id_);
  commit_ = response.header("commit");
}

const fs::path& Repository::temporary_cache() const {
  if (!temporary_.empty()) return temporary_;
  std::string name = fs::temp_directory_path() / "ddim-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) fail_to_write(name, errno);
  reporter_.notify(
      fmt::format("{} is read-only, so what it lacks is fetched for this run alone; set HF_HUB_CACHE to keep it",
                  settings_.cache.string()));
  return temporary_ = name;
}

fs::path Repository::download_into(const fs::path& cache, const std::string& file, const Response& about) const {
  std::string etag = about.header(about.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  etag = trimmed(etag.starts_with("W/") ? etag.substr(2) : etag, "\"");
  if (!is_safe_name(etag)) throw Error("the Hub gave no usable ETag for {} of {}; check HF_ENDPOINT", file, id_);
  // The length of a redirect is that of its own text.
  const std::string size = about.header(
      about.headers.contains("x-linked-size") || !about.location.empty() ? "x-linked-size" : "content-length");
  const bool is_hash =
      is_hexadecimal(etag, 64) && (about.headers.contains("x-repo-commit") || about.headers.contains("x-linked-etag"));
  const fs::path blob = cache / "blobs" / etag;
  fetch_blob({.request = request_for(commit_, file, settings_.download_seconds),
              .name = fmt::format("{} of {}", file, id_),
              .size = std::regex_match(size, std::regex(R"([1-9]\d{0,14})")) ? std::optional<int64_t>(std::stoll(size))
                                                                             : std::nullopt,
              .sha256 = is_hash ? etag : ""},
             blob, reporter_);

  fs::path path = cache / "snapshots" / commit_ / file;
  fs::create_directories(path.parent_path());
  std::error_code code;
  fs::create_symlink(blob.lexically_relative(path.parent_path()), path, code);
  // Another process may have been first, or the file system may have no links.
  if (!fs::exists(path)) {
    const Claim claim(terms_for_file(path), reporter_);
    fs::copy_file(blob, partial_beside(path), fs::copy_options::overwrite_existing);
    fs::rename(partial_beside(path), real_path(path));
  }
  return path;
}

std::optional<fs::path> Repository::find(const std::string& file) const {
  fs::path path = folder_ / "snapshots" / commit_ / file;
  const fs::path absence = folder_ / ".no_exist" / commit_ / file;
  if (fs::exists(path)) return path;
  if (!online_ || holds(absence, kAbsent)) return std::nullopt;

  const Response response = look_up(commit_, file);
  if (response.status == kNotFound) {
    if (response.header("x-error-code") == kAbsent) try_to_write_file(absence, kAbsent);
    return std::nullopt;
  }
  if (response.failed()) refuse(response);
  std::error_code ignored;
  fs::remove(absence, ignored);
  const bool writable = can_write_in(folder_ / "blobs") && can_write_in(path.parent_path());
  return download_into(writable ? folder_ : temporary_cache(), file, response);
}

void Repository::remember() const {
  const fs::path reference = folder_ / "refs" / revision_;
  if (online_ && temporary_.empty() && revision_ != commit_ && !holds(reference, commit_))
    try_to_write_file(reference, commit_);
}

}  // namespace ddim::hub
