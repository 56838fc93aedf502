// The functions of the osc module. Open MPI has checked the arguments that it can, and will call the
// error handler with what they return.

#include "host/ompi/bridge.h"
#include "host/window.h"

namespace transom::host {
namespace {

using osc::Completion;

template <class Body>
int call(const char* name, MPI_Win win, const Body& body) noexcept {
  Window& window = *static_cast<Window*>(transom_window_of(win));
  return guarded(name, &window.core(), [&] { body(window); });
}

template <class Body>
int call_with_request(const char* name, MPI_Win win, int rank, MPI_Request* handle,
                      const Body& body) noexcept {
  return call(name, win, [&](Window& window) {
    body(window);
    osc::Request request = window.request(rank);
    *handle = request.pending() ? transom_pending_request(win) : transom_finished_request();
    if (*handle == nullptr) throw std::bad_alloc();
    if (request.pending()) Process::current()->requests.add(std::move(request), *handle);
  });
}

}  // namespace

extern "C" {

int transom_shared_query(MPI_Win win, int rank, size_t* size, int* disp_unit, void* base) {
  return call("MPI_Win_shared_query", win, [&](Window& window) {
    const osc::SharedPart part = window.shared_query(rank);
    *size = part.size;
    *disp_unit = static_cast<int>(part.disp_unit);
    *static_cast<void**>(base) = part.base;
  });
}

int transom_attach(MPI_Win win, void* base, size_t size) {
  return call("MPI_Win_attach", win,
              [&](Window& window) { window.core().attach(base, static_cast<std::int64_t>(size)); });
}

int transom_detach(MPI_Win win, const void* base) {
  return call("MPI_Win_detach", win, [&](Window& window) { window.core().detach(base); });
}

int transom_put(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                MPI_Datatype target_type, MPI_Win win) {
  return call("MPI_Put", win, [&](Window& window) {
    window.put({origin, count, type}, {rank, disp, target_count, target_type});
  });
}

int transom_get(void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                MPI_Datatype target_type, MPI_Win win) {
  return call("MPI_Get", win, [&](Window& window) {
    window.get({origin, count, type}, {rank, disp, target_count, target_type});
  });
}

int transom_accumulate(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp,
                       int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
  return call("MPI_Accumulate", win, [&](Window& window) {
    window.accumulate({origin, count, type}, {rank, disp, target_count, target_type}, op);
  });
}

int transom_get_accumulate(const void* origin, int count, MPI_Datatype type, void* result, int result_count,
                           MPI_Datatype result_type, int rank, ptrdiff_t disp, int target_count,
                           MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
  return call("MPI_Get_accumulate", win, [&](Window& window) {
    window.get_accumulate({origin, count, type}, {result, result_count, result_type},
                          {rank, disp, target_count, target_type}, op);
  });
}

int transom_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, ptrdiff_t disp,
                         MPI_Op op, MPI_Win win) {
  return call("MPI_Fetch_and_op", win, [&](Window& window) {
    window.fetch_and_op(origin, result, {rank, disp, 1, type}, op);
  });
}

int transom_compare_and_swap(const void* origin, const void* compare, void* result, MPI_Datatype type,
                             int rank, ptrdiff_t disp, MPI_Win win) {
  return call("MPI_Compare_and_swap", win, [&](Window& window) {
    window.compare_and_swap(origin, compare, result, {rank, disp, 1, type});
  });
}

int transom_rput(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                 MPI_Datatype target_type, MPI_Win win, MPI_Request* request) {
  return call_with_request("MPI_Rput", win, rank, request, [&](Window& window) {
    window.put({origin, count, type}, {rank, disp, target_count, target_type});
  });
}

int transom_rget(void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp, int target_count,
                 MPI_Datatype target_type, MPI_Win win, MPI_Request* request) {
  return call_with_request("MPI_Rget", win, rank, request, [&](Window& window) {
    window.get({origin, count, type}, {rank, disp, target_count, target_type});
  });
}

int transom_raccumulate(const void* origin, int count, MPI_Datatype type, int rank, ptrdiff_t disp,
                        int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
                        MPI_Request* request) {
  return call_with_request("MPI_Raccumulate", win, rank, request, [&](Window& window) {
    window.accumulate({origin, count, type}, {rank, disp, target_count, target_type}, op);
  });
}

int transom_rget_accumulate(const void* origin, int count, MPI_Datatype type, void* result, int result_count,
                            MPI_Datatype result_type, int rank, ptrdiff_t disp, int target_count,
                            MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request* request) {
  return call_with_request("MPI_Rget_accumulate", win, rank, request, [&](Window& window) {
    window.get_accumulate({origin, count, type}, {result, result_count, result_type},
                          {rank, disp, target_count, target_type}, op);
  });
}

int transom_fence(int asserts, MPI_Win win) {
  return call("MPI_Win_fence", win, [&](Window& window) { window.fence(asserts); });
}

int transom_start(MPI_Group group, int asserts, MPI_Win win) {
  return call("MPI_Win_start", win, [&](Window& window) { window.start(group, asserts); });
}

int transom_complete(MPI_Win win) {
  return call("MPI_Win_complete", win, [](Window& window) { window.core().complete(); });
}

int transom_post(MPI_Group group, int asserts, MPI_Win win) {
  return call("MPI_Win_post", win, [&](Window& window) { window.post(group, asserts); });
}

int transom_wait(MPI_Win win) {
  return call("MPI_Win_wait", win, [](Window& window) { window.core().wait(); });
}

int transom_test(MPI_Win win, int* flag) {
  return call("MPI_Win_test", win, [&](Window& window) { *flag = window.core().test() ? 1 : 0; });
}

int transom_lock(int lock_type, int rank, int asserts, MPI_Win win) {
  return call("MPI_Win_lock", win, [&](Window& window) { window.lock(lock_type, rank, asserts); });
}

int transom_unlock(int rank, MPI_Win win) {
  return call("MPI_Win_unlock", win, [&](Window& window) { window.unlock(rank); });
}

int transom_lock_all(int asserts, MPI_Win win) {
  return call("MPI_Win_lock_all", win, [&](Window& window) { window.lock_all(asserts); });
}

int transom_unlock_all(MPI_Win win) {
  return call("MPI_Win_unlock_all", win, [](Window& window) { window.core().unlock_all(); });
}

int transom_sync(MPI_Win win) {
  return call("MPI_Win_sync", win, [](Window& window) { window.core().sync(); });
}

int transom_flush(int rank, MPI_Win win) {
  return call("MPI_Win_flush", win, [&](Window& window) { window.flush(rank, Completion::remote); });
}

int transom_flush_all(MPI_Win win) {
  return call("MPI_Win_flush_all", win, [](Window& window) { window.core().flush_all(Completion::remote); });
}

int transom_flush_local(int rank, MPI_Win win) {
  return call("MPI_Win_flush_local", win, [&](Window& window) { window.flush(rank, Completion::local); });
}

int transom_flush_local_all(MPI_Win win) {
  return call("MPI_Win_flush_local_all", win,
              [](Window& window) { window.core().flush_all(Completion::local); });
}

}  // extern "C"
}  // namespace transom::host
