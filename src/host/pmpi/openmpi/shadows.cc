// Makes Open MPI 5 create the shadow windows with its component osc/sm. See docs/hosts.md.
#include <cstdlib>
#include <optional>

#include "host/pmpi/module.h"

namespace transom::host::pmpi {

/// Open MPI creates only shadows, and with this component it does so a hundred times as fast. Open MPI reads
/// the variable only while it starts, so the user's value is then put back for the program and its children.
int run_host_start(const std::function<int()>& start) {
  constexpr const char* kVariable = "OMPI_MCA_osc";
  const char* value = std::getenv(kVariable);
  const auto users = value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  ::setenv(kVariable, "sm", 1);
  const int code = start();
  users ? ::setenv(kVariable, users->c_str(), 1) : ::unsetenv(kVariable);
  return code;
}

int create_shadow(MPI_Comm self, MPI_Win* shadow) {
  void* base = nullptr;
  return real.Win_allocate_shared(0, 1, MPI_INFO_NULL, self, &base, shadow);
}

}  // namespace transom::host::pmpi
