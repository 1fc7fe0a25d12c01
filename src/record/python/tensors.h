// The way from a PyTorch tensor to its storage, its gradient, and all that its autograd graph has saved.
//
// Those are C++ objects whose layouts change with each release. So each is known by its class's run-time name, and any
// word in it that leads to another of them counts. Memory is read through the kernel, since such a word may be stale.
#pragma once

#include <array>
#include <optional>

#include "record/python/graph.h"

namespace tallymem::record::python {

class Tensors {
 public:
  explicit Tensors(Graph& graph) : graph_(graph) {}
  Tensors(const Tensors&) = delete;
  Tensors& operator=(const Tensors&) = delete;
  ~Tensors();

  /// Whether its instances point to such objects.
  static bool is_wrapper(const Type* type);

  /// Adds what a wrapper, or one of those objects, leads to. For a storage, returns what may be its block's key.
  using Keys = std::array<std::uintptr_t, 4>;
  Keys expand(std::uint32_t index);

 private:
  struct Pages;
  struct Class {
    std::uintptr_t table;
    std::optional<Node::Is> is;
    bool has_context;
  };

  /// 0 if it cannot be read.
  std::uintptr_t word_at(std::uintptr_t address);
  bool has_text(std::uintptr_t address, std::string_view text);
  const Class& class_at(std::uintptr_t object);
  std::size_t size_of_operation(std::uintptr_t object);
  Keys keys_in(std::uintptr_t storage);
  bool follow(std::uintptr_t pointer, Node from);
  void follow_all(std::uintptr_t start, std::size_t bytes, const Node& from);

  Graph& graph_;
  Pages* pages_ = nullptr;
};

}  // namespace tallymem::record::python
