#include "host/support/errors.h"

#include <array>

#include "osc/hangs/hangs.h"
#include "transom.h"

namespace transom::host {
namespace {

/// Codes are added at their first use, so that a program without failures sees none of them.
int add_code(const char* text) noexcept {
  int error_class = 0;
  int code = 0;
  const bool added = PMPI_Add_error_class(&error_class) == MPI_SUCCESS &&
                     PMPI_Add_error_code(error_class, &code) == MPI_SUCCESS &&
                     PMPI_Add_error_string(error_class, text) == MPI_SUCCESS &&
                     PMPI_Add_error_string(code, text) == MPI_SUCCESS;
  return added ? code : MPI_ERR_OTHER;
}

}  // namespace

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  PMPI_Error_string(result, text.data(), &length);
  fail(Errc::setup, "the host's ", call, " failed: ", text.data());
}

int mpi_code(Errc code) noexcept {
  switch (code) {
    case Errc::none: return MPI_SUCCESS;
    case Errc::argument: return MPI_ERR_ARG;
    case Errc::assertion: return MPI_ERR_ASSERT;
    case Errc::attach: return MPI_ERR_RMA_ATTACH;
    case Errc::buffer: return MPI_ERR_BUFFER;
    case Errc::communicator: return MPI_ERR_COMM;
    case Errc::count: return MPI_ERR_COUNT;
    case Errc::displacement: return MPI_ERR_DISP;
    case Errc::flavor: return MPI_ERR_RMA_FLAVOR;
    case Errc::group: return MPI_ERR_GROUP;
    case Errc::info: return MPI_ERR_INFO;
    case Errc::lock_type: return MPI_ERR_LOCKTYPE;
    case Errc::operation: return MPI_ERR_OP;
    case Errc::range: return MPI_ERR_RMA_RANGE;
    case Errc::rank: return MPI_ERR_RANK;
    case Errc::shared: return MPI_ERR_RMA_SHARED;
    case Errc::size: return MPI_ERR_SIZE;
    case Errc::sync: return MPI_ERR_RMA_SYNC;
    case Errc::truncate: return MPI_ERR_TRUNCATE;
    case Errc::type: return MPI_ERR_TYPE;
    case Errc::no_memory: return MPI_ERR_NO_MEM;
    case Errc::gpu:
    case Errc::setup: return MPI_ERR_OTHER;
    case Errc::notification: {
      static const int notification = add_code("transom: invalid notification index");
      return notification;
    }
    case Errc::timeout: {
      static const int timeout = add_code(TRANSOM_TIMEOUT_TEXT);
      return timeout;
    }
    case Errc::transport: {
      static const int transport = add_code(TRANSOM_TRANSPORT_ERROR_TEXT);
      return transport;
    }
    case Errc::invalid_key: {
      static const int invalid_key = add_code(TRANSOM_INVALID_KEY_TEXT);
      return invalid_key;
    }
  }
  return MPI_ERR_INTERN;
}

void report(const Error& error, const Fields& context, osc::Runtime* runtime) {
  if (error.reported()) return;
  Fields places;
  // A process that has run out of something is not asked for more.
  if (error.code() != Errc::setup && error.code() != Errc::no_memory) {
    std::ignore = capture_error([&] {
      if (const std::string site = locate(current_stack()).site; !site.empty()) places.add("site", site);
      const std::string peer = error.fields().value("peer");
      if (error.code() == Errc::timeout && runtime != nullptr && !peer.empty())
        places.add(runtime->hangs->reporter.explain_timeout(std::stoi(peer)));
    });
  }
  error.report(context, places);
}

int report_exception(const osc::Window* window) noexcept {
  try {
    const Error error = current_error();
    Fields context;
    context.add("call", current_call.name);
    if (window != nullptr) context.add("window", window->name());
    report(error, context, window != nullptr ? &window->runtime() : nullptr);
    return mpi_code(error.code());
  } catch (...) {
    return MPI_ERR_NO_MEM;
  }
}

}  // namespace transom::host
