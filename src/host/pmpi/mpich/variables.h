// Transom's MPI_T variables under MPICH, which has no call to register one. They are numbered after the host
// MPI's own, whose number never changes.
#pragma once

#include <string>
#include <type_traits>

#include "base/settings.h"
#include "host/shim/entries.h"

namespace transom::host::pmpi::mpich {

namespace cvars {
void connect(transom_entries& entries);
/// What was last written to the setting's control variable, or else its value in the environment.
std::string value_of(const Setting& setting);
}  // namespace cvars

namespace pvars {
void connect(transom_entries& entries);
}  // namespace pvars

/// MPI_T's convention for returning a string.
inline void give_text(const std::string& text, char* buffer, int* length) {
  if (length == nullptr) return;
  std::size_t given = text.size();
  if (buffer != nullptr && *length > 0) {
    given = text.copy(buffer, *length - 1);
    buffer[given] = '\0';
  }
  *length = static_cast<int>(given + 1);
}

template <class Value>
void give(Value* to, std::type_identity_t<Value> value) {
  if (to != nullptr) *to = value;
}

}  // namespace transom::host::pmpi::mpich
