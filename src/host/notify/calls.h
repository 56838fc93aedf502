#pragma once

#include "host/calls.h"
#include "host/notify/fortran.h"
#include "host/shim/entries.h"
#include "os/image.h"
#include "os/shared_library.h"

namespace transom::host {

/// The calls of transom_notify.h, and Intel MPI's. `Adapter` is as for Calls, and its `serve` raises errors
/// itself.
template <class Adapter>
class NotifyCalls {
 public:
  /// `intels` adds Intel's other names. A host MPI without them that has MPIX_Put_notify, as Bull's does,
  /// gives that another signature, so those names are then refused.
  static void connect(transom_interface& interface, bool intels) {
    transom_notify_entries& entries = interface.notify;
#define TRANSOM_CONNECT(name, rname, function)                                          \
  entries.name##_notify = function<int>, entries.name##_notify_c = function<MPI_Count>; \
  entries.rname##_notify = function<int, MPI_Request*>,                                 \
  entries.rname##_notify_c = function<MPI_Count, MPI_Request*>
    TRANSOM_CONNECT(Put, Rput, put);
    TRANSOM_CONNECT(Get, Rget, get);
    TRANSOM_CONNECT(Accumulate, Raccumulate, accumulate);
    TRANSOM_CONNECT(Get_accumulate, Rget_accumulate, get_accumulate);
#undef TRANSOM_CONNECT
    entries.Win_set_num_notify = set_num;
    entries.Win_get_num_notify = get_num;
    entries.Win_get_notify_value = get_value;
    entries.Win_reset_notify_value = reset_value;
    entries.Win_notify_threshold = threshold;
    entries.Transom_notification_class = notification_class;
    entries.Transom_fortran_call = [](transom_fortran_call* call) { return make_fortran_call(all, *call); };
    interface.fortran_notify_attribute = fortran_attribute;
    all = entries;
    if (intels) return connect_intels(entries);
    if (host_has("MPIX_Put_notify")) entries.Put_notify = nullptr, entries.Get_notify = nullptr;
  }

  static bool is_attribute(int keyval) noexcept {
    return keyval >= TRANSOM_NUM_SB_KEY && keyval <= TRANSOM_VALUE_UB_KEY;
  }

  static int attribute(MPI_Win win, int keyval, void* value, int* flag) {
    return Adapter::serve("MPI_Win_get_attr", win, [&](Window& window) {
      static const MPI_Count highest = INT64_MAX;
      const void*& address = output(static_cast<const void**>(value));
      address = keyval == TRANSOM_VALUE_UB_KEY ? static_cast<const void*>(&highest) : &window.max_counters();
      output(flag) = 1;
    });
  }

 private:
  /// In the host MPI's library, or one that it needs.
  static bool host_has(const char* name) {
    void* function = nullptr;
    return SharedLibrary(Image::at(reinterpret_cast<void*>(PMPI_Comm_rank)).file, RTLD_LAZY | RTLD_NOLOAD)
        .bind(name, function);
  }

  static void connect_intels(transom_notify_entries& entries) {
    entries.Win_create_notify = [](MPI_Win win, int count) {
      return Adapter::serve("MPIX_Win_create_notify", win, [&](Window& window) {
        if (window.core().notifier().has_counters()) fail(Errc::argument, "the window has counters already");
        window.replace_counters(count);
      });
    };
    entries.Win_free_notify = [](MPI_Win win) {
      return Adapter::serve("MPIX_Win_free_notify", win, [](Window& window) { window.replace_counters(0); });
    };
    entries.Win_get_notify = get_value;
    entries.Win_set_notify = [](MPI_Win win, int index, MPI_Count value) {
      return Adapter::serve("MPIX_Win_set_notify", win,
                            [&](Window& window) { window.core().notifier().exchange(index, value); });
    };
    entries.Win_get_notify_request = threshold;
  }

  /// `request` is one pointer, or none.
  template <class Issue, class... Request>
  static int notified(const char* name, const char* with_request, MPI_Win win, int rank, int index,
                      bool reads, const Issue& issue, Request... request) {
    return Adapter::serve(sizeof...(request) == 0 ? name : with_request, win, [&](Window& window) {
      if constexpr (sizeof...(request) == 0) {
        window.notified(rank, index, reads, issue);
      } else {
        Calls<Adapter>::issue_with_request(window, win, rank, request...,
                                           [&](Window&) { window.notified(rank, index, reads, issue); });
      }
    });
  }

  template <class Count, class... Request>
  static int put(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp,
                 Count target_count, MPI_Datatype target_type, int index, MPI_Win win, Request... request) {
    const auto issue = [&](Window& window) {
      window.put({origin, count, type}, {rank, disp, target_count, target_type});
    };
    return notified("MPIX_Put_notify", "MPIX_Rput_notify", win, rank, index, false, issue, request...);
  }

  template <class Count, class... Request>
  static int get(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp, Count target_count,
                 MPI_Datatype target_type, int index, MPI_Win win, Request... request) {
    const auto issue = [&](Window& window) {
      window.get({origin, count, type}, {rank, disp, target_count, target_type});
    };
    return notified("MPIX_Get_notify", "MPIX_Rget_notify", win, rank, index, true, issue, request...);
  }

  template <class Count, class... Request>
  static int accumulate(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp,
                        Count target_count, MPI_Datatype target_type, MPI_Op op, int index, MPI_Win win,
                        Request... request) {
    const auto issue = [&](Window& window) {
      window.accumulate({origin, count, type}, {rank, disp, target_count, target_type}, op);
    };
    return notified("MPIX_Accumulate_notify", "MPIX_Raccumulate_notify", win, rank, index, false, issue,
                    request...);
  }

  template <class Count, class... Request>
  static int get_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                            Count result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
                            Count target_count, MPI_Datatype target_type, MPI_Op op, int index, MPI_Win win,
                            Request... request) {
    const auto issue = [&](Window& window) {
      window.get_accumulate({origin, count, type}, {result, result_count, result_type},
                            {rank, disp, target_count, target_type}, op);
    };
    return notified("MPIX_Get_accumulate_notify", "MPIX_Rget_accumulate_notify", win, rank, index, true,
                    issue, request...);
  }

  static int set_num(MPI_Win win, MPI_Info info, int count) {
    return Adapter::serve("MPIX_Win_set_num_notify", win,
                          [&](Window& window) { window.set_counters(count, info); });
  }

  static int get_num(MPI_Win win, int rank, int* count) {
    return Adapter::serve("MPIX_Win_get_num_notify", win,
                          [&](Window& window) { output(count) = window.core().notifier().count_of(rank); });
  }

  static int get_value(MPI_Win win, int index, MPI_Count* value) {
    return Adapter::serve("MPIX_Win_get_notify_value", win,
                          [&](Window& window) { output(value) = window.core().notifier().value(index); });
  }

  static int reset_value(MPI_Win win, int index, MPI_Count* value) {
    return Adapter::serve("MPIX_Win_reset_notify_value", win, [&](Window& window) {
      MPI_Count& taken = output(value);
      taken = window.core().notifier().exchange(index, 0);
    });
  }

  static int threshold(MPI_Win win, int index, MPI_Count value, MPI_Request* request) {
    return Adapter::serve("MPIX_Win_notify_threshold", win, [&](Window& window) {
      output(request) = MPI_REQUEST_NULL;
      osc::Request waiting = window.core().notifier().threshold(index, value);
      *request = waiting.pending() ? Adapter::wrap(std::move(waiting), win) : Adapter::finished(win);
    });
  }

  static int notification_class() {
    int error_class = MPI_ERR_OTHER;
    PMPI_Error_class(mpi_code(Errc::notification), &error_class);
    return error_class;
  }

  static int fortran_attribute(int win, int keyval, MPI_Aint* value) {
    return Adapter::serve("MPI_Win_get_attr", window_from_fortran(win), [&](Window& window) {
      *value = keyval == TRANSOM_VALUE_UB_KEY ? INT64_MAX : window.max_counters();
    });
  }

  static inline transom_notify_entries all{};  ///< With those that are refused.
};

}  // namespace transom::host
