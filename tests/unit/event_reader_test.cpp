#include "trace/event_reader.h"

#include <gtest/gtest.h>

#include <fstream>

#include "trace/read_ahead.h"

namespace tallymem::trace {
namespace {

template <class Record>
std::string bytes_of(Record record, std::size_t size = sizeof(Record), Type type = Record::type) {
  std::string bytes(reinterpret_cast<const char*>(&record), sizeof record);
  bytes.resize(size, 'x');
  record.head.type = type;
  record.head.size = static_cast<std::uint16_t>(size);
  record.head.check = checksum(type, size, bytes.data());
  return bytes.replace(0, sizeof(Head), reinterpret_cast<const char*>(&record.head), sizeof(Head));
}

std::string acquire_at(Nanoseconds time) { return bytes_of(Acquire{.head = {.time = time}, .key = time}); }

struct Reader : testing::Test {
  Image image;
  std::string segment;
  bool damaged = false;

  void SetUp() override {
    std::string folder = testing::TempDir() + "reader-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    image.folder = folder;
  }
  void TearDown() override { std::filesystem::remove_all(image.folder); }

  void add_chunk(std::uint32_t lane, std::uint32_t sequence, const std::string& records) {
    const ChunkHeader header{chunk_magic, lane, sequence, page_bytes,
                             static_cast<std::uint32_t>(sizeof header + records.size())};
    segment += std::string(reinterpret_cast<const char*>(&header), sizeof header) + records;
    segment.resize(++image.header.chunks * page_bytes);
  }

  /// Writes acquisitions whose keys run from 1 to `count`.
  void write_acquisitions(Nanoseconds count) {
    constexpr std::size_t chunk_records = (page_bytes - sizeof(ChunkHeader)) / sizeof(Acquire);
    for (Nanoseconds time = 1; time <= count;) {
      std::string records;
      for (std::size_t i = 0; i < chunk_records && time <= count; ++i) records += acquire_at(time++);
      add_chunk(0, static_cast<std::uint32_t>(image.header.chunks), records);
    }
    std::ofstream(image.folder / "events-0") << segment;
  }

  /// The keys acquired, with "gap" where events are missing.
  std::string read() {
    std::ofstream(image.folder / "events-0") << segment;
    EventReader reader(image);
    return drain(reader);
  }

  std::string drain(EventReader& reader) {
    std::string told;
    for (Event event; reader.next(event);) {
      if (const auto* acquire = std::get_if<Acquire>(&event.record)) told += std::to_string(acquire->key) + " ";
      if (std::holds_alternative<Release>(event.record)) told += "release ";
      if (const auto* mark = std::get_if<Mark>(&event.record)) told += mark->what == Milestone::gap ? "gap " : "end";
    }
    damaged = reader.damaged();
    return told;
  }
};

TEST_F(Reader, MergesLanesByTime) {
  add_chunk(7, 0, acquire_at(1) + acquire_at(4));
  add_chunk(2, 0, acquire_at(2) + acquire_at(3) + acquire_at(6));
  add_chunk(7, 1, acquire_at(5));
  EXPECT_EQ(read(), "1 2 3 4 5 6 end");
  EXPECT_FALSE(damaged);
}

TEST_F(Reader, TakesLongerAndShorterRecordsAndSkipsUnknownOnes) {
  add_chunk(
      0, 0,
      bytes_of(Acquire{.key = 1}, 96) + bytes_of(Acquire{.key = 2}, 64, Type{40}) + bytes_of(Acquire{.key = 3}, 24));
  EXPECT_EQ(read(), "1 3 end");
}

TEST_F(Reader, SkipsACancelledRelease) {
  add_chunk(
      0, 0,
      bytes_of(Release{.head = {.flags = flag::cancelled}}) + bytes_of(Release{.head = {.flags = flag::measured}}));
  EXPECT_EQ(read(), "release end");
}

TEST_F(Reader, AChunkThatAKillLeftBlankIsNoDamage) {
  add_chunk(0, 0, acquire_at(1));
  segment += std::string(2 * page_bytes, '\0');
  EXPECT_EQ(read(), "1 end");
}

TEST_F(Reader, EveryFlippedBitInARecordCostsThatRecordAndIsNoticed) {
  add_chunk(0, 0, acquire_at(1) + acquire_at(2) + acquire_at(3));
  for (std::size_t bit = 0; bit < 8 * sizeof(Acquire); ++bit) {
    if (bit / 8 == offsetof(Head, flags)) continue;
    char& byte = segment[sizeof(ChunkHeader) + sizeof(Acquire) + bit / 8];
    byte = static_cast<char>(byte ^ 1 << bit % 8);
    ASSERT_EQ(read(), "1 gap 3 end") << "bit " << bit;
    byte = static_cast<char>(byte ^ 1 << bit % 8);
  }
}

TEST_F(Reader, ATruncatedChunkYieldsItsWholeRecords) {
  add_chunk(0, 0, acquire_at(1) + acquire_at(2));
  segment.resize(sizeof(ChunkHeader) + sizeof(Acquire) + 20);
  EXPECT_EQ(read(), "gap 1 gap end");
  EXPECT_TRUE(damaged);
}

TEST_F(Reader, AStaleLengthHidesNoRecord) {
  add_chunk(0, 0, acquire_at(1) + acquire_at(2) + acquire_at(3));
  segment[offsetof(ChunkHeader, length)] = sizeof(ChunkHeader) + sizeof(Acquire);
  EXPECT_EQ(read(), "1 2 3 end");
}

TEST_F(Reader, ALostChunkIsNoticed) {
  add_chunk(0, 0, acquire_at(1));
  add_chunk(0, 1, acquire_at(2));
  segment.resize(page_bytes);
  EXPECT_EQ(read(), "gap 1 end");
}

TEST_F(Reader, ARunningProcessIsReadUpToItsHorizon) {
  add_chunk(0, 0, acquire_at(1) + acquire_at(3) + acquire_at(9));
  add_chunk(1, 0, acquire_at(2) + acquire_at(5));
  image.horizon = 4;
  EXPECT_EQ(read(), "1 2 3 end");
}

struct Following : Reader {
  using Hindsight = EventReader::Hindsight;
  std::unique_ptr<EventReader> reader;
  Hindsight hindsight{};

  /// Writes the segment in place, and gives what is new.
  std::string follow(std::optional<Nanoseconds> horizon) {
    std::ofstream(image.folder / "events-0") << segment;
    image.horizon = horizon;
    if (reader) hindsight = reader->go_on(image);
    if (!reader) reader = std::make_unique<EventReader>(image, EventReader::Purpose::follow);
    return drain(*reader);
  }

  /// As if there were only one chunk, with these records.
  void rewrite(const std::string& records) {
    segment.clear();
    image.header.chunks = 0;
    add_chunk(0, 0, records);
  }
};

TEST_F(Following, GivesEachEventOnceAsLanesAndChunksAreAdded) {
  EXPECT_EQ(follow(0), "");
  rewrite(acquire_at(1) + acquire_at(4));
  EXPECT_EQ(follow(2), "1 ");
  rewrite(acquire_at(1) + acquire_at(4) + acquire_at(5));
  add_chunk(1, 0, acquire_at(3));
  add_chunk(0, 1, acquire_at(6) + acquire_at(8));
  EXPECT_EQ(follow(7), "3 4 5 6 ");
  const std::uint64_t bytes = reader->bytes_read();
  EXPECT_EQ(follow(std::nullopt), "8 end");
  EXPECT_EQ(reader->bytes_read(), bytes);
  EXPECT_EQ(hindsight, Hindsight::sound);
  EXPECT_FALSE(damaged);
}

TEST_F(Following, FindsAChunkThatWasMadeAfterALaterOne) {
  add_chunk(0, 0, acquire_at(3));
  add_chunk(1, 0, acquire_at(1));
  const std::string whole = segment;
  segment.replace(0, page_bytes, page_bytes, '\0');
  image.header.chunks = 1;
  EXPECT_EQ(follow(2), "1 ");
  segment = whole;
  image.header.chunks = 2;
  EXPECT_EQ(follow(4), "3 ");
}

TEST_F(Following, GoesOnWithinABatchThatGrows) {
  const auto frees = [](std::uint8_t count) {
    std::array<std::uint64_t, batch::least_bytes / 8> words{};
    words.fill(1 | std::uint64_t{10} << batch::delay_shift);
    words[1] = 0;
    Head head{.type = Type::batch, .flags = count, .size = sizeof words};
    head.check = checksum(head.type, head.size, words.data(), batch::end_of(head));
    std::memcpy(words.data(), &head, sizeof head);
    return std::string(reinterpret_cast<const char*>(words.data()), sizeof words);
  };
  rewrite(frees(1));
  EXPECT_EQ(follow(15), "release ");
  rewrite(frees(3));
  EXPECT_EQ(follow(25), "release ");
  rewrite(frees(4) + acquire_at(50));
  EXPECT_EQ(follow(std::nullopt), "release release 50 end");
}

TEST_F(Following, TellsOfFlagsThatWereSetAfterAReleaseWasGiven) {
  const auto release = [](std::uint8_t flags) { return bytes_of(Release{.head = {.flags = flags, .time = 5}}); };
  rewrite(release(0));
  EXPECT_EQ(follow(9), "release ");
  rewrite(release(flag::measured));
  follow(10);
  EXPECT_EQ(hindsight, Hindsight::blurred);
  rewrite(release(flag::cancelled));
  follow(11);
  EXPECT_EQ(hindsight, Hindsight::wrong);
}

TEST_F(Following, SkipsAReleaseThatWasCancelledWhileItWaited) {
  rewrite(bytes_of(Release{.head = {.time = 5}}));
  EXPECT_EQ(follow(4), "");
  rewrite(bytes_of(Release{.head = {.flags = flag::cancelled, .time = 5}}));
  EXPECT_EQ(follow(9), "");
  EXPECT_EQ(hindsight, Hindsight::sound);
}

TEST_F(Following, GivesAnEventThatWasPublishedLateAndSaysSo) {
  rewrite(acquire_at(5));
  EXPECT_EQ(follow(9), "5 ");
  add_chunk(1, 0, acquire_at(4));
  EXPECT_EQ(follow(10), "4 ");
  EXPECT_EQ(hindsight, Hindsight::blurred);
}

struct Batches : Reader, testing::WithParamInterface<Nanoseconds> {};

TEST_P(Batches, HoldEveryEventOnceAndInOrder) {
  write_acquisitions(GetParam());
  EventReader reader(image);
  ReadAhead batches(reader);
  std::vector<Event> events;
  for (std::span<const Event> batch; !(batch = batches.next()).empty();) {
    events.insert(events.end(), batch.begin(), batch.end());
  }
  ASSERT_EQ(events.size(), GetParam() + 1);
  for (std::size_t i = 0; i < GetParam(); ++i) ASSERT_EQ(std::get<Acquire>(events[i].record).key, i + 1);
  EXPECT_TRUE(std::holds_alternative<Mark>(events.back().record));
  EXPECT_TRUE(batches.next().empty());
}

// The mark for the end is the last of a batch, or the only one.
INSTANTIATE_TEST_SUITE_P(AroundTheirEdges, Batches, testing::Values(0, 1023, 1024, 3071, 3072, 100'000));

TEST_F(Reader, IsFreeForUseOnceItsBatchesAreDropped) {
  write_acquisitions(100'000);
  EventReader reader(image);
  const std::size_t given = ReadAhead(reader).next().size();
  Event event;
  ASSERT_TRUE(reader.next(event));
  std::uint64_t key = std::get<Acquire>(event.record).key;
  EXPECT_GT(key, given);
  while (reader.next(event) && std::holds_alternative<Acquire>(event.record)) {
    ASSERT_EQ(std::get<Acquire>(event.record).key, ++key);
  }
  EXPECT_EQ(key, 100'000);
}

}  // namespace
}  // namespace tallymem::trace
