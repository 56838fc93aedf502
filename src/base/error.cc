#include "base/error.h"

#include <cerrno>
#include <new>
#include <system_error>

namespace transom {
namespace {

const char* log_kind(Errc code) {
  switch (code) {
    case Errc::no_memory:
    case Errc::setup: return "setup";
    case Errc::transport: return "transport";
    case Errc::invalid_key: return "key";
    default: return "misuse";
  }
}

}  // namespace

Error::Error(Errc code, const std::string& hint, Fields fields)
    : std::runtime_error(hint), code_(code), details_(std::make_shared<Details>()) {
  details_->fields = std::move(fields);
}

void Error::report(const Fields& context) const {
  if (details_->reported.exchange(true)) return;
  log(LogLevel::error, log_kind(code_), Fields(details_->fields).add(context).add("hint", what()));
}

std::string system_error_text() { return std::generic_category().message(errno); }

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Errc::no_memory, "out of memory"};
  } catch (const std::exception& error) {
    return {Errc::setup, error.what()};
  }
}

}  // namespace transom
