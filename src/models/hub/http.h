#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "ddim/base/error.h"
#include "ddim/base/reporter.h"

namespace ddim::hub {

/// The server could not be reached, or the transfer broke off.
class NetworkError : public Error {
 public:
  using Error::Error;
};

struct Request {
  std::string url;
  /// Sent to the URL's own host, and to no other that it redirects to.
  std::string token;
  /// How long the server may stay silent.
  long patience_seconds;
};

struct Response {
  long status = 0;
  /// By their names in small letters.
  std::map<std::string, std::string> headers;
  /// Where it redirects to, if anywhere.
  std::string location;

  bool failed() const { return status >= 400; }
  /// The server is busy or broken, which says nothing about what was asked for.
  bool is_outage() const { return status == 429 || status >= 500; }
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

/// Follows no redirect.
Response head(const Request& request);

/// Asks for the file from `offset` on. `receive` gets each piece with its true place, which starts at 0 if the server
/// ignores the range. It gets nothing unless the status that is returned is a success.
Response download(const Request& request, int64_t offset,
                  const std::function<void(int64_t place, std::string_view bytes)>& receive);

/// Sends again after an outage, a few times, waiting as long as the server asks.
Response patiently(const std::function<Response()>& send, const Reporter& reporter);

/// Whether both have the same scheme, host and port.
bool same_origin(const std::string& url, const std::string& other);

/// Percent-encodes everything but letters, digits and -._~
std::string escape(std::string_view text);

}  // namespace ddim::hub
