#include "host/window.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include "host/first_window.h"

namespace transom::host {
namespace {

osc::Asserts asserts_of(int asserts, int allowed) {
  if ((asserts & ~allowed) != 0)
    fail(Errc::assertion, "this call does not take the assertion ", asserts & ~allowed);
  return {(asserts & MPI_MODE_NOCHECK) != 0, (asserts & MPI_MODE_NOSUCCEED) != 0};
}

const osc::WindowSpec& with_hints(osc::WindowSpec& spec, Hints& hints, MPI_Info info) {
  if (auto failure = capture_error([&] { hints.update(info); })) spec.failure = std::move(failure);
  spec.page_per_rank = hints.page_per_rank();
  spec.alignment = hints.alignment();
  if (spec.flavor != osc::Flavor::allocate) hints.set("transom_memory_kind", "system");
  spec.memory = hints.memory();
  spec.system_buffers_only = hints.system_buffers_only();
  spec.single_elements = hints.single_elements();
  return spec;
}

/// A group's members, as ranks of the window.
class Ranks {
 public:
  Ranks(MPI_Group group, MPI_Group window) {
    int size = 0;
    if (!plausible(group, MPI_GROUP_NULL) || PMPI_Group_size(group, &size) != MPI_SUCCESS)
      fail(Errc::group, "the group is not valid");
    if (size == 0) return;
    if (size > kFew) many_.resize(2 * static_cast<std::size_t>(size));
    int* members = size > kFew ? many_.data() : few_.data();
    std::iota(members, members + size, 0);
    ranks_ = {members + size, static_cast<std::size_t>(size)};
    check(PMPI_Group_translate_ranks(group, size, members, window, ranks_.data()),
          "MPI_Group_translate_ranks");
    if (std::find(ranks_.begin(), ranks_.end(), MPI_UNDEFINED) != ranks_.end())
      fail(Errc::group, "the group has a process that the window does not");
  }
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  [[nodiscard]] std::span<const int> all() const noexcept { return ranks_; }

 private:
  static constexpr int kFew = 32;

  std::array<int, std::size_t{2} * kFew> few_;  ///< Spares most groups an allocation.
  std::vector<int> many_;
  std::span<int> ranks_;
};

}  // namespace

osc::Flavor flavor_of(int mpi_flavor) noexcept {
  switch (mpi_flavor) {
    case MPI_WIN_FLAVOR_CREATE: return osc::Flavor::create;
    case MPI_WIN_FLAVOR_ALLOCATE: return osc::Flavor::allocate;
    case MPI_WIN_FLAVOR_SHARED: return osc::Flavor::shared;
    default: return osc::Flavor::dynamic;
  }
}

/// Creation is collective on the user's communicator, so it needs no duplicate, of which host MPIs have few.
class Window::Communicator final : public osc::Communicator {
 public:
  explicit Communicator(MPI_Comm comm) : handle(comm) {
    check(PMPI_Comm_rank(comm, &rank_), "MPI_Comm_rank");
    check(PMPI_Comm_size(comm, &size_), "MPI_Comm_size");
  }

  [[nodiscard]] int rank() const noexcept override { return rank_; }
  [[nodiscard]] int size() const noexcept override { return size_; }

  MPI_Comm handle;

 private:
  void allgather(Bytes mine, std::byte* all) const override {
    const int count = static_cast<int>(mine.size());
    check(PMPI_Allgather(mine.data(), count, MPI_BYTE, all, count, MPI_BYTE, handle), "MPI_Allgather");
  }
  void merge(std::span<std::byte> bits) const override {
    check(PMPI_Allreduce(MPI_IN_PLACE, bits.data(), static_cast<int>(bits.size()), MPI_UINT8_T, MPI_BOR,
                         handle),
          "MPI_Allreduce");
  }

  int rank_ = 0;
  int size_ = 0;
};

/// Lasts while a window is being created, and has that watched.
struct Window::Creation {
  Creation(Process& process, MPI_Comm comm) : communicator(comm), context(process.context_of(comm)) {
    if (!context) {
      wait.emplace(process.hangs.collectives, WaitReason::create, nullptr);
      context = process.add_context(comm, communicator);
    }
    wait.emplace(process.hangs.collectives, WaitReason::create, context);
  }

  const Communicator communicator;
  std::shared_ptr<const osc::CommContext> context;
  std::optional<osc::CollectiveWait> wait;
};

Process& Window::start_process(MPI_Comm comm, const std::function<void()>& start) {
  if (const auto failure = capture_error(start)) {
    await_all_ranks(comm, nullptr);
    osc::CommContext::refuse(Communicator(comm), failure);
  }
  return *Process::current();
}

Window::Window(Process& process, MPI_Comm comm, MPI_Info info, osc::WindowSpec spec)
    : Window(process, Creation(process, comm), info, spec) {}

Window::Window(Process& process, const Creation& creation, MPI_Info info, osc::WindowSpec& spec)
    : process_(process),
      core_(process.runtime, creation.context, creation.communicator, with_hints(spec, hints_, info)) {
  check(PMPI_Comm_group(creation.communicator.handle, &group_), "MPI_Comm_group");
  hints_.note_created(core_.comm().provider());
  apply_hints();
}

void Window::apply_hints() {
  core_.promise_system_buffers(hints_.system_buffers_only());
  core_.hint_accumulates(hints_.accumulate_orders(), hints_.same_op());
}

const char* Window::set_hint(std::string_view key, std::string_view value) {
  const char* in_use = hints_.set(key, value);
  apply_hints();
  return in_use;
}

void Window::set_hints(MPI_Info info) {
  hints_.update(info);
  apply_hints();
}

void Window::close() {
  const auto failure = capture_error([this] { core_.close(); });
  process_.requests.settle();
  if (failure) throw Error(*failure);
}

Buffer Window::predefined(Remote target) {
  const Buffer at = buffer(target);
  if (!at.layout->predefined) fail(Errc::type, "this call takes only predefined datatypes");
  return at;
}

Op Window::other_op(MPI_Op op) {
  using enum Op;
  if (op == MPI_REPLACE) return replace;
  if (op == MPI_NO_OP) return no_op;
  if (op == MPI_MIN) return min;
  if (op == MPI_MAX) return max;
  if (op == MPI_PROD) return prod;
  if (op == MPI_LAND) return land;
  if (op == MPI_LOR) return lor;
  if (op == MPI_LXOR) return lxor;
  if (op == MPI_BAND) return band;
  if (op == MPI_BOR) return bor;
  if (op == MPI_BXOR) return bxor;
  if (op == MPI_MINLOC) return minloc;
  if (op == MPI_MAXLOC) return maxloc;
  fail(Errc::operation, "one-sided calls take only predefined operations");
}

void Window::put_slow(Data origin, Remote target) {
  const Buffer at = buffer(target);
  const Buffer from = buffer(origin, at, target.type);
  if (target.rank != MPI_PROC_NULL) core_.put(from, target.rank, at);
}

void Window::get_slow(Data origin, Remote target) {
  const Buffer at = buffer(target);
  const Buffer to = buffer(origin, at, target.type);
  if (target.rank != MPI_PROC_NULL) core_.get(to, target.rank, at);
}

void Window::accumulate_slow(Data origin, Remote target, Op operation) {
  const Buffer at = buffer(target);
  const Buffer from = buffer(origin, at, target.type);
  if (target.rank != MPI_PROC_NULL) core_.accumulate(from, target.rank, at, operation);
}

void Window::get_accumulate(Data origin, Data result, Remote target, MPI_Op op) {
  const Op operation = op_of(op);
  if (result.type == target.type && result.count == target.count &&
      try_fast<osc::Opcode::get_accumulate>(operation == Op::no_op ? result : origin,
                                            const_cast<void*>(result.address), target, operation)) {
    return;
  }
  const Buffer at = buffer(target);
  // MPI_NO_OP ignores the origin's arguments, which may be anything.
  const Buffer from = operation == Op::no_op ? Buffer{} : buffer(origin, at, target.type);
  const Buffer to = buffer(result, at, target.type);
  if (target.rank != MPI_PROC_NULL) core_.get_accumulate(from, to, target.rank, at, operation);
}

void Window::fetch_and_op_slow(const void* origin, void* result, Remote target, Op operation) {
  const Buffer at = predefined(target);
  if (target.rank == MPI_PROC_NULL) return;
  core_.get_accumulate({address_of(origin), 1, at.layout}, {address_of(result), 1, at.layout}, target.rank,
                       at, operation);
}

void Window::compare_and_swap_slow(const void* origin, const void* compare, void* result, Remote target) {
  const Buffer at = predefined(target);
  if (target.rank == MPI_PROC_NULL) return;
  core_.compare_and_swap(origin, compare, {address_of(result), 1, at.layout}, target.rank, at);
}

void Window::set_counters(int count, MPI_Info info) {
  core_.require_no_access();
  std::array<char, 8> same{};
  int found = 0;
  if (plausible(info, MPI_INFO_NULL))
    check(PMPI_Info_get(info, "mpi_assert_same_num_notifications", same.size() - 1, same.data(), &found),
          "MPI_Info_get");
  replace_counters(count, std::string_view(same.data()) == "true");
}

void Window::replace_counters(int count, bool same_everywhere) {
  if (count < 0 || count > max_counters_)
    fail(Errc::argument, "a rank may have 0 to ", max_counters_, " counters, and not ", count);
  core_.notifier().replace_counters(count, same_everywhere);
}

void Window::fence(int asserts) {
  // MPI_MODE_NOCHECK means nothing here, but the host MPIs let it pass.
  core_.fence(asserts_of(asserts, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                      MPI_MODE_NOSUCCEED | MPI_MODE_NOCHECK));
}

void Window::post(MPI_Group group, int asserts) {
  core_.post(Ranks(group, group_).all(),
             asserts_of(asserts, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
}

void Window::start(MPI_Group group, int asserts) {
  core_.start(Ranks(group, group_).all(), asserts_of(asserts, MPI_MODE_NOCHECK));
}

void Window::lock(int lock_type, int rank, int asserts) {
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) {
    fail(Errc::lock_type, "the lock type is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE: ", lock_type);
  }
  const osc::Asserts checked_asserts = asserts_of(asserts, MPI_MODE_NOCHECK);
  if (rank == MPI_PROC_NULL) {
    ++null_locks_;
    return;
  }
  core_.lock(lock_type == MPI_LOCK_SHARED ? osc::LockMode::shared : osc::LockMode::exclusive, rank,
             checked_asserts);
}

void Window::lock_all(int asserts) { core_.lock_all(asserts_of(asserts, MPI_MODE_NOCHECK)); }

osc::SharedPart Window::shared_query(int rank) {
  return core_.shared_query(rank == MPI_PROC_NULL ? std::nullopt : std::optional(rank));
}

}  // namespace transom::host
