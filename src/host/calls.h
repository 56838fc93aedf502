#pragma once

#include "host/window.h"

namespace transom::host {

/// The calls on an open window, with the signatures that MPI and an osc module share.
///
/// `Adapter::serve(name, win, body)` calls `body(window)` and returns an MPI code.
/// `Adapter::wrap(request, win)` returns an MPI request for one that is pending, and `Adapter::finished(win)`
/// one that is complete.
template <class Adapter>
struct Calls {
  template <class Count>
  static int put(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp,
                 Count target_count, MPI_Datatype target_type, MPI_Win win) {
    return Adapter::serve("MPI_Put", win, [&](Window& window) {
      window.put({origin, count, type}, {rank, disp, target_count, target_type});
    });
  }

  template <class Count>
  static int get(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp, Count target_count,
                 MPI_Datatype target_type, MPI_Win win) {
    return Adapter::serve("MPI_Get", win, [&](Window& window) {
      window.get({origin, count, type}, {rank, disp, target_count, target_type});
    });
  }

  template <class Count>
  static int accumulate(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp,
                        Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
    return Adapter::serve("MPI_Accumulate", win, [&](Window& window) {
      window.accumulate({origin, count, type}, {rank, disp, target_count, target_type}, op);
    });
  }

  template <class Count>
  static int get_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                            Count result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
                            Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
    return Adapter::serve("MPI_Get_accumulate", win, [&](Window& window) {
      window.get_accumulate({origin, count, type}, {result, result_count, result_type},
                            {rank, disp, target_count, target_type}, op);
    });
  }

  static int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint disp,
                          MPI_Op op, MPI_Win win) {
    return Adapter::serve("MPI_Fetch_and_op", win, [&](Window& window) {
      window.fetch_and_op(origin, result, {rank, disp, 1, type}, op);
    });
  }

  static int compare_and_swap(const void* origin, const void* compare, void* result, MPI_Datatype type,
                              int rank, MPI_Aint disp, MPI_Win win) {
    return Adapter::serve("MPI_Compare_and_swap", win, [&](Window& window) {
      window.compare_and_swap(origin, compare, result, {rank, disp, 1, type});
    });
  }

  template <class Count>
  static int rput(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp,
                  Count target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request* request) {
    return with_request("MPI_Rput", win, rank, request, [&](Window& window) {
      window.put({origin, count, type}, {rank, disp, target_count, target_type});
    });
  }

  template <class Count>
  static int rget(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp, Count target_count,
                  MPI_Datatype target_type, MPI_Win win, MPI_Request* request) {
    return with_request("MPI_Rget", win, rank, request, [&](Window& window) {
      window.get({origin, count, type}, {rank, disp, target_count, target_type});
    });
  }

  template <class Count>
  static int raccumulate(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint disp,
                         Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
                         MPI_Request* request) {
    return with_request("MPI_Raccumulate", win, rank, request, [&](Window& window) {
      window.accumulate({origin, count, type}, {rank, disp, target_count, target_type}, op);
    });
  }

  template <class Count>
  static int rget_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                             Count result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
                             Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
                             MPI_Request* request) {
    return with_request("MPI_Rget_accumulate", win, rank, request, [&](Window& window) {
      window.get_accumulate({origin, count, type}, {result, result_count, result_type},
                            {rank, disp, target_count, target_type}, op);
    });
  }

  template <class Size>
  static int attach(MPI_Win win, void* base, Size size) {
    return Adapter::serve("MPI_Win_attach", win, [&](Window& window) {
      window.core().attach(base, static_cast<std::int64_t>(size));
    });
  }

  static int detach(MPI_Win win, const void* base) {
    return Adapter::serve("MPI_Win_detach", win, [&](Window& window) { window.core().detach(base); });
  }

  static int fence(int asserts, MPI_Win win) {
    return Adapter::serve("MPI_Win_fence", win, [&](Window& window) { window.fence(asserts); });
  }

  static int post(MPI_Group group, int asserts, MPI_Win win) {
    return Adapter::serve("MPI_Win_post", win, [&](Window& window) { window.post(group, asserts); });
  }

  static int start(MPI_Group group, int asserts, MPI_Win win) {
    return Adapter::serve("MPI_Win_start", win, [&](Window& window) { window.start(group, asserts); });
  }

  static int complete(MPI_Win win) {
    return Adapter::serve("MPI_Win_complete", win, [](Window& window) { window.core().complete(); });
  }

  static int wait(MPI_Win win) {
    return Adapter::serve("MPI_Win_wait", win, [](Window& window) { window.core().wait(); });
  }

  static int test(MPI_Win win, int* flag) {
    return Adapter::serve("MPI_Win_test", win, [&](Window& window) {
      int& done = output(flag);
      done = window.core().test() ? 1 : 0;
    });
  }

  static int lock(int lock_type, int rank, int asserts, MPI_Win win) {
    return Adapter::serve("MPI_Win_lock", win,
                          [&](Window& window) { window.lock(lock_type, rank, asserts); });
  }

  static int unlock(int rank, MPI_Win win) {
    return Adapter::serve("MPI_Win_unlock", win, [&](Window& window) { window.unlock(rank); });
  }

  static int lock_all(int asserts, MPI_Win win) {
    return Adapter::serve("MPI_Win_lock_all", win, [&](Window& window) { window.lock_all(asserts); });
  }

  static int unlock_all(MPI_Win win) {
    return Adapter::serve("MPI_Win_unlock_all", win, [](Window& window) { window.core().unlock_all(); });
  }

  static int flush(int rank, MPI_Win win) {
    return Adapter::serve("MPI_Win_flush", win,
                          [&](Window& window) { window.flush(rank, osc::Completion::remote); });
  }

  static int flush_local(int rank, MPI_Win win) {
    return Adapter::serve("MPI_Win_flush_local", win,
                          [&](Window& window) { window.flush(rank, osc::Completion::local); });
  }

  static int flush_all(MPI_Win win) {
    return Adapter::serve("MPI_Win_flush_all", win,
                          [](Window& window) { window.flush_all(osc::Completion::remote); });
  }

  static int flush_local_all(MPI_Win win) {
    return Adapter::serve("MPI_Win_flush_local_all", win,
                          [](Window& window) { window.flush_all(osc::Completion::local); });
  }

  static int sync(MPI_Win win) {
    return Adapter::serve("MPI_Win_sync", win, [](Window& window) { window.core().sync(); });
  }

  /// The body of a call that makes a request.
  template <class Issue>
  [[gnu::always_inline]] static void issue_with_request(Window& window, MPI_Win win, int rank,
                                                        MPI_Request* request, const Issue& issue) {
    output(request) = MPI_REQUEST_NULL;
    const osc::RequestScope scope;
    issue(window);
    if (window.completed_at_once(rank)) return void(*request = Adapter::finished(win));
    osc::Request issued = window.core().request(rank);
    *request = issued.pending() ? Adapter::wrap(std::move(issued), win) : Adapter::finished(win);
  }

 private:
  template <class Issue>
  static int with_request(const char* name, MPI_Win win, int rank, MPI_Request* request, const Issue& issue) {
    return Adapter::serve(name, win,
                          [&](Window& window) { issue_with_request(window, win, rank, request, issue); });
  }
};

}  // namespace transom::host
