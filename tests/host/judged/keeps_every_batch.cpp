// A service waits for a batch, takes as long again to parse it, and keeps every record until it is killed.
// ends: -9
// expect: growth space=host bytes>=130MiB site=RECORD
// reject: leak
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <deque>
#include <string>

int main() {
  using std::chrono::steady_clock;
  std::deque<std::string> records;
  for (int batch = 0; batch < 50; ++batch) {
    usleep(15'000);
    for (int record = 0; record < 2000; ++record) {
      const auto parsed = steady_clock::now() + std::chrono::microseconds(8);
      records.emplace_back(1999, 'r');  // site RECORD
      while (steady_clock::now() < parsed) {
      }
    }
  }
  std::raise(SIGKILL);
}
