// Reads call frame information as the DWARF standard (6.4) and the Linux Standard Base (.eh_frame) lay it out.
#include "record/stack/frame_rule.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

namespace tallymem::record {
namespace {

constexpr std::uint64_t bp_register = 6;
constexpr std::uint64_t sp_register = 7;
constexpr std::uint64_t return_register = 16;

struct Cursor {
  const std::uint8_t* at;

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  std::uint8_t byte() { return *at++; }

  std::uint64_t leb(bool is_signed) {
    std::uint64_t value = 0;
    unsigned shift = 0;
    std::uint8_t part = 0;
    do {
      part = byte();
      if (shift < 64) value |= std::uint64_t{part & 0x7fU} << shift;
      shift += 7;
    } while ((part & 0x80) != 0);
    return is_signed && shift < 64 && (part & 0x40) != 0 ? value | ~std::uint64_t{0} << shift : value;
  }
  std::uint64_t unsigned_leb() { return leb(false); }
  std::int64_t signed_leb() { return static_cast<std::int64_t>(leb(true)); }

  /// The stored value only: nothing here needs what it is relative to.
  std::uint64_t encoded(std::uint8_t encoding) {
    switch (encoding & 0x07) {
      case DW_EH_PE_uleb128:
        return unsigned_leb();
      case DW_EH_PE_udata2:
        return read<std::uint16_t>();
      case DW_EH_PE_udata4:
        return read<std::uint32_t>();
      default:
        return read<std::uint64_t>();
    }
  }

  std::span<const std::uint8_t> block() {
    const std::uint64_t size = unsigned_leb();
    at += size;
    return {at - size, size};
  }
};

/// A common information entry: what the functions that refer to it share.
struct Common {
  std::uint64_t code_unit = 1;
  std::int64_t data_unit = 0;
  std::uint8_t address_encoding = DW_EH_PE_absptr;
  bool augmented = false;
  bool signal_frame = false;
  const std::uint8_t* program = nullptr;
  const std::uint8_t* end = nullptr;
};

Common read_common(Cursor cursor) {
  Common common;
  const auto length = cursor.read<std::uint32_t>();
  common.end = cursor.at + length;
  cursor.at += 4 + 1;  // its id and version
  const char* letter = reinterpret_cast<const char*>(cursor.at);
  cursor.at += std::strlen(letter) + 1;
  common.code_unit = cursor.unsigned_leb();
  common.data_unit = cursor.signed_leb();
  cursor.unsigned_leb();  // the return address's register, which is fixed on x86-64
  common.augmented = *letter == 'z';
  if (common.augmented) {
    for (Cursor data{cursor.block().data()}; *++letter != '\0';) {
      if (*letter == 'R') common.address_encoding = data.byte();
      if (*letter == 'L') data.byte();
      if (*letter == 'P') data.encoded(data.byte());
      if (*letter == 'S') common.signal_frame = true;
    }
  }
  common.program = cursor.at;
  return common;
}

/// Runs the instructions that describe a function, up to one place in it.
class Machine {
 public:
  Machine(const Common& common, std::uint64_t target) : common_(common), target_(target) {}

  FrameLayout run(Cursor program, const std::uint8_t* end) {
    for (Cursor shared{common_.program}; shared.at < common_.end && understood_;) step(shared);
    while (program.at < end && location_ <= target_ && understood_) step(program);
    return understood_ && row_.returns ? FrameLayout(row_) : FrameLayout{};
  }

 private:
  struct Row : FrameLayout {
    bool returns;
  };

  void step(Cursor& in) {
    const std::uint8_t code = in.byte();
    const std::uint8_t operand = code & 0x3f;
    switch (code & 0xc0) {
      case DW_CFA_advance_loc:
        return advance(operand);
      case DW_CFA_offset:
        return store(operand, static_cast<std::int64_t>(in.unsigned_leb()));
      case DW_CFA_restore:
        return restore(operand);
      default:
        if (!step_location(code, in) && !step_cfa(code, in)) step_register(code, in);
    }
  }

  bool step_location(std::uint8_t code, Cursor& in) {
    if (code == DW_CFA_advance_loc1) {
      advance(in.byte());
    } else if (code == DW_CFA_advance_loc2) {
      advance(in.read<std::uint16_t>());
    } else if (code == DW_CFA_advance_loc4) {
      advance(in.read<std::uint32_t>());
    } else if (code == DW_CFA_remember_state) {
      understood_ = depth_ < std::size(remembered_);
      if (understood_) remembered_[depth_++] = row_;
    } else if (code == DW_CFA_restore_state) {
      understood_ = depth_ > 0;
      if (understood_) row_ = remembered_[--depth_];
    } else if (code == DW_CFA_GNU_args_size) {
      in.unsigned_leb();
    } else {
      return code == DW_CFA_nop;
    }
    return true;
  }

  bool step_cfa(std::uint8_t code, Cursor& in) {
    FrameRule& rule = row_.rule;
    const bool sets_register = code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_register;
    if (sets_register) {
      const std::uint64_t base = in.unsigned_leb();
      rule.cfa = base == sp_register   ? FrameRule::Cfa::from_sp
                 : base == bp_register ? FrameRule::Cfa::from_bp
                                       : FrameRule::Cfa::end;
    }
    if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset) {
      rule.cfa_offset = static_cast<std::int32_t>(in.unsigned_leb());
    } else if (code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_offset_sf) {
      rule.cfa_offset = static_cast<std::int32_t>(in.signed_leb() * common_.data_unit);
    } else if (code == DW_CFA_def_cfa_expression) {
      const auto offset = offset_from_bp(in.block(), true);
      rule.cfa = offset ? FrameRule::Cfa::stored_at_bp : FrameRule::Cfa::end;
      rule.cfa_offset = static_cast<std::int32_t>(offset.value_or(0));
    } else {
      return sets_register;
    }
    return true;
  }

  void step_register(std::uint8_t code, Cursor& in) {
    const std::uint64_t number = in.unsigned_leb();
    switch (code) {
      case DW_CFA_offset_extended:
        return store(number, static_cast<std::int64_t>(in.unsigned_leb()));
      case DW_CFA_offset_extended_sf:
        return store(number, in.signed_leb());
      case DW_CFA_restore_extended:
      case DW_CFA_same_value:
        return restore(number);
      case DW_CFA_undefined:
        return lose(number);
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        in.unsigned_leb();
        return lose(number);
      case DW_CFA_val_expression:
        in.block();
        return lose(number);
      case DW_CFA_expression:
        if (const auto offset = offset_from_bp(in.block(), false); offset && number == bp_register) {
          row_.rule.bp = FrameRule::Bp::stored_at_bp;
          row_.rule.bp_offset = static_cast<std::int16_t>(*offset);
          return;
        }
        return lose(number);
      default:
        understood_ = false;
    }
  }

  /// The N of an expression that is exactly "bp + N", or "*(bp + N)" if `dereferenced`.
  static std::optional<std::int64_t> offset_from_bp(std::span<const std::uint8_t> expression, bool dereferenced) {
    Cursor in{expression.data()};
    if (expression.size() < 2 || in.byte() != DW_OP_breg6) return std::nullopt;
    const std::int64_t offset = in.signed_leb();
    if (dereferenced && in.byte() != DW_OP_deref) return std::nullopt;
    return in.at == expression.data() + expression.size() ? std::optional(offset) : std::nullopt;
  }

  void advance(std::uint64_t units) { location_ += units * common_.code_unit; }

  void store(std::uint64_t number, std::int64_t units) {
    const std::int64_t offset = units * common_.data_unit;
    if (number == return_register) row_.returns = offset == -8;
    set_saved(number, offset);
    if (number != bp_register) return;
    row_.rule.bp = FrameRule::Bp::stored_at_cfa;
    row_.rule.bp_offset = static_cast<std::int16_t>(offset);
  }

  void set_saved(std::uint64_t number, std::int64_t offset) {
    for (std::size_t index = 0; index < std::size(row_.saved); ++index) {
      if (std::cmp_equal(FrameLayout::preserved[index], number)) row_.saved[index] = static_cast<std::int16_t>(offset);
    }
  }

  void restore(std::uint64_t number) {
    set_saved(number, 0);
    if (number == return_register) row_.returns = true;
    if (number == bp_register) row_.rule.bp = FrameRule::Bp::kept;
  }

  /// A wrong bp does no harm beyond a short stack, since every read is checked.
  void lose(std::uint64_t number) {
    restore(number);
    if (number == return_register) row_.returns = false;
  }

  const Common& common_;
  std::uint64_t target_;
  std::uint64_t location_ = 0;
  Row row_{};
  Row remembered_[8]{};
  std::size_t depth_ = 0;
  bool understood_ = true;
};

struct IndexEntry {  // both relative to the header
  std::int32_t function;
  std::int32_t description;
};

std::span<const IndexEntry> read_index(const std::uint8_t* header) {
  constexpr std::uint8_t version = 1;
  if (header[0] != version || header[2] == DW_EH_PE_omit || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return {};
  Cursor cursor{header + 4};
  cursor.encoded(header[1]);  // where .eh_frame is
  const std::uint64_t count = cursor.encoded(header[2]);
  return {reinterpret_cast<const IndexEntry*>(cursor.at), count};
}

}  // namespace

FrameLayout find_frame_layout(const std::uint8_t* eh_frame_header, std::uintptr_t instruction) {
  if (eh_frame_header == nullptr) return {};
  const std::span index = read_index(eh_frame_header);
  const auto wanted = static_cast<std::int64_t>(instruction - reinterpret_cast<std::uintptr_t>(eh_frame_header));
  const auto after = std::ranges::upper_bound(index, wanted, {}, &IndexEntry::function);
  if (after == index.begin()) return {};
  const IndexEntry& entry = *(after - 1);

  Cursor cursor{eh_frame_header + entry.description};
  const auto length = cursor.read<std::uint32_t>();
  if (length == 0 || length == ~0U) return {};
  const std::uint8_t* start = cursor.at;
  const Common common = read_common({start - cursor.read<std::uint32_t>()});
  cursor.encoded(common.address_encoding);  // the function's address, which the index gave
  const auto target = static_cast<std::uint64_t>(wanted - entry.function);
  if (target >= cursor.encoded(common.address_encoding)) return {};
  if (common.signal_frame) return {{.cfa = FrameRule::Cfa::signal_return}};
  if (common.augmented) cursor.block();
  return Machine(common, target).run(cursor, start + length);
}

}  // namespace tallymem::record
