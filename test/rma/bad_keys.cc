// 2 ranks that do not share memory. Changes rank 1's key on its way to rank 0, in the host's allgather.
// Each operation must then fail, before the provider hears of it, and the window must still close.

#include <dlfcn.h>

#include <functional>

#include "osc/origin/target.h"
#include "test.h"
#include "transom.h"

namespace {

using transom::mr::KeyDescriptor;

std::function<void(KeyDescriptor&)> tamper;
KeyDescriptor last_key;

/// As an owner whose own record of the key is wrong would send it.
std::function<void(KeyDescriptor&)> sealed(const std::function<void(KeyDescriptor&)>& change) {
  return [change](KeyDescriptor& key) {
    change(key);
    key.checksum = transom::hash(transom::bytes_of(key).first(offsetof(KeyDescriptor, checksum)));
  };
}

constexpr int kBytes = 1 << 16;

int put_all(const window& on) {
  static const std::vector<char> ones(kBytes, 1);
  MPI_Win_set_errhandler(on.win, MPI_ERRORS_RETURN);
  MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, on.win);
  const int code = MPI_Put(ones.data(), kBytes, MPI_CHAR, 1, 0, kBytes, MPI_CHAR, on.win);
  CHECK(MPI_Win_unlock(1, on.win) == MPI_SUCCESS);
  return code;
}

void try_key(const std::function<void(KeyDescriptor&)>& change) {
  tamper = change;
  window on = open_window(CREATE, kBytes);
  if (rank == 0)
    CHECK(transom_failure_of(put_all(on)) == (change ? TRANSOM_INVALID_KEY : TRANSOM_NO_FAILURE));
  meet(on.win);
  if (rank == 1) CHECK(static_cast<char*>(on.base)[kBytes - 1] == (change ? 0 : 1));
  close_window(&on);
}

}  // namespace

extern "C" int PMPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                              int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  static auto* const host = reinterpret_cast<decltype(&PMPI_Allgather)>(::dlsym(RTLD_NEXT, "PMPI_Allgather"));
  const int code = host(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
  if (rank == 0 && recvcount == sizeof(transom::osc::Part)) {
    KeyDescriptor& key = static_cast<transom::osc::Part*>(recvbuf)[1].key;
    last_key = key;
    if (tamper) tamper(key);
  }
  return code;
}

int main(int argc, char** argv) {
  using transom::mr::KeyKind;
  start_test(&argc, &argv, MPI_THREAD_SINGLE);
  try_key(nullptr);
  try_key([freed = last_key](KeyDescriptor& key) { key = freed; });
  try_key([](KeyDescriptor& key) { key.value ^= 0x100; });
  try_key([](KeyDescriptor& key) { key = {}; });
  try_key(sealed([](KeyDescriptor& key) {
    key.bytes /= 2;
    key.value &= (std::uint64_t{1} << 8 * key.bytes) - 1;
  }));
  try_key(sealed([](KeyDescriptor& key) { key.value = UINT64_MAX; }));
  try_key(sealed(
      [](KeyDescriptor& key) { key.kind = key.kind == KeyKind::user ? KeyKind::provider : KeyKind::user; }));
  try_key(sealed([](KeyDescriptor& key) { key.start = UINT64_MAX - 3; }));

  tamper = nullptr;
  window other = open_window(CREATE, kBytes);
  try_key([foreign = last_key](KeyDescriptor& key) { key = foreign; });
  if (rank == 0) CHECK(put_all(other) == MPI_SUCCESS);
  close_window(&other);
  return finish_test();
}
