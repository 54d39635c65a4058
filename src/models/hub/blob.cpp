#include "models/hub/blob.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "io/claim.h"
#include "io/output_file.h"

namespace ddim::hub {
namespace {

std::string sha256_of(const PartialFile& file) {
  constexpr size_t kPiece = 1U << 20U;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!context || EVP_DigestInit(context.get(), EVP_sha256()) == 0) throw Error("OpenSSL offers no SHA-256");
  for (int64_t place = 0; place < file.size(); place += kPiece) {
    const std::string piece = file.read(place, kPiece);
    EVP_DigestUpdate(context.get(), piece.data(), piece.size());
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// Asks for what the file lacks. Returns why it is still not whole, or nothing if it is.
std::optional<std::string> continue_download(const Blob& blob, PartialFile& partial, const Reporter& reporter,
                                             const Progress& progress) {
  constexpr long kBadRange = 416;
  if (partial.size() == blob.size) return std::nullopt;
  int64_t end = 0;
  const auto receive = [&](int64_t place, std::string_view bytes) {
    end = place + std::ssize(bytes);
    if (end > blob.size.value_or(end)) {
      partial.resize(0);
      throw Error("{} is longer than announced; check HF_ENDPOINT", blob.name);
    }
    partial.write(bytes, place);
    progress(blob.size ? static_cast<double>(end) / static_cast<double>(*blob.size) : 0);
  };
  try {
    const Response response = patiently([&] { return download(blob.request, partial.size(), receive); }, reporter);
    if (response.status == kBadRange) partial.resize(0);
    if (response.failed()) return fmt::format("HTTP {}", response.status);
  } catch (const NetworkError& error) {
    return error.what();
  }
  if (end < blob.size.value_or(end)) return "it is shorter than announced";
  partial.resize(end);
  return std::nullopt;
}

}  // namespace

void fetch_blob(const Blob& blob, const std::filesystem::path& path, const Reporter& reporter) {
  constexpr int kMaxFruitlessTries = 3;
  Claim::Terms terms = terms_for_file(path);
  terms.shown = blob.name;
  const Claim claim(terms, reporter);
  if (std::filesystem::exists(path)) return;
  PartialFile partial(path, path.string() + ".incomplete");
  const Progress progress = reporter.stage("downloading " + blob.name);
  if (partial.size() > blob.size.value_or(INT64_MAX)) partial.resize(0);
  for (int fruitless = 0;;) {
    const int64_t before = partial.size();
    std::optional<std::string> failure = continue_download(blob, partial, reporter, progress);
    if (!failure && !blob.sha256.empty() && sha256_of(partial) != blob.sha256) {
      partial.resize(0);
      failure = "it arrived corrupt, with another SHA-256 than announced";
    }
    if (!failure) break;
    if (partial.size() <= before && ++fruitless == kMaxFruitlessTries)
      throw Error("the download of {} broke off: {}; run the command again to resume it", blob.name, *failure);
  }
  claim.confirm();
  partial.commit();
}

}  // namespace ddim::hub
