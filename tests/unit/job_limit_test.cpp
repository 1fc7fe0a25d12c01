#include "run/job_limit.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>

namespace tallymem::test {
namespace {

struct Cgroups : testing::Test {
  std::filesystem::path root = std::filesystem::path(testing::TempDir()) / fmt::format("tallymem-cgroup-{}", getpid());

  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }

  [[nodiscard]] std::string mount(std::string_view within, std::string_view type) const {
    return fmt::format("30 20 0:26 {} {} rw,nosuid shared:4 - {}\n", within, root.string(), type);
  }
};

TEST_F(Cgroups, TheLowestLimitAboveAProcessCountsWithWhatIsUsedThere) {
  write("job/memory.max", "1000\n");
  write("job/memory.stat", "anon 600\nfile 9000\nanon_thp 7\nshmem 50\n");
  write("job/step/memory.max", "max\n");
  write("job/step/task/memory.max", "2000\n");
  write("job/step/task/memory.events", "oom 5\noom_kill 2\noom_group_kill 0\n");
  const run::Cgroup cgroup("0::/job/step/task\n", mount("/", "cgroup2 cgroup2 rw"));
  const auto use = cgroup.use().value_or(run::Cgroup::Use{});
  EXPECT_EQ(std::pair(use.bytes, use.limit), std::pair(650UL, 1000UL));
  EXPECT_EQ(cgroup.kills(), 2);
  write("job/step/task/memory.events.local", "oom 0\noom_kill 1\n");
  EXPECT_EQ(cgroup.kills(), 1);
  EXPECT_TRUE(cgroup.exists());
  std::filesystem::remove_all(root / "job/step/task");
  EXPECT_FALSE(cgroup.exists());
}

TEST_F(Cgroups, AContainerSeesItsOwnAtTheRootOfTheMount) {
  write("memory.limit_in_bytes", "4096\n");
  write("memory.oom_control", "oom_kill_disable 0\noom_kill 1\n");
  const run::Cgroup cgroup("0::/\n4:cpu,memory:/docker/abc\n", mount("/docker/abc", "cgroup cgroup rw,cpu,memory"));
  EXPECT_EQ(cgroup.use().value_or(run::Cgroup::Use{}).limit, 4096);
  EXPECT_EQ(cgroup.kills(), 1);
}

TEST_F(Cgroups, NoLimitAndNoCgroupGiveNothing) {
  write("memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(run::Cgroup("4:memory:/\n", mount("/", "cgroup cgroup rw,memory")).use());
  EXPECT_FALSE(run::Cgroup("", "").kills());
}

}  // namespace
}  // namespace tallymem::test
