#include "host/notify/fortran.h"

#include "base/text.h"
#include "os/shared_library.h"

namespace transom::host {
namespace {

/// Calls MPI_Win_f2c or its like, for `kind` "Win". `To` tells the direction.
template <class To, class From>
To converted([[maybe_unused]] const char* kind, From handle) {
#ifdef TRANSOM_ABI_MPICH
  return handle;
#else
  constexpr const char* kVerb = TRANSOM_COLUMN(, (std::is_same_v<To, int> ? "_c2f" : "_f2c"),
                                               (std::is_same_v<To, int> ? "_toint" : "_fromint"));
  static auto* const convert = loaded_function<To(From)>(concat("PMPI_", kind, kVerb).c_str());
  return convert(handle);
#endif
}

int make_operation(const transom_notify_entries& entries, const transom_fortran_call& call, MPI_Win win,
                   MPI_Request* request) {
  const auto type_of = [](int datatype) { return converted<MPI_Datatype>("Type", datatype); };
  const auto make = [&](auto plain, auto with_request, auto... middle) {
    const auto& [address, count, datatype] = call.origin;
    return call.has_request != 0
               ? with_request(address, count, type_of(datatype), middle..., call.index, win, request)
               : plain(address, count, type_of(datatype), middle..., call.index, win);
  };
  MPI_Datatype type = type_of(call.datatype);
  MPI_Op op = converted<MPI_Op>("Op", call.op);
  switch (call.kind) {
    case transom_fortran_call::put:
      return make(entries.Put_notify, entries.Rput_notify, call.rank, call.disp, call.count, type);
    case transom_fortran_call::get:
      return make(entries.Get_notify, entries.Rget_notify, call.rank, call.disp, call.count, type);
    case transom_fortran_call::accumulate:
      return make(entries.Accumulate_notify, entries.Raccumulate_notify, call.rank, call.disp, call.count,
                  type, op);
    default:
      return make(entries.Get_accumulate_notify, entries.Rget_accumulate_notify, call.result.address,
                  call.result.count, type_of(call.result.datatype), call.rank, call.disp, call.count, type,
                  op);
  }
}

}  // namespace

MPI_Win window_from_fortran(int win) { return converted<MPI_Win>("Win", win); }

int make_fortran_call(const transom_notify_entries& entries, transom_fortran_call& call) {
  MPI_Win win = window_from_fortran(call.win);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Count value = call.value;
  int code = MPI_SUCCESS;
  switch (call.kind) {
    case transom_fortran_call::set_num:
      return entries.Win_set_num_notify(win, converted<MPI_Info>("Info", call.info), call.count);
    case transom_fortran_call::get_num: return entries.Win_get_num_notify(win, call.rank, &call.count);
    case transom_fortran_call::get_value: code = entries.Win_get_notify_value(win, call.index, &value); break;
    case transom_fortran_call::reset_value:
      code = entries.Win_reset_notify_value(win, call.index, &value);
      break;
    case transom_fortran_call::threshold:
      code = entries.Win_notify_threshold(win, call.index, value, &request);
      break;
    default: code = make_operation(entries, call, win, &request);
  }
  call.value = value;
  if (call.has_request != 0) call.request = converted<int>("Request", request);
  return code;
}

}  // namespace transom::host
