// A client frees a request when the reply comes, and forgets it when the name cannot be resolved (1 in 20).
// The site is the request where every block is recorded, and its body otherwise.
// expect: leak space=host bytes>=8MiB site=A
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

struct Request {
  char* host;
  char* body;
  size_t size;
};

static Request* make_request(const char* host, size_t size) {
  auto* request = static_cast<Request*>(malloc(sizeof(Request)));  // site A
  request->host = strdup(host);
  request->body = static_cast<char*>(malloc(size));  // site A
  request->size = size;
  memset(request->body, 'b', size);
  return request;
}

static bool post(const char* host, size_t size, bool resolves, unsigned long& sum) {
  Request* request = make_request(host, size);
  if (!resolves) return false;
  for (size_t i = 0; i < request->size; ++i) sum = sum * 31 + request->body[i];
  free(request->body);
  free(request->host);
  free(request);
  return true;
}

int main() {
  std::mt19937 random(1);
  unsigned long sum = 0;
  int failed = 0;
  for (int i = 0; i < 200'000; ++i) failed += !post("sensor.invalid", 1024 + random() % 2048, random() % 20 != 0, sum);
  printf("%d failed, %lx\n", failed, sum);
}
