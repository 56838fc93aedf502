// The fast paths for the commonest records: contiguous operations, and their replies. Each loop stops at the
// first record that is anything else, or in any way wrong, and returns the bytes that it has dealt with.
#include "datatype/kernels.h"
#include "osc/handlers/dispatcher.h"
#include "osc/handlers/proxy_access.h"

namespace transom::osc {

std::size_t Dispatcher::run_fast(const Sender& sender, Bytes records) {
  Exposure& exposure = *sender.exposure;
  const std::byte* record = records.data();
  const std::byte* const end = record + records.size();
  const auto execute_one = [&](auto opcode) {
    auto header = load<RecordHeader>(record);
    header.opcode = opcode;
    if (header.runs != 0 || header.bytes - 1 >= sender.peer.payload) return false;
    header.runs = 0;
    const std::uint64_t length = record_bytes(header);
    if (length > static_cast<std::size_t>(end - record)) return false;
    const std::byte* place = record + sizeof header + (reads(opcode) ? sizeof(Handle) : 0);
    const auto offset = load<std::uint64_t>(place);
    if (!within(offset, header.bytes, exposure.size)) return false;
    Kernel kernel = nullptr;
    if constexpr (accumulates(opcode)) {
      if (header.element >= Element::short_int || header.detail >= kOps) return false;
      const Kernels& kernels = kernels_for(header.element);
      kernel = kernels[Op{header.detail}];
      if (kernel == nullptr || header.bytes != kernels.element_bytes) return false;
      if (!hold_.take(exposure.shared_state->accumulate)) return false;
    }

    std::byte* memory = pointer_to(exposure.base) + offset;
    std::byte* result =
        reads(opcode) ? append_data(streams_, sender.peer, load<Handle>(record + sizeof header), header.bytes)
                      : nullptr;
    by_proxy([&] {
      if (reads(opcode)) copy_bytes(result, memory, header.bytes);
      if (opcode == Opcode::put) copy_bytes(memory, place + sizeof offset, header.bytes);
      if constexpr (accumulates(opcode)) kernel(memory, place + sizeof offset, header.bytes);
    });
    record += length;
    return true;
  };
  while (end - record >= std::ptrdiff_t{sizeof(RecordHeader)} && is_operation(load<Opcode>(record)) &&
         with_constant(load<Opcode>(record), execute_one)) {
  }
  return record - records.data();
}

std::size_t Dispatcher::deliver_fast(const progress::Peer& from, Bytes records) noexcept {
  std::size_t done = 0;
  while (records.size() - done >= sizeof(RecordHeader) && load<Opcode>(&records[done]) == Opcode::data) {
    const std::byte* body = records.data() + done + sizeof(RecordHeader);
    const RecordHeader header{.opcode = Opcode::data, .bytes = load<RecordHeader>(&records[done]).bytes};
    if (record_bytes(header) > records.size() - done) break;
    const PendingRead* read = tables_.reads.find(load<Handle>(body));
    if (read == nullptr || read->peer != &from || read->bytes != header.bytes || read->scatter) break;
    const Address address = read->address;
    tables_.reads.erase(load<Handle>(body));
    copy_bytes(pointer_to(address), body + sizeof(Handle), header.bytes);
    done += record_bytes(header);
  }
  return done;
}

}  // namespace transom::osc
