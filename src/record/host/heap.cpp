// The hooks of the allocator. When sampling, nearly every call passes one test and goes on to the real function.
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "record/host/backend.h"
#include "record/host/backing.h"
#include "record/host/call.h"
#include "record/host/chosen.h"
#include "record/host/heap_table.h"
#include "record/host/sampler.h"
#include "record/scan/backend.h"
#include "record/scan/inventory.h"
#include "trace/host_format.h"

namespace tallymem::record::host {
namespace {

using heap_table::rows;
using trace::Arena;

/// Every hooked function takes up to three integers or pointers, and returns at most one.
using Word = std::uintptr_t;

constinit std::array<Redirection, std::size(rows)> redirections{};
CallName names[std::size(rows)];
bool is_glibc;
bool is_exact;
bool has_usual_heaps;
bool clears_padding;

Word call_real(std::size_t row, Word a, Word b, Word c) {
  return reinterpret_cast<Word (*)(Word, Word, Word)>(redirections[row].real)(a, b, c);
}

constexpr const char* name_of(std::size_t row) { return rows[row].name != nullptr ? rows[row].name : rows[row].symbol; }

constexpr std::size_t size_asked(Form form, Word a, Word b, Word c) {
  if (std::size_t product = 0; form == Form::counted)
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
  return form == Form::sized ? a : form == Form::through_pointer ? c : b;
}

constexpr bool has_failed(Form form, Word result) {
  return form == Form::through_pointer ? static_cast<int>(result) != 0 : result == 0;
}

/// glibc keeps two flags for this in the word before each block.
[[gnu::always_inline]] inline Arena arena_of(Word block) {
  constexpr Word is_mapped = 2, is_threads = 4;
  if (!is_glibc) return Arena::main;
  const Word head = reinterpret_cast<const Word*>(block)[-1];
  if ((head & is_mapped) != 0) return Arena::own_mapping;
  if ((head & is_threads) == 0) return Arena::main;
  // Under the tunable for huge pages, heaps are laid out otherwise.
  return has_usual_heaps ? trace::arena_at(*reinterpret_cast<const Word*>(block & ~(trace::glibc_heap_bytes - 1)))
                         : Arena::unknown;
}

/// A scan does not know where the bytes that were asked for end, and would follow what was left in the rest.
template <bool HasContent>
[[gnu::always_inline]] inline void clear_padding(Word block, std::size_t bytes) {
  if (!clears_padding || block == 0) return;
  const Word usable = (reinterpret_cast<const Word*>(block)[-1] & ~Word{5}) - 8, padding = usable - bytes;
  if (padding >= 32 || usable % 16 != 8) return;
  auto* start = reinterpret_cast<char*>(block);
  if constexpr (HasContent) {
    std::memset(start + bytes, 0, padding);
  } else {
    // To spare the bytes before it would take a load, which waits for memory that the program has not yet touched.
    std::memset(start + std::min(bytes, usable - 16), 0, 16);
    std::memset(start + usable - 16, 0, 16);
  }
}

/// Where every block is recorded, some are kept among the chosen all the same: the large ones for the sake of Python's
/// holders, those that a scan cannot find by itself, and a sample by which the level of the heap is known.
bool is_kept_when_exact(std::size_t bytes) {
  return bytes > UINT16_MAX || !is_glibc || (may_be_chosen(bytes) && is_chosen(bytes));
}

/// What one of the chosen stands for.
std::int64_t level_of(chosen::Scale scale) {
  const std::size_t bytes = chosen::sizes_of(scale).least;
  const std::size_t all_kept_from = !is_exact ? large_bytes : is_glibc ? UINT16_MAX + 1 : 0;
  return static_cast<std::int64_t>(bytes == 0 || bytes >= all_kept_from ? bytes : sample_bytes);
}

std::optional<chosen::Scale> forget(Word block) {
  const std::optional<chosen::Scale> scale = chosen::remove(block);
  if (scale) scan::on_released(level_of(*scale));
  return scale;
}

template <bool Exact>
[[gnu::always_inline]] inline void write_block(Lane& lane, std::size_t row, Word block, std::size_t bytes,
                                               const HookFrame* frame) {
  const auto arena = static_cast<std::uint32_t>(arena_of(block));
  const trace::NameId call = names[row].id(name_of(row));
  const bool is_backing = backing::is_for_buffer(bytes, frame->return_address);
  if (bytes > UINT16_MAX || is_backing) [[unlikely]] {
    return write_acquire(lane,
                         {.key = block,
                          .bytes = bytes,
                          .variable = arena,
                          .call = call,
                          .layer = trace::Layer::heap,
                          .kind = is_backing ? trace::Kind::backing : trace::Kind::heap_block},
                         frame);
  }
  const trace::StackId stack = Exact ? lane.stacks.read_often(frame) : lane.stacks.read(frame);
  lane.enclosure.announce(lane.writer, frame);
  const trace::Nanoseconds time = begin_acquire(lane);
  if (Exact && trace::batch::fits(block) && trace::batch::fits(static_cast<Arena>(arena))) [[likely]] {
    return lane.writer.add_to_batch(time, block, trace::batch::details(stack, bytes, call, static_cast<Arena>(arena)));
  }
  lane.writer.write(trace::Block{{.time = time},
                                 std::uint64_t{arena} << trace::block_arena_shift | block,
                                 stack,
                                 call,
                                 static_cast<std::uint16_t>(bytes)});
}

template <bool Exact>
[[gnu::always_inline]] inline void record_block(std::size_t row, Word block, std::size_t bytes,
                                                const HookFrame* frame) {
  Lane* lane = lane_for_block();
  if (lane == nullptr) return;
  const BusyWithBlock busy(*lane);
  const bool is_kept = (!Exact || is_kept_when_exact(bytes)) && chosen::add(block, chosen::scale_of(bytes));
  if (Exact || is_kept) write_block<Exact>(*lane, row, block, bytes, frame);
  if (is_kept) scan::on_host_acquired(*lane, level_of(chosen::scale_of(bytes)));
}

/// Before the real call: once that returns, another thread may be handed the same address.
Writer::Place record_free(Word block) {
  Lane* lane = lane_to_release();
  return lane != nullptr ? lane->writer.write(trace::Free{{.time = now()}, block}) : 0;
}

[[gnu::noinline, gnu::cold]] void refuse(std::size_t row, Word result, std::size_t bytes, const HookFrame* frame) {
  const int error = rows[row].form == Form::through_pointer ? static_cast<int>(result) : errno;
  if (error == ENOMEM && bytes != 0) write_refusal(bytes, names[row], name_of(row), frame);
}

/// Hooks end in a jump to these, so that each has the program's own call in its frame.
template <bool Exact>
[[gnu::noinline]] Word allocate(Word a, Word b, Word c, std::size_t row) {
  const Form form = rows[row].form;
  const std::size_t bytes = size_asked(form, a, b, c);
  const Word result = call_real(row, a, b, c);
  if (has_failed(form, result)) [[unlikely]] {
    refuse(row, result, bytes, TALLYMEM_FRAME);
  } else if (const Word block = form == Form::through_pointer ? *reinterpret_cast<Word*>(a) : result; block != 0) {
    clear_padding<false>(block, bytes);
    if (Exact || is_chosen(bytes)) record_block<Exact>(row, block, bytes, TALLYMEM_FRAME);
  }
  return result;
}

[[gnu::noinline, gnu::cold]] Word pass_on_failure(Word result, std::size_t bytes, std::size_t row) {
  refuse(row, result, bytes, TALLYMEM_FRAME);
  return result;
}

template <bool Exact>
[[gnu::noinline]] Word resize(Word block, Word bytes, Word flags, std::size_t row, bool may_choose) {
  // A buffer that grows by a few bytes at a time, and stays where it is, would cost two events each time.
  const bool is_slight = !Exact && bytes >= large_bytes && chosen::has(block, chosen::scale_of(bytes));
  const std::optional<chosen::Scale> kept = !is_slight && chosen::may_have(block) ? forget(block) : std::nullopt;
  const bool was_recorded = block != 0 && (Exact || kept);
  const Writer::Place release = was_recorded ? record_free(block) : 0;
  const Word result = call_real(row, block, bytes, flags);
  if (result == 0 && bytes != 0) {
    if (Lane* lane = lane_to_release()) lane->writer.amend(release, trace::flag::cancelled);
    if (const auto scale = kept.value_or(chosen::Scale{}); kept && chosen::add(block, scale))
      scan::level += level_of(scale);
    refuse(row, result, bytes, TALLYMEM_FRAME);
    return result;
  }
  clear_padding<true>(result, bytes);
  if (is_slight && result == block) return result;
  if (is_slight && forget(block)) record_free(block);
  if ((Exact || (may_choose && is_chosen(bytes))) && result != 0)
    record_block<Exact>(row, result, bytes, TALLYMEM_FRAME);
  return result;
}

template <bool Exact>
[[gnu::noinline]] Word release(Word block, Word b, Word c, std::size_t row) {
  const std::optional<chosen::Scale> kept = !Exact || chosen::may_have(block) ? forget(block) : std::nullopt;
  if (kept && chosen::sizes_of(*kept).least >= large_bytes)
    scan::freed_tables::add(block, chosen::sizes_of(*kept).least);
  if (Exact && trace::batch::fits(block)) {
    if (Lane* lane = lane_to_release()) lane->writer.add_to_batch(now(), block);
  } else if (Exact || kept) {
    record_free(block);
  }
  return call_real(row, block, b, c);
}

template <std::size_t Row, bool Exact>
Word hook(Word a, Word b, Word c) {
  constexpr Form form = rows[Row].form;
  if constexpr (form == Form::release) {
    if (Exact ? a != 0 : __builtin_expect(chosen::may_have(a), 0) != 0) return release<Exact>(a, b, c, Row);
    return call_real(Row, a, b, c);
  } else {
    const std::size_t bytes = size_asked(form, a, b, c);
    const bool may_choose = Exact || may_be_chosen(bytes);
    if constexpr (form == Form::resize) {
      if (may_choose || chosen::may_have(a)) [[unlikely]] {
        return resize<Exact>(a, b, c, Row, may_choose);
      }
    } else if (may_choose) [[unlikely]] {
      return allocate<Exact>(a, b, c, Row);
    }
    const Word result = call_real(Row, a, b, c);
    if (has_failed(form, result)) [[unlikely]] {
      return pass_on_failure(result, bytes, Row);
    }
    if constexpr (form != Form::counted)
      clear_padding<form == Form::resize>(form == Form::through_pointer ? *reinterpret_cast<Word*>(a) : result, bytes);
    return result;
  }
}

template <std::size_t... Rows>
void fill_redirections(std::index_sequence<Rows...> /*rows*/) {
  // glibc allocates for its callers, who free. Other allocators call themselves only on the way to one allocation.
  redirections = {Redirection{
      rows[Rows].symbol, reinterpret_cast<Word>(is_exact ? &hook<Rows, true> : &hook<Rows, false>), 0, is_glibc}...};
}

}  // namespace

bool hook_heap(const LoadedModule& allocator, trace::HostSettings settings) {
  is_glibc = allocator.soname() == "libc.so.6";
  is_exact = settings.mode == trace::HostMode::exact;
  const auto is_tuned = [tunables = std::getenv("GLIBC_TUNABLES")](std::string_view name) {
    return tunables != nullptr && std::string_view(tunables).find(name) != std::string_view::npos;
  };
  has_usual_heaps = !is_tuned("malloc.hugetlb");
  // glibc's checks keep a mark there.
  clears_padding = is_glibc && !is_tuned("malloc.check") && std::getenv("MALLOC_CHECK_") == nullptr;
  fill_redirections(std::make_index_sequence<std::size(rows)>());
  if (!redirect_exports(allocator, redirections)) return false;
  redirect_loader(std::span(redirections).first(heap_table::loaders_rows));
  return true;
}

void follow(std::uintptr_t block) {
  if (!is_exact && !chosen::has(block) && !chosen::add(block, {})) record_gap();
}

}  // namespace tallymem::record::host
