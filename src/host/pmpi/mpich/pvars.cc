// The counters, as MPI_T performance variables. They are continuous and read-only, and a handle counts
// from its allocation.
#include <list>
#include <mutex>
#include <optional>

#include "host/pmpi/module.h"
#include "host/pmpi/mpich/variables.h"
#include "telemetry/counters.h"

namespace transom::host::pmpi::mpich::pvars {
namespace {

struct Reading {
  MPI_T_pvar_session session;
  std::size_t counter;
  std::uint64_t start;
};

std::mutex mutex;
/// A handle of ours points to a Reading. Never destroyed, since tools read theirs from exit handlers.
std::list<Reading>& readings = *new std::list<Reading>;

MPI_T_pvar_handle handle_of(Reading& reading) { return reinterpret_cast<MPI_T_pvar_handle>(&reading); }

std::optional<Reading> reading_of(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  const std::lock_guard lock(mutex);
  for (Reading& reading : readings) {
    if (handle_of(reading) == handle && reading.session == session) return reading;
  }
  return std::nullopt;
}

std::string name_of(std::size_t counter) { return concat(kToolPrefix, kCounterNames[counter].name); }

/// Nothing if the index is one of the host MPI's.
std::optional<std::size_t> counter_at(int index) {
  int first = 0;
  if (real.T_pvar_get_num(&first) != MPI_SUCCESS || static_cast<std::size_t>(index - first) >= kCounters)
    return std::nullopt;
  return index - first;
}

int get_num(int* count) {
  const int code = real.T_pvar_get_num(count);
  if (code == MPI_SUCCESS) *count += kCounters;
  return code;
}

int get_index(const char* name, int variable_class, int* index) {
  const bool ours = name != nullptr && index != nullptr && variable_class == MPI_T_PVAR_CLASS_COUNTER;
  for (std::size_t counter = 0; ours && counter < kCounters; ++counter) {
    if (name_of(counter) != name) continue;
    const int code = real.T_pvar_get_num(index);
    *index += static_cast<int>(counter);
    return code;
  }
  return real.T_pvar_get_index(name, variable_class, index);
}

int get_info(int index, char* name, int* name_length, int* verbosity, int* variable_class, MPI_Datatype* type,
             MPI_T_enum* values, char* help, int* help_length, int* bind, int* read_only, int* continuous,
             int* atomic) {
  const std::optional<std::size_t> counter = counter_at(index);
  if (!counter) {
    return real.T_pvar_get_info(index, name, name_length, verbosity, variable_class, type, values, help,
                                help_length, bind, read_only, continuous, atomic);
  }
  give_text(name_of(*counter), name, name_length);
  give_text(kCounterNames[*counter].help, help, help_length);
  give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  give(variable_class, MPI_T_PVAR_CLASS_COUNTER);
  give(type, MPI_UNSIGNED_LONG_LONG);
  give(values, MPI_T_ENUM_NULL);
  give(bind, MPI_T_BIND_NO_OBJECT);
  give(read_only, 1);
  give(continuous, 1);
  give(atomic, 0);
  return MPI_SUCCESS;
}

int handle_alloc(MPI_T_pvar_session session, int index, void* object, MPI_T_pvar_handle* handle, int* count) {
  const std::optional<std::size_t> counter = counter_at(index);
  if (!counter) return real.T_pvar_handle_alloc(session, index, object, handle, count);
  if (session == MPI_T_PVAR_SESSION_NULL) return MPI_T_ERR_INVALID_SESSION;
  if (handle == nullptr || count == nullptr) return MPI_T_ERR_INVALID;
  counters.enable();
  const std::lock_guard lock(mutex);
  *handle = handle_of(readings.emplace_back(Reading{session, *counter, counters[*counter]}));
  *count = 1;
  return MPI_SUCCESS;
}

int handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle* handle) {
  if (handle == nullptr || !reading_of(session, *handle)) return real.T_pvar_handle_free(session, handle);
  const std::lock_guard lock(mutex);
  readings.remove_if([&](Reading& reading) { return handle_of(reading) == *handle; });
  *handle = MPI_T_PVAR_HANDLE_NULL;
  return MPI_SUCCESS;
}

int session_free(MPI_T_pvar_session* session) {
  const std::lock_guard lock(mutex);
  readings.remove_if(
      [&](const Reading& reading) { return session != nullptr && reading.session == *session; });
  return real.T_pvar_session_free(session);
}

int read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* value) {
  const std::optional<Reading> reading = reading_of(session, handle);
  if (!reading) return real.T_pvar_read(session, handle, value);
  if (value == nullptr) return MPI_T_ERR_INVALID;
  *static_cast<unsigned long long*>(value) = counters[reading->counter] - reading->start;
  return MPI_SUCCESS;
}

template <auto kCall, int kRefusal, class... More>
int refusing(MPI_T_pvar_session session, MPI_T_pvar_handle handle, More... more) {
  return reading_of(session, handle) ? kRefusal : (real.*kCall)(session, handle, more...);
}

}  // namespace

void connect(transom_entries& entries) {
  entries.T_pvar_get_num = get_num;
  entries.T_pvar_get_index = get_index;
  entries.T_pvar_get_info = get_info;
  entries.T_pvar_handle_alloc = handle_alloc;
  entries.T_pvar_handle_free = handle_free;
  entries.T_pvar_session_free = session_free;
  entries.T_pvar_read = read;
  entries.T_pvar_start = refusing<&transom_entries::T_pvar_start, MPI_T_ERR_PVAR_NO_STARTSTOP>;
  entries.T_pvar_stop = refusing<&transom_entries::T_pvar_stop, MPI_T_ERR_PVAR_NO_STARTSTOP>;
  entries.T_pvar_reset = refusing<&transom_entries::T_pvar_reset, MPI_T_ERR_PVAR_NO_WRITE>;
  entries.T_pvar_write = refusing<&transom_entries::T_pvar_write, MPI_T_ERR_PVAR_NO_WRITE>;
  entries.T_pvar_readreset = refusing<&transom_entries::T_pvar_readreset, MPI_T_ERR_PVAR_NO_WRITE>;
}

}  // namespace transom::host::pmpi::mpich::pvars
