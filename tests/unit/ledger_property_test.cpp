#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>

#include "driver_model.h"
#include "ledger/timeline.h"
#include "reloaded.h"

namespace tallymem::test {
namespace {

using Steps = std::vector<std::array<std::uint16_t, 3>>;

template <class Property>
void check_seeded(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 300;
  parameters.maxSize = 200;
  const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

void play(DriverModel& model, const std::array<std::uint16_t, 3>& step) { model.step(step[0], step[1], step[2]); }

void expect_books_add_up(const ledger::State& state) {
  for (const auto& balances :
       {ledger::balances_now(state), ledger::balances_at(state, ledger::Moment::peak),
        ledger::balances_at(state, ledger::Moment::failure), ledger::balances_at(state, ledger::Moment::teardown)}) {
    for (const ledger::Balance& balance : balances) {
      Bytes sum = 0;
      for (const auto& line : balance.lines) sum += line.amount.bytes;
      RC_ASSERT(sum == balance.total);
    }
  }
}

void expect_agreement(const Story& story, const DriverModel& model, int device) {
  std::array<Bytes, trace::kind_count> recorded{};
  for (const ledger::Balance& balance : ledger::balances_now(story.state())) {
    const ledger::Book& book = story.state().books[balance.book];
    if (book.device != static_cast<trace::DeviceId>(device)) continue;
    for (const auto& [site, amount] : balance.lines)
      recorded[static_cast<int>(story.state().sites[site].kind)] += amount.bytes;
    if (book.standing != ledger::Standing::counted) continue;
    RC_ASSERT(balance.figure.value_or(trace::no_figure) == model.figure(device));
    RC_ASSERT(balance.unexplained().value_or(0) == model.unseen(device));
    RC_ASSERT(book.observed.value_or(0) == model.highest(device));
  }
  for (std::size_t kind = 0; kind < trace::kind_count; ++kind) {
    RC_ASSERT(std::pair(kind, recorded[kind]) == std::pair(kind, model.bytes_of(device, static_cast<Kind>(kind))));
  }
}

void expect_same_after_reloading(const Story& story, std::size_t cut) {
  ledger::Ledger first;
  cut %= story.events.size() + 1;
  first.apply(std::span(story.events).first(cut));
  ledger::Ledger second(reloaded(first.state()));
  second.apply(std::span(story.events).subspan(cut));
  RC_ASSERT(second.state() == story.state());
}

/// An event that need make no sense, over so few keys that they meet.
void tell_nonsense(Story& story, const std::array<std::uint16_t, 3>& step) {
  const auto [what, a, b] = step;
  const std::uint64_t key = a % 3 + 1;
  const auto layer = static_cast<Layer>(a / 3 % trace::layer_count);
  const auto kind = static_cast<Kind>(b % trace::kind_count);
  const auto device = static_cast<trace::DeviceId>(b / 32 % 3 - 1);
  const auto context = static_cast<trace::ContextId>(a / 32 % 3);
  story.lane = what / 8 % 3;
  if (what % 8 < 3) {
    story.tell(trace::Acquire{
        .key = key, .bytes = b, .parent = b % 4U, .context = context, .device = device, .layer = layer, .kind = kind});
  } else if (what % 8 < 5) {
    story.release(key, layer, b % 2 == 0);
  } else if (what % 8 < 7) {
    story.tell(trace::Measure{.bytes = b - 1,
                              .subject = key,
                              .context = context,
                              .device = device,
                              .reading = static_cast<Reading>(a % 4),
                              .cause = kind});
  } else if (b % 4 == 0) {
    story.mark(static_cast<trace::Milestone>(a % 2));
  } else {
    b % 4 == 1 ? story.tell(trace::Fail{.code = a % 3, .is_request = 1})
               : story.tell(trace::Reference{.key = key, .layer = layer});
  }
}

TEST(LedgerProperty, AgreesWithASimpleModelAfterEveryStep) {
  check_seeded([](const Steps& steps) {
    Story story;
    DriverModel model(story);
    for (const auto& step : steps) {
      play(model, step);
      for (int device = 0; device < DriverModel::devices; ++device) expect_agreement(story, model, device);
    }
    expect_books_add_up(story.state());
  });
}

void expect_points_add_up(const ledger::Course& course) {
  Bytes sum = 0;
  for (std::size_t point = 0; point < course.points().size(); ++point) {
    for (const ledger::Course::Change& change : course.changes_at(point)) sum += change.bytes;
    RC_ASSERT(sum == course.points()[point].total);
  }
}

TEST(LedgerProperty, AThinnedCourseKeepsTheHighestFigureAndAddsUp) {
  check_seeded([](const Steps& steps) {
    Story story;
    DriverModel model(story);
    for (const auto& step : steps) play(model, step);
    ledger::Ledger ledger;
    ledger::Timeline timeline(ledger, 16);
    timeline.apply(story.events);
    for (ledger::BookId book = 0; book < ledger.state().books.size(); ++book) {
      const ledger::Course course = timeline.course_of(book);
      RC_ASSERT(course.points().size() <= 16U);
      expect_points_add_up(course);
      Bytes highest = 0;
      for (const auto& point : course.points()) highest = std::max(highest, point.figure.value_or(0));
      RC_ASSERT(highest == ledger.state().books[book].observed.value_or(0));
    }
  });
}

TEST(LedgerProperty, ALongCourseKeepsItsExtremesInBoundedSpace) {
  for (const std::uint32_t parts : {3U, 50'000U}) {
    std::minstd_rand random(parts);
    ledger::Course course;
    Bytes total = 0, most = 0, least = 0;
    for (trace::Nanoseconds time = 1; time < 100'000'000; time += random() % 2000) {
      const Bytes bytes = static_cast<Bytes>(random() % 2001) - 1000;
      course.change({static_cast<std::uint32_t>(random() % parts), bytes});
      total += bytes;
      course.add({.time = time, .total = total, .asked = total}, 200);
      most = std::max(most, total);
      least = std::min(least, total);
      ASSERT_LT(course.points().size(), 60'000U);
    }
    course.thin_out(200);
    expect_points_add_up(course);
    EXPECT_GT(course.points().size(), 16U);
    EXPECT_EQ(std::ranges::max(course.points(), {}, &ledger::Course::Point::total).total, most);
    EXPECT_EQ(std::ranges::min(course.points(), {}, &ledger::Course::Point::total).total, least);
    EXPECT_EQ(course.points().back().total, total);
  }
}

TEST(LedgerProperty, TheKeyIndexAgreesWithAMap) {
  std::minstd_rand random(1);
  ledger::KeyIndex index;
  std::map<std::pair<Layer, std::uint64_t>, ledger::HoldingId> map;
  for (ledger::HoldingId id = 0; id < 200'000; ++id) {
    const auto layer = static_cast<Layer>(random() % 3);
    const std::uint64_t key = random() % 3000 * 512;
    const auto [entry, is_new] = map.try_emplace({layer, key}, id);
    ASSERT_EQ(index.find(layer, key), is_new ? ledger::no_id : entry->second);
    is_new ? index.insert(layer, key, id) : index.erase(layer, key);
    if (!is_new) map.erase(entry);
  }
}

TEST(LedgerProperty, SavingAndLoadingMidwayChangesNothing) {
  check_seeded([](const Steps& steps, std::size_t cut) {
    Story story;
    DriverModel model(story);
    for (const auto& step : steps) play(model, step);
    expect_same_after_reloading(story, cut);
  });
}

TEST(LedgerProperty, BooksAddUpAndReloadWhateverTheEvents) {
  check_seeded([](const Steps& steps, std::size_t cut) {
    Story story;
    for (const auto& step : steps) tell_nonsense(story, step);
    expect_books_add_up(story.state());
    expect_same_after_reloading(story, cut);
  });
}

}  // namespace
}  // namespace tallymem::test
