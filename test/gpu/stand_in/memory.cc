// The stand-ins' memory. It lies in one file for each process, so that others can map it.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstring>
#include <map>

#include "core.h"

namespace stand_in {
namespace {

using Kind = Allocation::Kind;

constexpr std::size_t kDeviceBytes = std::size_t{8} << 30;
/// Comes before an allocation's bytes, and counts the processes that have imported it.
constexpr std::size_t kHeaderBytes = 64 << 10;

std::uint32_t host_id() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return std::hash<std::string_view>()(name.data());
}

int own_file() {
  static const int file = ::memfd_create("stand-in", MFD_CLOEXEC);
  return file;
}

std::uint32_t inode_of(int file) {
  struct stat status {};
  return ::fstat(file, &status) == 0 ? status.st_ino : 0;
}

Gpu& gpu_of_alias() {
  const char* setting = std::getenv("TEST_MEMORY");
  const std::string_view vendors = setting != nullptr ? setting : "";
  return gpu_of(vendors.starts_with("rocm")         ? Vendor::rocm
                : vendors.starts_with("level_zero") ? Vendor::level_zero
                                                    : Vendor::cuda,
                0);
}

std::map<Address, Allocation>& allocations() {
  static auto& all = *new std::map<Address, Allocation>{
      {STAND_IN_ALIAS, {Kind::pooled, &gpu_of_alias(), STAND_IN_ALIAS, STAND_IN_ALIAS, nullptr, 0}}};
  return all;
}

/// The device allocations, by where their bytes really are.
std::map<const char*, const Allocation*>& by_data() {
  static auto& all = *new std::map<const char*, const Allocation*>;
  return all;
}

Gpu* gpu_with_data(const void* data) {
  const auto* at = static_cast<const char*>(data);
  const auto after = by_data().upper_bound(at);
  const Allocation* found = after != by_data().begin() ? std::prev(after)->second : nullptr;
  return found != nullptr && at < found->data + found->bytes ? found->gpu : nullptr;
}

std::atomic_ref<int> importers(const Allocation& allocation) {
  return std::atomic_ref(*reinterpret_cast<int*>(allocation.data - kHeaderBytes));
}

Allocation& map(Kind kind, Gpu& gpu, int file, std::uint64_t offset, std::size_t bytes) {
  void* whole = ::mmap(nullptr, kHeaderBytes + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                       static_cast<off_t>(offset));
  if (whole == MAP_FAILED) breach("the host is out of memory");
  char* data = static_cast<char*>(whole) + kHeaderBytes;
  const auto address = reinterpret_cast<Address>(
      kind == Kind::pinned ? data : ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Allocation& added = allocations()[address] = {kind, &gpu, address, bytes, data, offset};
  if (kind == Kind::device) by_data()[data] = &added;
  return added;
}

}  // namespace

Allocation* allocation_at(Address address) {
  const auto after = allocations().upper_bound(address);
  if (after == allocations().begin()) return nullptr;
  Allocation& found = std::prev(after)->second;
  return address - found.address < found.bytes ? &found : nullptr;
}

Allocation* allocation_at(Vendor vendor, Address address) {
  Allocation* found = allocation_at(address);
  return found != nullptr && found->gpu->vendor == vendor ? found : nullptr;
}

char* resolve(Vendor vendor, Address address, std::size_t bytes) {
  const Allocation* found = allocation_at(vendor, address);
  if (found == nullptr) {
    const auto next = allocations().upper_bound(address);
    return next == allocations().end() || next->first - address >= bytes ? reinterpret_cast<char*>(address)
                                                                         : nullptr;
  }
  const std::size_t offset = address - found->address;
  return bytes <= found->bytes - offset
             ? reinterpret_cast<char*>(reinterpret_cast<Address>(found->data) + offset)
             : nullptr;
}

Allocation* allocate(Lock& lock, Gpu& gpu, Kind kind, std::size_t bytes) {
  static std::uint64_t end = 0;
  if (bytes == 0) breach("no bytes are allocated");
  if (bytes > kDeviceBytes) return nullptr;
  gpu.await_kernels(lock);
  const std::uint64_t offset = end;
  end += (bytes / kHeaderBytes + 2) * kHeaderBytes;
  return ::ftruncate(own_file(), static_cast<off_t>(end)) == 0 ? &map(kind, gpu, own_file(), offset, bytes)
                                                               : nullptr;
}

void release(Lock& lock, Vendor vendor, Address address, std::initializer_list<Kind> kinds) {
  const Allocation* found = allocation_at(vendor, address);
  if (found == nullptr || found->address != address || std::ranges::count(kinds, found->kind) == 0)
    breach("memory is freed by the wrong call, or twice");
  found->gpu->await_kernels(lock);

  const Allocation freed = *found;
  allocations().erase(address);
  by_data().erase(freed.data);
  std::erase_if(freed.gpu->nic_writes, [&](const auto& write) {
    return static_cast<std::size_t>(write.first - freed.data) < freed.bytes;
  });
  if (freed.kind == Kind::imported) {
    --importers(freed);
  } else if (importers(freed) != 0) {
    breach("memory is freed while another process has it open");
  } else {
    ::fallocate(own_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(freed.offset),
                static_cast<off_t>(kHeaderBytes + freed.bytes));
  }
  if (freed.kind != Kind::pinned) ::munmap(reinterpret_cast<void*>(address), freed.bytes);
  ::munmap(freed.data - kHeaderBytes, kHeaderBytes + freed.bytes);
}

const Allocation* exportable(Vendor vendor, Address address) {
  const Allocation* found = allocation_at(vendor, address);
  return found != nullptr && found->kind == Kind::device ? found : nullptr;
}

Handle handle_of(const Allocation& allocation) {
  return {own_file(), ::getpid(), inode_of(own_file()), host_id(), allocation.offset, allocation.bytes};
}

Allocation* import(Lock& lock, Gpu& gpu, const Handle& handle, bool passed) {
  if (handle.host != host_id() || handle.process == ::getpid())
    breach("an IPC handle is opened on another host, or by its own process");
  gpu.await_kernels(lock);

  const std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  const int file = passed ? ::dup(handle.file) : ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  Allocation* imported =
      inode_of(file) == handle.inode ? &map(Kind::imported, gpu, file, handle.offset, handle.bytes) : nullptr;
  ::close(file);
  if (imported != nullptr) ++importers(*imported);
  return imported;
}

int export_dmabuf(Address start) {
  const int file = ::memfd_create("dmabuf", MFD_CLOEXEC);
  if (::write(file, &start, sizeof start) != sizeof start) breach("the host is out of files");
  return file;
}

void Gpu::flush() {
  for (const auto& [to, data] : nic_writes) data.copy(to, data.size());
  nic_writes.clear();
  std::atomic_ref(flush_register).store(0);
}

}  // namespace stand_in

using namespace stand_in;

void* stand_in_reach(const void* address, size_t bytes, int* iface, int* gpu) {
  const Lock lock = lock_all();
  const Allocation* found = allocation_at(reinterpret_cast<Address>(address));
  if (found == nullptr || (found->kind != Kind::device && found->kind != Kind::pooled)) return nullptr;
  *iface = static_cast<int>(found->gpu->vendor);
  *gpu = found->gpu->ordinal;
  return resolve(found->gpu->vendor, reinterpret_cast<Address>(address), bytes);
}

void* stand_in_expose(const void* address) {
  const Lock lock = lock_all();
  const Allocation& found = *allocation_at(reinterpret_cast<Address>(address));
  by_data().erase(found.data);
  return resolve(found.gpu->vendor, reinterpret_cast<Address>(address), 1);
}

void* stand_in_dmabuf_start(int file) {
  void* start = nullptr;
  return ::pread(file, &start, sizeof start, 0) == sizeof start ? start : nullptr;
}

void stand_in_nic_writes(void* to, const void* from, size_t bytes) {
  const Lock lock = lock_all();
  Gpu* gpu = gpu_with_data(to);
  if (gpu == nullptr || !gpu->needs_flush()) return void(std::memcpy(to, from, bytes));
  gpu->nic_writes.emplace_back(static_cast<char*>(to), std::string(static_cast<const char*>(from), bytes));
}

void stand_in_nic_reads(const void* at) {
  const Lock lock = lock_all();
  if (Gpu* gpu = gpu_with_data(at)) gpu->flush();
}
