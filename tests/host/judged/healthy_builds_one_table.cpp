// Fills a table for a second, does nothing else, and leaves it to the exit. Its heap grows so fast that it is often
// held up by a census, and those waits are no sign of other work. reject: leak|growth
#include <chrono>
#include <cstdio>
#include <list>
#include <string>

int main() {
  using std::chrono::steady_clock;
  auto& table = *new std::list<std::string>;
  const auto began = steady_clock::now();
  for (int row = 0; row < 800'000 && steady_clock::now() - began < std::chrono::seconds(1); ++row)
    table.emplace_back(1000, 't');
  std::puts(table.empty() ? "empty" : "built");
}
