#include "holders_fixture.h"

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace app {

struct Cache {
  long hits;
  std::map<int, int> entries;
  char* buffer;
};

struct Named {
  long id;
  std::string name;
};

struct Server : Named {
  std::vector<int> sessions;
  Cache cache;
  union {
    long number;
    char* text;
  };
  union {
    char* one;
    int* other;
  } either;
  std::optional<Cache> spare;
  std::atomic<Cache*> current;
  static Cache shared;
};

struct Link {
  Link* previous;
  Link* next;
  char* payload;
};

struct Fork {
  std::unique_ptr<Fork> left;
  std::shared_ptr<Fork> right;
};

struct Shape {
  virtual ~Shape() = default;
  char* outline = nullptr;
};

struct Hidden;

// Nothing has the name of the standard library's containers to itself.
struct vector {
  char* data;
};

Cache Server::shared;
Server server;
Server* pointer;
std::unique_ptr<Server> unique;
std::shared_ptr<Server> counted;
Link* head;
Fork* root;
// Clang describes a class only where one is constructed.
Fork leaf;
Shape square;
Shape* shape;
Hidden* hidden;
Cache* caches;
char** rows;
char* slots[4];
std::array<Cache, 1> single;
vector own;
thread_local Cache per_thread;

Cache& instance(int /*unused*/) {
  static Cache cache;
  return cache;
}

}  // namespace app

namespace {
app::Cache unshared;
}

holders_fixture::Pointer holders_fixture::pointer_at(std::string_view label) {
  using namespace app;
  const auto bytes = [](const void* object) { return static_cast<const char*>(object); };
  const auto in = [&](const auto& object, const auto& member) {
    return static_cast<std::int32_t>(bytes(&member) - bytes(&object));
  };
  const std::int32_t entries = in(server, server.cache.entries) + 16;
  const std::int32_t buffer = in(unshared, unshared.buffer);
  const Link link{};
  const struct {
    std::string_view label;
    Pointer pointer;
  } all[] = {
      {"server.sessions", {&server.sessions}},
      {"server.name", {&server.name}},
      {"server.cache.buffer", {&server.cache.buffer}},
      {"server.text", {&server.text}},
      {"server.either", {&server.either}},
      {"server.spare.buffer", {bytes(&server.spare) + buffer}},
      {"server.current->buffer", {&server.current, 1, {buffer}}},
      {"shared.buffer", {&Server::shared.buffer}},
      {"unshared.buffer", {&unshared.buffer}},
      {"instance().buffer", {&instance(0).buffer}},
      {"per_thread.buffer", {&per_thread.buffer}},
      {"pointer", {&pointer}},
      {"pointer->cache.entries", {&pointer, 3, {entries, 16, 24}}},
      {"pointer->current->buffer", {&pointer, 2, {in(server, server.current), buffer}}},
      {"before pointer", {&pointer, 1, {-8}}},
      {"unique->cache.entries", {&unique, 1, {entries}}},
      {"counted->cache.entries", {&counted, 1, {entries}}},
      {"control block", {bytes(&counted) + 8, 1, {16 + entries}}},
      {"head->next", {&head, 1, {in(link, link.next)}}},
      {"head->payload", {&head, 1, {in(link, link.payload)}}},
      {"root->right", {&root, 2, {8, 0}}},
      {"beyond shape", {&shape, 1, {sizeof(Shape) + 8}}},
      {"hidden", {&hidden, 1, {8}}},
      {"caches[2].buffer", {&caches, 1, {buffer + 2 * std::int32_t{sizeof(Cache)}}}},
      {"rows[0]", {&rows, 1, {0}}},
      {"slots[2]", {&slots[2]}},
      {"single[0].buffer", {&single[0].buffer}},
      {"own.data", {&own.data}},
  };
  for (const auto& known : all) {
    if (known.label == label) return known.pointer;
  }
  return {};
}
