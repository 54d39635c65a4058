#include "models/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <regex>
#include <thread>

#include "base/text.h"

namespace ddim::hub {
namespace {

constexpr long kPartialContent = 206;

class Transfer {
 public:
  explicit Transfer(const Request& request) {
    constexpr long kLongestWait = 24L * 60 * 60;
    const long patience = std::clamp(request.patience_seconds, 1L, kLongestWait);
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "ddim/" DDIM_VERSION);
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, patience);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, patience);
    if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    // The variables through which Python's clients learn of a private certificate authority.
    for (const char* variable : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}) {
      if (const char* file = std::getenv(variable); file != nullptr && *file != '\0') set(CURLOPT_CAINFO, file);
    }
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(handle(), option, value);
  }
  template <class Value>
  Value get(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(handle(), what, &value);
    return value;
  }
  CURL* handle() const { return handle_.get(); }

  Response response() const {
    Response response;
    response.status = get<long>(CURLINFO_RESPONSE_CODE);
    if (const auto* location = get<const char*>(CURLINFO_REDIRECT_URL)) response.location = location;
    for (curl_header* header = nullptr; (header = curl_easy_nextheader(handle(), CURLH_HEADER, -1, header)) != nullptr;)
      response.headers[lower_case(header->name)] = header->value;
    return response;
  }

 private:
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

void require_success(CURLcode code) {
  if (code != CURLE_OK) throw NetworkError("{}", curl_easy_strerror(code));
}

// In seconds. The Hub's own header says how many requests remain, and when there will be more.
std::optional<int64_t> wait_asked_for(const Response& response) {
  std::smatch match;
  const std::string limit = response.header("ratelimit");
  const std::string after = response.header("retry-after");
  if (std::regex_search(limit, match, std::regex(R"(r\s*=\s*0\s*;\s*t\s*=\s*(\d{1,9}))")) ||
      std::regex_match(after, match, std::regex(R"((\d{1,9}))")))
    return std::stoll(match.str(1));
  const time_t date = curl_getdate(after.c_str(), nullptr);
  return date < 0 ? std::nullopt : std::optional(std::max<int64_t>(date - std::time(nullptr), 0));
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME);
  std::string origin;
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return url;
    origin.append(text).append(" ");
    curl_free(text);
  }
  return lower_case(origin);
}

}  // namespace

bool same_origin(const std::string& url, const std::string& other) { return origin_of(url) == origin_of(other); }

Response patiently(const std::function<Response()>& send, const Reporter& reporter) {
  constexpr int kMaxWaits = 5;
  // The Hub counts requests over five minutes.
  constexpr int64_t kLongestWait = 330;
  constexpr int64_t kTicksPerSecond = 10;
  for (int waits = 0;; ++waits) {
    Response response = send();
    const std::optional<int64_t> asked = response.is_outage() ? wait_asked_for(response) : std::nullopt;
    // A server that says nothing of when it will be back gets one short wait.
    if (!response.is_outage() || waits >= (asked ? kMaxWaits : 1) || asked > kLongestWait) return response;
    const int64_t seconds = std::max<int64_t>(asked.value_or(1), 1);
    reporter.notify(fmt::format("the Hub is busy (HTTP {}); trying again in {} s", response.status, seconds));
    const Progress progress = reporter.stage("waiting");
    for (int64_t tick = 1; tick <= seconds * kTicksPerSecond; ++tick) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1000 / kTicksPerSecond));
      progress(static_cast<double>(tick) / static_cast<double>(seconds * kTicksPerSecond));
    }
  }
}

Response head(const Request& request) {
  Transfer transfer(request);
  transfer.set(CURLOPT_NOBODY, 1L);
  require_success(curl_easy_perform(transfer.handle()));
  return transfer.response();
}

Response download(const Request& request, int64_t offset,
                  const std::function<void(int64_t, std::string_view)>& receive) {
  Transfer transfer(request);
  std::exception_ptr failure;
  int64_t received = 0;
  auto take = [&](std::string_view bytes) {
    // The body of a failure is only the server's excuse.
    if (transfer.get<long>(CURLINFO_RESPONSE_CODE) >= 300) return size_t{0};
    try {
      receive((transfer.get<long>(CURLINFO_RESPONSE_CODE) == kPartialContent ? offset : 0) + received, bytes);
      received += std::ssize(bytes);
      return bytes.size();
    } catch (...) {
      failure = std::current_exception();
      return size_t{0};
    }
  };
  const curl_write_callback callback = [](char* data, size_t, size_t size, void* taker) {
    return (*static_cast<decltype(take)*>(taker))({data, size});
  };
  transfer.set(CURLOPT_WRITEFUNCTION, callback);
  transfer.set(CURLOPT_WRITEDATA, &take);
  transfer.set(CURLOPT_FOLLOWLOCATION, 1L);
  if (offset > 0) transfer.set(CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
  const CURLcode code = curl_easy_perform(transfer.handle());
  if (failure) std::rethrow_exception(failure);
  Response response = transfer.response();
  if (!response.failed()) require_success(code);
  return response;
}

std::string escape(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace ddim::hub
