// 2 ranks. What an error handler throws reaches the caller, and the window goes on working.

#include "../rma/test.h"

namespace {

struct Failure {
  int code;
};

template <class Handle>
void throw_failure(Handle* /*handle*/, int* code, ...) {
  throw Failure{*code};
}

template <class Call>
bool throws(const Call& call) {
  try {
    call();
  } catch (const Failure& failure) {
    return failure.code != MPI_SUCCESS;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  MPI_Errhandler for_window = MPI_ERRHANDLER_NULL;
  MPI_Errhandler for_world = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(throw_failure, &for_window);
  MPI_Comm_create_errhandler(throw_failure, &for_world);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, for_world);

  MPI_Win none = MPI_WIN_NULL;
  CHECK(throws([&] { MPI_Win_create(&none, 1, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &none); }));

  window on = open_window(DYNAMIC, sizeof(int));
  MPI_Win_set_errhandler(on.win, for_window);
  const int other = 1 - rank;
  int seen = 0;
  CHECK(throws([&] { MPI_Put(&other, 1, MPI_INT, other, on.at[other], 1, MPI_INT, on.win); }));
  CHECK(throws([&] { MPI_Win_unlock(other, on.win); }));

  MPI_Win_lock_all(0, on.win);
  CHECK(throws([&] { MPI_Win_free(&on.win); }));
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Rget(&seen, 1, MPI_INT, other, on.at[other] + 64, 1, MPI_INT, on.win, &request);
  CHECK(throws([&] { MPI_Wait(&request, MPI_STATUS_IGNORE); }));
  const int value = 7;
  MPI_Put(&value, 1, MPI_INT, other, on.at[other], 1, MPI_INT, on.win);
  MPI_Win_unlock_all(on.win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, on.win);
  CHECK(*static_cast<int*>(on.base) == value);

  close_window(&on);
  MPI_Errhandler_free(&for_window);
  MPI_Errhandler_free(&for_world);
  return finish_test();
}
