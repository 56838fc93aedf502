// Transom's error codes and its one exception type.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "base/log.h"

namespace transom {

/// What went wrong. Each maps to one MPI error class or to one of Transom's own codes.
enum class Errc : std::uint8_t {
  none,
  // Misuse.
  argument,
  assertion,
  attach,
  buffer,
  communicator,
  count,
  displacement,
  flavor,
  group,
  info,
  lock_type,
  operation,
  range,
  rank,
  shared,
  size,
  sync,
  truncate,
  type,
  notification,
  // The machine or the settings do not allow it.
  no_memory,
  setup,
  // Failures.
  timeout,
  transport,
  invalid_key,
  gpu,
};

/// The one exception type. A failure is stored and thrown as often as it matters, so copies share
/// the knowledge that it has been logged.
class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& hint, Fields fields = {});

  [[nodiscard]] Errc code() const noexcept { return code_; }
  [[nodiscard]] const Fields& fields() const noexcept { return *fields_; }

  /// True if a peer is lost, as opposed to a mistake that leaves all as it was.
  [[nodiscard]] bool is_loss() const noexcept { return code_ == Errc::timeout || code_ == Errc::transport; }

  /// Returns a copy with more fields.
  [[nodiscard]] Error with(const Fields& more) const;

  /// Logs the error with `context`, unless it or a copy has been logged before. `places` follow the hint.
  void report(const Fields& context = {}, const Fields& places = {}) const;
  [[nodiscard]] bool reported() const noexcept { return reported_->load(); }

 private:
  Errc code_;
  std::shared_ptr<const Fields> fields_;
  std::shared_ptr<std::atomic<bool>> reported_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Errc code, Parts... hint) {
  throw Error(code, concat(hint...));
}

/// The text for `errno`.
std::string system_error_text();

/// The exception being handled, as an Error.
Error current_error();

/// Runs `step` and returns what it threw, for a rank that must tell the others before it fails.
template <class Step>
[[nodiscard]] std::unique_ptr<Error> capture_error(const Step& step) {
  try {
    step();
    return nullptr;
  } catch (...) {
    return std::make_unique<Error>(current_error());
  }
}

}  // namespace transom
