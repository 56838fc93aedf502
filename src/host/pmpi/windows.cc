// Creating and freeing windows, and the queries that a shadow would answer wrongly.

#include <array>
#include <limits>
#include <mutex>

#include "host/notify/calls.h"
#include "host/pmpi/library.h"

namespace transom::host::pmpi {
namespace {

std::string name_of(MPI_Win handle) {
  std::array<char, MPI_MAX_OBJECT_NAME + 1> name{};
  int length = 0;
  PMPI_Win_get_name(handle, name.data(), &length);
  return name.data();
}

MPI_Win new_shadow(MPI_Comm parent) {
  static std::mutex mutex;  // One communicator takes one collective call at a time.
  const std::lock_guard lock(mutex);
  MPI_Win shadow = MPI_WIN_NULL;
  check(family->create_shadow(private_self(parent), &shadow),
        "window creation, which gives Transom a handle,");
  return shadow;
}

/// `base` is where to store the address of allocated memory.
int create(const char* call, int flavor, osc::WindowSpec spec, MPI_Info info, MPI_Comm comm, void* base,
           MPI_Win* handle) {
  int inter = 0;
  if (const int code = PMPI_Comm_test_inter(comm, &inter); code != MPI_SUCCESS) return code;
  MPI_Win shadow = MPI_WIN_NULL;
  const int code = guarded(call, nullptr, [&] {
    if (inter != 0) fail(Errc::communicator, "a window needs an intracommunicator");
    Process& started = Window::start_process(comm, [comm] { start_process(comm); });
    spec.flavor = flavor_of(flavor);
    const bool allocates = spec.flavor == osc::Flavor::allocate || spec.flavor == osc::Flavor::shared;
    spec.failure = capture_error([&] {
      output(handle) = MPI_WIN_NULL;
      if (allocates) output(static_cast<void**>(base));
      refuse_extensions();
      shadow = new_shadow(comm);
    });
    spec.name = [shadow] { return name_of(shadow); };
    auto entry = std::make_unique<WindowEntry>(started, comm, info, spec, flavor);
    if (allocates) *static_cast<void**>(base) = entry->window.core().base();
    handles.insert(shadow, std::move(entry));
    *handle = shadow;
  });
  if (code == MPI_SUCCESS) return code;
  if (shadow != MPI_WIN_NULL) real.Win_free(&shadow);
  TRANSOM_ASSERT(engine_unlocked());
  family->raise_on_communicator(comm, code);
  return code;
}

template <class Unit>
int win_create(void* base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win* handle) {
  return create("MPI_Win_create", MPI_WIN_FLAVOR_CREATE, {.base = base, .size = size, .disp_unit = unit},
                info, comm, nullptr, handle);
}

template <class Unit>
int win_allocate(MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* handle) {
  return create("MPI_Win_allocate", MPI_WIN_FLAVOR_ALLOCATE, {.size = size, .disp_unit = unit}, info, comm,
                base, handle);
}

template <class Unit>
int win_allocate_shared(MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void* base, MPI_Win* handle) {
  return create("MPI_Win_allocate_shared", MPI_WIN_FLAVOR_SHARED, {.size = size, .disp_unit = unit}, info,
                comm, base, handle);
}

int win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* handle) {
  return create("MPI_Win_create_dynamic", MPI_WIN_FLAVOR_DYNAMIC, {}, info, comm, nullptr, handle);
}

int win_free(MPI_Win* handle) {
  if (handle == nullptr) return real.Win_free(handle);
  const int code = serve("MPI_Win_free", *handle, [](Window& window) { window.close(); });
  if (code != MPI_SUCCESS) return code;
  return handles.erase(*handle, [handle](WindowEntry& entry) {
    const int freed = real.Win_free(handle);  // Runs the program's callbacks, which may ask for the group.
    if (freed == MPI_SUCCESS) entry.window.free_group();
    return freed;
  });
}

template <class Unit>
int win_shared_query(MPI_Win handle, int rank, MPI_Aint* size, Unit* unit, void* base) {
  return serve("MPI_Win_shared_query", handle, [&](Window& window) {
    const osc::SharedPart part = window.shared_query(rank);
    if (part.disp_unit > std::numeric_limits<Unit>::max()) {
      fail(Errc::displacement, "the displacement unit needs MPI_Win_shared_query_c: ", part.disp_unit);
    }
    output(size) = static_cast<MPI_Aint>(part.size);
    output(unit) = static_cast<Unit>(part.disp_unit);
    output(static_cast<void**>(base)) = part.base;
  });
}

int win_get_attr(MPI_Win handle, int keyval, void* value, int* flag) {
  if (NotifyCalls<Library>::is_attribute(keyval))
    return NotifyCalls<Library>::attribute(handle, keyval, value, flag);
  const int code = real.Win_get_attr(handle, keyval, value, flag);
  WindowEntry* entry = handles.find(handle);
  if (code != MPI_SUCCESS || entry == nullptr) return code;
  void*& attribute = *static_cast<void**>(value);
  switch (keyval) {
    case MPI_WIN_BASE: attribute = entry->window.core().base(); break;
    case MPI_WIN_SIZE: attribute = &entry->size; break;
    case MPI_WIN_DISP_UNIT: attribute = &entry->disp_unit; break;
    case MPI_WIN_CREATE_FLAVOR: attribute = &entry->flavor; break;
    case MPI_WIN_MODEL: attribute = &entry->model; break;
    default: break;
  }
  return code;
}

void correct_fortran_attribute(int index, int keyval, MPI_Aint* value) {
  WindowEntry* entry = handles.find(window_from_fortran(index));
#ifdef TRANSOM_ABI_MPICH
  --keyval;  // Fortran's predefined keys follow C's.
#endif
  if (entry == nullptr) return;
  switch (keyval) {
    case MPI_WIN_BASE: *value = address_of(entry->window.core().base()); break;
    case MPI_WIN_SIZE: *value = entry->size; break;
    case MPI_WIN_DISP_UNIT: *value = entry->disp_unit; break;
    case MPI_WIN_CREATE_FLAVOR: *value = entry->flavor; break;
    case MPI_WIN_MODEL: *value = entry->model; break;
    default: break;
  }
}

int win_get_group(MPI_Win handle, MPI_Group* group) {
  return serve("MPI_Win_get_group", handle, [&](Window& window) {
    check(PMPI_Group_excl(window.group(), 0, nullptr, &output(group)), "MPI_Group_excl");
  });
}

int win_get_info(MPI_Win handle, MPI_Info* info) {
  return serve("MPI_Win_get_info", handle, [&](Window& window) {
    check(PMPI_Info_create(&output(info)), "MPI_Info_create");
    for (const Hints::Hint& hint : window.hints().all()) {
      check(PMPI_Info_set(*info, hint.key, hint.value.c_str()), "MPI_Info_set");
    }
  });
}

int win_set_info(MPI_Win handle, MPI_Info info) {
  return serve("MPI_Win_set_info", handle, [&](Window& window) { window.set_hints(info); });
}

}  // namespace

void connect_windows(transom_interface& interface) {
  transom_entries& entries = interface.entries;
  entries.Win_create = win_create;
  entries.Win_allocate = win_allocate;
  entries.Win_allocate_shared = win_allocate_shared;
  entries.Win_shared_query = win_shared_query;
  entries.Win_create_c = win_create;
  entries.Win_allocate_c = win_allocate;
  entries.Win_allocate_shared_c = win_allocate_shared;
  entries.Win_shared_query_c = win_shared_query;
  entries.Win_create_dynamic = win_create_dynamic;
  entries.Win_free = win_free;
  entries.Win_get_attr = win_get_attr;
  entries.Win_get_group = win_get_group;
  entries.Win_get_info = win_get_info;
  entries.Win_set_info = win_set_info;
  NotifyCalls<Library>::connect(interface, family->has_intels_notify);
  interface.correct_fortran_attribute = correct_fortran_attribute;
}

}  // namespace transom::host::pmpi
