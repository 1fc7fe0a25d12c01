// Each socket stores a handler that captures a shared_ptr to that socket, so no socket is ever destroyed.
// The site is the socket where every block is recorded, and its inbox otherwise.
// expect: leak space=host bytes>=50MiB site=A mentions=cycle
#include <cstdio>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

struct Socket {
  Socket() { inbox.resize(4096); }  // site A
  std::vector<char> inbox;
  std::function<void(const std::string&)> on_message;
  unsigned long sent = 0;
  void send(const std::string& text) {
    for (char c : text) sent = sent * 33 + c;
  }
};

static void on_connect(const std::shared_ptr<Socket>& socket) {
  socket->on_message = [socket](const std::string& text) { socket->send("echo " + text); };
}

int main() {
  std::set<std::shared_ptr<Socket>> open;
  unsigned long sum = 0;
  for (int client = 0; client < 20'000; ++client) {
    auto socket = std::make_shared<Socket>();  // site A
    open.insert(socket);
    on_connect(socket);
    for (int i = 0; i < 10; ++i) socket->on_message(std::string(200, char('a' + i % 26)));
    sum += socket->sent;
    open.erase(socket);
  }
  printf("%lx\n", sum);
}
