#include "races/exchange/communicators.h"

#include <numeric>

namespace transom::races {
namespace {

using Attribute = std::shared_ptr<Communicator>;

int copy_attribute(Word /*comm*/, int /*keyval*/, void* /*state*/, Attribute* value, Attribute** copy,
                   int* copied) {
  Communicator& parent = **value;
  *copy = new Attribute(new Communicator{Communicators::next_lineage(parent), parent.members});
  *copied = 1;
  return abi.MPI_SUCCESS;
}

int delete_attribute(Word /*comm*/, int /*keyval*/, Attribute* value, void* /*state*/) {
  delete value;
  return abi.MPI_SUCCESS;
}

template <FunctionName kGetGroup>
std::vector<int> ranks_by(Word comm) {
  HandleSlot group = 0;
  call<kGetGroup>(comm, &group);
  std::vector<int> ranks = world_ranks_of(group);
  call<"PMPI_Group_free">(&group);
  return ranks;
}

std::shared_ptr<const Members> members_of(Word comm) {
  int inter = 0;
  call<"PMPI_Comm_test_inter">(comm, &inter);
  auto members = std::make_shared<Members>();
  members->inter = inter != 0;
  members->sorted = ranks_by<"PMPI_Comm_group">(comm);
  members->peers = members->inter ? ranks_by<"PMPI_Comm_remote_group">(comm) : members->sorted;
  if (members->inter)
    members->sorted.insert(members->sorted.end(), members->peers.begin(), members->peers.end());
  std::ranges::sort(members->sorted);
  members->foreign = members->has(abi.MPI_UNDEFINED);
  return members;
}

}  // namespace

std::vector<int> world_ranks_of(Word group) {
  int size = 0;
  call<"PMPI_Group_size">(group, &size);
  if (size == 0) return {};
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> translated(size);
  HandleSlot world = 0;
  call<"PMPI_Comm_group">(abi.MPI_COMM_WORLD, &world);
  call<"PMPI_Group_translate_ranks">(group, size, ranks.data(), world, translated.data());
  call<"PMPI_Group_free">(&world);
  return translated;
}

/// A duplicate would run the program's copy callbacks.
PrivateComm::PrivateComm(Word like) { call<"PMPI_Comm_split">(like, 0, 0, &handle_); }

/// The attribute that owns this one may be deleted in the middle of MPI_Finalize.
PrivateComm::~PrivateComm() {
  int finalized = 0;
  call<"PMPI_Finalized">(&finalized);
  if (finalized == 0 && handle_ != 0) call<"PMPI_Comm_free">(&handle_);
}

Communicators::Communicators() {
  call<"PMPI_Comm_create_keyval">(copy_attribute, delete_attribute, &keyval_, nullptr);
  find(abi.MPI_COMM_WORLD);
}

std::shared_ptr<Communicator> Communicators::find(Word comm, std::uint64_t lineage) const {
  Attribute* attribute = nullptr;
  int found = 0;
  if (comm == 0 || comm == abi.MPI_COMM_NULL ||
      call<"PMPI_Comm_get_attr">(comm, keyval_, &attribute, &found) != abi.MPI_SUCCESS)
    return nullptr;
  if (found != 0) return *attribute;
  const std::shared_ptr<const Members> members = members_of(comm);
  const std::uint64_t context =
      hash(std::as_bytes(std::span(members->sorted))) ^ lineage ^ (comm == abi.MPI_COMM_SELF ? 1 : 0);
  attribute = new Attribute(new Communicator{context, members});
  call<"PMPI_Comm_set_attr">(comm, keyval_, attribute);
  return *attribute;
}

std::uint64_t Communicators::next_lineage(Communicator& parent) noexcept {
  return hash(bytes_of(std::array{parent.context, ++parent.children}));
}

std::uint64_t Communicators::agree_on_context(Word comm) {
  int rank = 0;
  call<"PMPI_Comm_rank">(abi.MPI_COMM_WORLD, &rank);
  std::int64_t highest = std::int64_t{rank} << 32 | ++agreements_;
  const Unlocked unlocked;
  // A group of an intercommunicator hears of its own ranks only by way of the other.
  for (int round = 0; round < 2; ++round) {
    std::int64_t heard = 0;
    call<"PMPI_Allreduce">(&highest, &heard, 1, abi.MPI_INT64_T, abi.MPI_MAX, comm);
    highest = std::max(highest, heard);
  }
  return hash(bytes_of(highest));
}

}  // namespace transom::races
