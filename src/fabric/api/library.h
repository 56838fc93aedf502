// Loads libfabric, and turns its error codes into exceptions.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include <string_view>

#include "fabric/api/types.h"

namespace transom::fabric {

/// The few functions that libfabric exports; the rest of its API is inline.
///
/// The library is opened on first use rather than linked. Linking would displace the copy that the
/// host MPI ships, and would cost every program its load time, 0.2 s on Debian.
struct Library {
  decltype(&fi_version) version;
  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;
  decltype(&fi_param_get) param_get;
  decltype(&fi_open) open;  ///< Null before libfabric 1.13.

  /// Has libfabric read its variables and load its providers, if it has not yet.
  void start() const;
};

const Library& library();

/// Throws a set-up error if `result`, which `call` returned, is negative. The message ends with the process
/// limit that caused the error, or else with `remedy`.
void check(long result, std::string_view call, std::string_view remedy = {});

/// A struct of libfabric's with room after it: the library may be newer than these headers, and read or write
/// fields that they lack.
template <class Struct>
struct Padded {
  Struct known;
  std::array<std::uint64_t, 8> later;
};

template <class Object>
void Close::operator()(Object* object) const noexcept {
  fi_close(&object->fid);
}

}  // namespace transom::fabric
