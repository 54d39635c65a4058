#include "models/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "io/text.h"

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

 private:
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

void require_success(CURLcode code) {
  if (code != CURLE_OK) throw NetworkError("{}", curl_easy_strerror(code));
}

}  // namespace

Response head(const Request& request) {
  Transfer transfer(request);
  transfer.set(CURLOPT_NOBODY, 1L);
  require_success(curl_easy_perform(transfer.handle()));
  Response response;
  response.status = transfer.get<long>(CURLINFO_RESPONSE_CODE);
  if (const auto* location = transfer.get<const char*>(CURLINFO_REDIRECT_URL)) response.location = location;
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(transfer.handle(), CURLH_HEADER, -1, header)) != nullptr;) {
    response.headers[lower_case(header->name)] = header->value;
  }
  return response;
}

long download(const Request& request, int64_t offset, const std::function<void(int64_t, std::string_view)>& receive) {
  Transfer transfer(request);
  std::exception_ptr failure;
  int64_t received = 0;
  auto take = [&](std::string_view bytes) {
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
  transfer.set(CURLOPT_FAILONERROR, 1L);
  if (offset > 0) transfer.set(CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
  const CURLcode code = curl_easy_perform(transfer.handle());
  if (failure) std::rethrow_exception(failure);
  if (code != CURLE_HTTP_RETURNED_ERROR) require_success(code);
  return transfer.get<long>(CURLINFO_RESPONSE_CODE);
}

std::string escape(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace ddim::hub
