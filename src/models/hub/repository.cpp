#include "models/hub/repository.h"

#include <regex>

#include "io/file.h"
#include "io/output_file.h"
#include "io/text.h"

namespace ddim::hub {
namespace fs = std::filesystem;
namespace {

constexpr long kNotFound = 404;
constexpr size_t kMaxNameLength = 300;

bool is_failure(long status) { return status >= 400; }

// The Hub is busy or broken, which says nothing about the model.
bool is_outage(long status) { return status == 429 || status >= 500; }

// Commits and ETags become file names.
bool is_safe_name(const std::string& text) {
  return text.size() < 200 && std::regex_match(text, std::regex("[0-9A-Za-z][0-9A-Za-z_-]*"));
}

bool is_commit(const std::string& text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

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
    ask_for_commit();
    online_ = true;
  } catch (const Error& error) {
    if (!cached) throw;
    reporter_.notify(fmt::format("using the cached copy: {}", error.what()));
  }
}

void Repository::refuse(long status) const {
  if (is_outage(status)) throw Error("the Hub cannot serve {} now (HTTP {}); try again later", id_, status);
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

// Follows the Hub's own redirects, as for a renamed model. One to a file server already says all that is needed.
Response Repository::look_up(const std::string& revision, const std::string& file) const {
  constexpr int kMaxRedirects = 5;
  Request request = request_for(revision, file, settings_.lookup_seconds);
  try {
    for (int redirects = 0;; ++redirects) {
      Response response = head(request);
      if (!response.location.starts_with(settings_.endpoint + "/") || redirects == kMaxRedirects) return response;
      request.url = response.location;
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
  if (is_failure(response.status)) refuse(response.status);
  if (!is_safe_name(response.header("x-repo-commit")))
    throw Error("the Hub named no commit for {}; check HF_ENDPOINT", id_);
  commit_ = response.header("x-repo-commit");
}

void Repository::fetch_blob(const std::string& file, const std::string& etag, int64_t size) const {
  constexpr int kMaxFruitlessTries = 3;
  const fs::path blob = folder_ / "blobs" / etag;
  const FileLock lock(settings_.cache / ".locks" / folder_.filename() / (etag + ".lock"));
  if (fs::exists(blob)) return;
  PartialFile partial(blob, blob.string() + ".incomplete");
  const Progress progress = reporter_.stage("downloading " + fs::path(file).filename().string());
  if (partial.size() > size) partial.resize(0);
  std::string failure = "it is shorter than announced";
  for (int fruitless = 0; partial.size() < size;) {
    const int64_t before = partial.size();
    try {
      const long status = download(
          request_for(commit_, file, settings_.download_seconds), before, [&](int64_t place, std::string_view bytes) {
            if (place + std::ssize(bytes) > size) {
              partial.resize(0);
              throw Error("{} of {} is longer than announced; check HF_ENDPOINT", file, id_);
            }
            partial.write(bytes, place);
            progress(static_cast<double>(place + std::ssize(bytes)) / static_cast<double>(size));
          });
      if (is_failure(status)) failure = fmt::format("HTTP {}", status);
    } catch (const NetworkError& error) {
      failure = error.what();
    }
    if (partial.size() == before && ++fruitless == kMaxFruitlessTries) {
      throw Error("the download of {} of {} broke off: {}; run the command again to resume it", file, id_, failure);
    }
  }
  partial.commit();
}

std::optional<fs::path> Repository::find(const std::string& file) const {
  fs::path path = folder_ / "snapshots" / commit_ / file;
  const fs::path absence = folder_ / ".no_exist" / commit_ / file;
  if (fs::exists(path)) return path;
  if (!online_ || fs::exists(absence)) return std::nullopt;

  const Response response = look_up(commit_, file);
  if (response.status == kNotFound) {
    write_file(absence, "");
    return std::nullopt;
  }
  if (is_failure(response.status)) refuse(response.status);
  const auto about_file = [&](const std::string& linked, const std::string& own) {
    return response.headers.contains(linked) ? response.header(linked) : response.header(own);
  };
  std::string etag = about_file("x-linked-etag", "etag");
  etag = trimmed(etag.starts_with("W/") ? etag.substr(2) : etag, "\"");
  const std::string size = about_file("x-linked-size", "content-length");
  if (!is_safe_name(etag) || !std::regex_match(size, std::regex(R"(\d{1,15})"))) {
    throw Error("the Hub gave no usable ETag and size for {} of {}; check HF_ENDPOINT", file, id_);
  }
  fetch_blob(file, etag, std::stoll(size));

  fs::create_directories(path.parent_path());
  std::error_code code;
  fs::create_symlink((folder_ / "blobs" / etag).lexically_relative(path.parent_path()), path, code);
  // Another process may have been first, or the file system may have no links.
  if (!fs::exists(path)) fs::copy_file(folder_ / "blobs" / etag, path);
  return path;
}

void Repository::remember() const {
  const fs::path reference = folder_ / "refs" / revision_;
  if (online_ && revision_ != commit_ && !(fs::exists(reference) && read_start(reference, kMaxNameLength) == commit_)) {
    write_file(reference, commit_);
  }
}

}  // namespace ddim::hub
