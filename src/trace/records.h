// Taking records out of bytes that may be damaged.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "trace/host_format.h"

namespace tallymem::trace {

/// The size of the record at the start of `bytes` if it is whole and passes its check, else 0.
inline std::size_t whole_record_size(std::string_view bytes) {
  Head head{};
  if (bytes.size() < sizeof head) return 0;
  std::memcpy(&head, bytes.data(), sizeof head);
  const bool fits =
      head.size >= sizeof head && head.size % 8 == 0 && head.size <= std::min(bytes.size(), max_record_bytes);
  const std::size_t end = head.type == Type::batch ? batch::end_of(head) : head.size;
  return fits && end <= head.size && head.check == checksum(head.type, head.size, bytes.data(), end) ? head.size : 0;
}

/// A record from another release may be longer or shorter than ours.
template <class Record>
Record decode(std::string_view bytes) {
  Record record;
  if (bytes.size() >= sizeof record) [[likely]] {
    std::memcpy(&record, bytes.data(), sizeof record);
  } else {
    record = {};
    std::memcpy(&record, bytes.data(), bytes.size());
  }
  return record;
}

}  // namespace tallymem::trace
