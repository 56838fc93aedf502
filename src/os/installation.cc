#include "os/installation.h"

namespace transom {
namespace {

using std::filesystem::path;

/// Where the folder configured as `wanted` is, given that the one configured as `known` is at `actual`.
path relocated(const path& wanted, const path& known, const path& actual) {
  return (actual / wanted.lexically_normal().lexically_relative(known.lexically_normal())).lexically_normal();
}

}  // namespace

path bindir_beside(const path& libdir) { return relocated(TRANSOM_BINDIR, TRANSOM_LIBDIR, libdir); }

path libdir_beside(const path& bindir) { return relocated(TRANSOM_LIBDIR, TRANSOM_BINDIR, bindir); }

}  // namespace transom
