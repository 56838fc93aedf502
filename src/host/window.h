// Owns one window on behalf of an adapter. As thread-safe as osc::Window.
#pragma once

#include <mpi.h>

#include "host/process.h"
#include "host/support/errors.h"
#include "host/support/hints.h"
#include "osc/window.h"

namespace transom::host {

/// A buffer as MPI's calls describe it.
struct Data {
  const void* address;
  MPI_Count count;
  MPI_Datatype type;
};

/// The same for the target.
struct Remote {
  int rank;
  MPI_Aint disp;
  MPI_Count count;
  MPI_Datatype type;
};

osc::Flavor flavor_of(int mpi_flavor) noexcept;

/// A window in MPI's terms: turns handles and constants into the core's types. Both adapters use this class.
class Window {
 public:
  /// The first step in creating a window: calls `start`. If that fails, the other ranks fail too.
  static Process& start_process(MPI_Comm comm, const std::function<void()>& start);

  /// Collective.
  Window(Process& process, MPI_Comm comm, MPI_Info info, osc::WindowSpec spec);

  [[nodiscard]] osc::Window& core() noexcept { return core_; }
  [[nodiscard]] const Hints& hints() const noexcept { return hints_; }
  [[nodiscard]] MPI_Group group() const noexcept { return group_; }

  /// As Hints::set.
  const char* set_hint(std::string_view key, std::string_view value);
  void set_hints(MPI_Info info);

  [[gnu::always_inline]] void put(Data origin, Remote target) {
    if (!try_fast<osc::Opcode::put>(origin, nullptr, target)) put_slow(anew(origin), anew(target));
  }
  [[gnu::always_inline]] void get(Data origin, Remote target) {
    if (!try_fast<osc::Opcode::get>(origin, const_cast<void*>(origin.address), target))
      get_slow(anew(origin), anew(target));
  }
  [[gnu::always_inline]] void accumulate(Data origin, Remote target, MPI_Op op) {
    const Op operation = op_of(op);
    if (!try_fast<osc::Opcode::accumulate>(origin, nullptr, target, operation))
      accumulate_slow(anew(origin), anew(target), operation);
  }
  [[gnu::always_inline]] void fetch_and_op(const void* origin, void* result, Remote target, MPI_Op op) {
    const Op operation = op_of(op);
    if (!try_fast<osc::Opcode::get_accumulate>({origin, 1, target.type}, result, target, operation)) {
      fetch_and_op_slow(origin, result, anew(target), operation);
    }
  }
  void get_accumulate(Data origin, Data result, Remote target, MPI_Op op);
  [[gnu::always_inline]] void compare_and_swap(const void* origin, const void* compare, void* result,
                                               Remote target) {
    const Layout* layout = process_.datatypes.named(target.type);
    if (layout != nullptr && layout->dense && layout->size <= osc::SwapOperand::kMaxBytes &&
        origin != nullptr && compare != nullptr && !core_.may_have_gpu()) {
      const osc::SwapOperand operand(origin, compare, layout->size);
      if (core_.try_fast<osc::Opcode::get_accumulate>(operand.data(), result, target.rank,
                                                      {target.disp, 1, layout}, Op::compare_and_swap))
        return;
    }
    compare_and_swap_slow(origin, compare, result, anew(target));
  }
  bool completed_at_once(int rank) { return rank == MPI_PROC_NULL || core_.completed_at_once(rank); }

  /// Calls `issue(*this)`, and has the target's counter follow that operation.
  template <class Issue>
  void notified(int rank, int index, bool reads, const Issue& issue) {
    if (rank == MPI_PROC_NULL) return issue(*this);
    const osc::Notifier::Pending pending = core_.notifier().prepare(rank, index);
    issue(*this);
    core_.notifier().send(pending, reads);
  }
  /// Collective.
  void set_counters(int count, MPI_Info info);
  /// The same, by Intel MPI's rules, which allow an open epoch.
  void replace_counters(int count, bool same_everywhere = false);
  [[nodiscard]] const int& max_counters() const noexcept { return max_counters_; }

  void fence(int asserts);
  void post(MPI_Group group, int asserts);
  void start(MPI_Group group, int asserts);
  void lock(int lock_type, int rank, int asserts);
  void lock_all(int asserts);
  void unlock(int rank) {
    if (rank != MPI_PROC_NULL) return core_.unlock(rank);
    if (null_locks_ > 0) --null_locks_;
  }
  void flush_all(osc::Completion completion) {
    if (null_locks_ == 0 || core_.locked()) core_.flush_all(completion);
  }
  void flush(int rank, osc::Completion completion) {
    if (rank != MPI_PROC_NULL) core_.flush(rank, completion);
  }
  osc::SharedPart shared_query(int rank);
  /// Collective.
  void close();
  /// Follows `close`. Not left to the destructor, which for a leaked window runs after the host MPI has
  /// ended.
  void free_group() noexcept { PMPI_Group_free(&group_); }

 private:
  class Communicator;
  struct Creation;
  Window(Process& process, const Creation& creation, MPI_Info info, osc::WindowSpec& spec);

  static Op op_of(MPI_Op op) { return op == MPI_SUM ? Op::sum : other_op(op); }
  static Op other_op(MPI_Op op);

  template <osc::Opcode kOpcode>
  [[gnu::always_inline]] bool try_fast(Data origin, void* result, Remote target, Op op = Op::replace) {
    if (origin.type != target.type) [[unlikely]]
      return false;
    const Layout* layout = process_.datatypes.named(target.type);
    return layout != nullptr && layout->dense && origin.count == target.count &&
           core_.try_fast<kOpcode>(origin.address, result, target.rank,
                                   {target.disp, static_cast<std::uint64_t>(target.count), layout}, op);
  }
  // The slow paths take their arguments in memory. Given the originals, GCC would store them before the fast
  // path.
  static Data anew(const Data& data) noexcept { return {data.address, data.count, data.type}; }
  static Remote anew(const Remote& at) noexcept { return {at.rank, at.disp, at.count, at.type}; }
  void compare_and_swap_slow(const void* origin, const void* compare, void* result, Remote target);
  void put_slow(Data origin, Remote target);
  void get_slow(Data origin, Remote target);
  void accumulate_slow(Data origin, Remote target, Op operation);
  void fetch_and_op_slow(const void* origin, void* result, Remote target, Op operation);

  static std::uint64_t checked(MPI_Count count) {
    if (count < 0) [[unlikely]]
      fail(Errc::count, "the count is negative: ", count);
    return count;
  }
  Buffer buffer(Remote target) {
    return {target.disp, checked(target.count), &process_.datatypes.layout(target.type)};
  }
  /// Spares the lookup if the datatype is the target's.
  Buffer buffer(Data data, const Buffer& at, MPI_Datatype target_type) {
    return {address_of(data.address), checked(data.count),
            data.type == target_type ? at.layout : &process_.datatypes.layout(data.type)};
  }
  Buffer predefined(Remote target);
  void apply_hints();

  Process& process_;
  Hints hints_;
  osc::Window core_;
  std::atomic<int> null_locks_{0};  ///< Locks of MPI_PROC_NULL, which the core never sees.
  const int max_counters_ = hints_.max_counters();
  MPI_Group group_ = MPI_GROUP_NULL;
};

}  // namespace transom::host
