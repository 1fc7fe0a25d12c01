#include "record/cuda/variables.h"

#include <algorithm>
#include <utility>

#include "record/core/sys.h"
#include "record/scan/inventory.h"

namespace tallymem::record::cuda {

void Variables::overwritten(Slot& slot, Writer& writer, trace::Link link) {
  link.key = slot.present;
  link.other = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(slot.variable));
  link.relation = trace::Relation::overwritten;
  link.head.time = now();
  writer.write(link);
  scan::devices::note_overwritten(slot.present);
  std::shift_right(std::begin(slot.earlier), std::end(slot.earlier), 1);
  slot.earlier[0] = slot.present;
}

void Variables::trust_the_host(Slot& slot) {
  for (std::uint64_t& address : slot.earlier) scan::devices::note_kept_on_host(std::exchange(address, 0));
}

}  // namespace tallymem::record::cuda
