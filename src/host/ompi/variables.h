// The variables that have Open MPI load and select the component. A parameter's name with the project in it
// overrides the usual one, which therefore stays as the user has set it.
#pragma once

#include <string>

#include "os/environment.h"

namespace transom::host {

inline constexpr const char* kPathVariable = "OMPI_MCA_opal_mca_base_component_path";
/// It names the component alone, so that Open MPI stops rather than falls back if that does not load.
inline constexpr const char* kChoiceVariable = "OMPI_MCA_ompi_osc";

/// The value of kPathVariable for a component in `folder`.
inline std::string component_path(const std::string& folder) {
  std::string path = environment_value(kPathVariable);
  if (path.empty()) path = environment_value("OMPI_MCA_mca_base_component_path");
  // The value replaces Open MPI's search path, so the usual folders must stay in it.
  if (path.empty()) path = "SYSTEM_DEFAULT:USER_DEFAULT";
  return path.starts_with(folder + ':') ? path : folder + ':' + path;
}

}  // namespace transom::host
