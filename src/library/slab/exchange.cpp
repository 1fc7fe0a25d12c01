#include "library/slab/exchange.h"

namespace tallymem::library {

void Exchange::outward(const OnRows& before_leaving) const { run(Holds::rows, before_leaving); }
void Exchange::homeward(const OnRows& after_arriving) const { run(Holds::columns, after_arriving); }

/// While MPI carries one chunk, the device unpacks the one before it and packs the one after.
void Exchange::run(Holds from, const OnRows& on_rows) const {
  const bool is_outward = from == Holds::rows;
  const std::int64_t turns = layout.chunks();
  const auto parcel_of = [&](std::int64_t turn, bool packs) {
    const Chunk chunk = layout.chunk(is_outward ? turns - 1 - turn : turn);
    std::byte* const buffer = packs ? mailboxes.outgoing(turn) : mailboxes.incoming(turn);
    return Parcel{data, buffer, layout.slab, chunk, packs == is_outward ? Holds::rows : Holds::columns, packs};
  };
  const auto copy = [&](const Parcel& parcel) {
    const Chunk& chunk = parcel.chunk;
    const std::int64_t rows = chunk.rows_among(layout.own_rows());
    // The rows are whole before their last layers leave, and after those have come back.
    const bool has_whole_rows =
        on_rows && parcel.holds == Holds::rows && rows > 0 && chunk.first_layer + chunk.layers == layout.slab.depth;
    if (has_whole_rows && parcel.packs) on_rows(chunk.first_row, rows);
    kernels.copy(parcel, stream);
    if (has_whole_rows && !parcel.packs) on_rows(chunk.first_row, rows);
  };
  const auto pack = [&](std::int64_t turn) {
    copy(parcel_of(turn, true));
    TALLYMEM_CALL(cuEventRecord, mailboxes.packed(turn), stream);
  };

  Team::Blocks sent;
  Team::Blocks received;
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    team.attempt([&] {
      turn == 0 ? pack(0) : copy(parcel_of(turn - 1, false));
      if (turn + 1 < turns) pack(turn + 1);
      find_blocks(parcel_of(turn, true), sent);
      find_blocks(parcel_of(turn, false), received);
      // By then, the chunk that last came into this turn's mailbox has been unpacked too.
      TALLYMEM_CALL(cuEventSynchronize, mailboxes.packed(turn));
    });
    team.all_to_all(mailboxes.outgoing(turn), sent, mailboxes.incoming(turn), received);
  }
  team.attempt([&] { copy(parcel_of(turns - 1, false)); });
}

void Exchange::find_blocks(const Parcel& parcel, Team::Blocks& blocks) const {
  const auto words = static_cast<std::int64_t>(element_bytes / sizeof(std::uint64_t));
  blocks.counts.resize(team.count());
  blocks.starts.resize(team.count());
  for (int other = 0; other < team.count(); ++other) {
    const Parcel::Block block = parcel.block_of(other);
    blocks.counts[other] = static_cast<int>(block.count * words);
    blocks.starts[other] = static_cast<int>(block.start * words);
  }
}

}  // namespace tallymem::library
