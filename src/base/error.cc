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
    case Errc::timeout: return "timeout";
    case Errc::transport: return "transport";
    case Errc::invalid_key: return "key";
    case Errc::gpu: return "gpu";
    default: return "misuse";
  }
}

}  // namespace

Error::Error(Errc code, const std::string& hint, Fields fields)
    : std::runtime_error(hint),
      code_(code),
      fields_(std::make_shared<Fields>(std::move(fields))),
      reported_(std::make_shared<std::atomic<bool>>(false)) {}

Error Error::with(const Fields& more) const {
  Error copy = *this;
  copy.fields_ = std::make_shared<Fields>(Fields(*fields_).add(more));
  return copy;
}

void Error::report(const Fields& context, const Fields& places) const {
  if (reported_->exchange(true)) return;
  log(LogLevel::error, log_kind(code_), Fields(*fields_).add(context).add("hint", what()).add(places));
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
