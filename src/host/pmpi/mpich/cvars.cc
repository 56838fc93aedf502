// The settings, as MPI_T control variables.
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/variables.h"

namespace transom::host::pmpi::mpich::cvars {
namespace {

constexpr int kValueCapacity = 256;

std::mutex mutex;

std::optional<std::string>& written(const Setting& setting) {
  static auto& values = *new std::vector<std::optional<std::string>>(setting_table().size());
  return values[&setting - setting_table().data()];
}

/// Null if the index is one of the host MPI's.
const Setting* setting_at(int index) {
  int first = 0;
  if (real.T_cvar_get_num(&first) != MPI_SUCCESS || index < first) return nullptr;
  const auto row = static_cast<std::size_t>(index - first);
  return row < setting_table().size() ? &setting_table()[row] : nullptr;
}

/// A handle of ours points to its row of the table.
MPI_T_cvar_handle handle_of(const Setting& setting) {
  return reinterpret_cast<MPI_T_cvar_handle>(const_cast<Setting*>(&setting));
}

const Setting* setting_of(MPI_T_cvar_handle handle) {
  for (const Setting& setting : setting_table()) {
    if (handle_of(setting) == handle) return &setting;
  }
  return nullptr;
}

int get_num(int* count) {
  const int code = real.T_cvar_get_num(count);
  if (code == MPI_SUCCESS) *count += static_cast<int>(setting_table().size());
  return code;
}

int get_index(const char* name, int* index) {
  int next = 0;
  if (name != nullptr && index != nullptr && real.T_cvar_get_num(&next) == MPI_SUCCESS) {
    for (const Setting& setting : setting_table()) {
      *index = next++;
      if (setting.cvar() == name) return MPI_SUCCESS;
    }
  }
  return real.T_cvar_get_index(name, index);
}

int get_info(int index, char* name, int* name_length, int* verbosity, MPI_Datatype* type, MPI_T_enum* values,
             char* help, int* help_length, int* bind, int* scope) {
  const Setting* setting = setting_at(index);
  if (setting == nullptr) {
    return real.T_cvar_get_info(index, name, name_length, verbosity, type, values, help, help_length, bind,
                                scope);
  }
  give_text(setting->cvar(), name, name_length);
  give_text(setting->description(), help, help_length);
  give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  give(type, MPI_CHAR);
  give(values, MPI_T_ENUM_NULL);
  give(bind, MPI_T_BIND_NO_OBJECT);
  give(scope, MPI_T_SCOPE_ALL_EQ);
  return MPI_SUCCESS;
}

int handle_alloc(int index, void* object, MPI_T_cvar_handle* handle, int* count) {
  const Setting* setting = setting_at(index);
  if (setting == nullptr) return real.T_cvar_handle_alloc(index, object, handle, count);
  if (handle == nullptr || count == nullptr) return MPI_T_ERR_INVALID;
  *handle = handle_of(*setting);
  *count = kValueCapacity;
  return MPI_SUCCESS;
}

int handle_free(MPI_T_cvar_handle* handle) {
  if (handle == nullptr || setting_of(*handle) == nullptr) return real.T_cvar_handle_free(handle);
  *handle = MPI_T_CVAR_HANDLE_NULL;
  return MPI_SUCCESS;
}

int read(MPI_T_cvar_handle handle, void* value) {
  const Setting* setting = setting_of(handle);
  if (setting == nullptr) return real.T_cvar_read(handle, value);
  if (value == nullptr) return MPI_T_ERR_INVALID;
  int capacity = kValueCapacity;
  give_text(value_of(*setting), static_cast<char*>(value), &capacity);
  return MPI_SUCCESS;
}

int write(MPI_T_cvar_handle handle, const void* value) {
  const Setting* setting = setting_of(handle);
  if (setting == nullptr) return real.T_cvar_write(handle, value);
  if (value == nullptr) return MPI_T_ERR_INVALID;
  if (Process::current() != nullptr) return MPI_T_ERR_CVAR_SET_NEVER;  // The settings have been read.
  const std::string text(static_cast<const char*>(value),
                         ::strnlen(static_cast<const char*>(value), kValueCapacity));
  Settings trial;
  if (const auto failure = capture_error([&] { setting->apply(text, trial); })) {
    failure->report();
    return MPI_T_ERR_INVALID;
  }
  const std::lock_guard lock(mutex);
  written(*setting) = text;
  return MPI_SUCCESS;
}

}  // namespace

void connect(transom_entries& entries) {
  entries.T_cvar_get_num = get_num;
  entries.T_cvar_get_index = get_index;
  entries.T_cvar_get_info = get_info;
  entries.T_cvar_handle_alloc = handle_alloc;
  entries.T_cvar_handle_free = handle_free;
  entries.T_cvar_read = read;
  entries.T_cvar_write = write;
}

std::string value_of(const Setting& setting) {
  const std::lock_guard lock(mutex);
  return written(setting).value_or(setting.from_environment());
}

}  // namespace transom::host::pmpi::mpich::cvars
