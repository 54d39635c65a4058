#pragma once

#include <functional>
#include <map>
#include <string>

#include "ddim/error.h"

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

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

/// Follows no redirect.
Response head(const Request& request);

/// Asks for the file from `offset` on. `receive` gets each piece with its true place, which starts at 0 if the server
/// ignores the range. It gets nothing unless the status that is returned is a success.
long download(const Request& request, int64_t offset,
              const std::function<void(int64_t place, std::string_view bytes)>& receive);

/// Percent-encodes everything but letters, digits and -._~
std::string escape(std::string_view text);

}  // namespace ddim::hub
