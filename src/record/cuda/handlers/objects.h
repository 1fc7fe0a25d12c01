// Handlers for calls that take memory without being asked for any. A handler is given the call, a function that makes
// the real call, and the arguments.
#pragma once

#include "record/cuda/call.h"

namespace tallymem::record::cuda {

template <Kind Cause>
constexpr auto measure = [](Call& call, const auto& real, auto...) { return call.run(Cause, real); };

template <Kind Cause>
constexpr auto measure_frequent = [](Call& call, const auto& real, auto...) { return call.run_frequent(Cause, real); };

constexpr auto set_limit = [](Call& call, const auto& real, CUlimit limit, std::size_t) {
  return call.run(limit == CU_LIMIT_STACK_SIZE ? Kind::kernel_stack : Kind::limit, real);
};

template <Kind Made>
constexpr auto create_object = [](Call& call, const auto& real, auto* object, auto...) {
  const Place place = call.place();
  const trace::Acquire wanted{.context = place.context, .device = place.device, .layer = Layer::object, .kind = Made};
  if (call.run_request(Made, wanted, real)) call.acquire(wanted, object);
  return call.result();
};

/// A library belongs to no context, and is loaded into each as it is needed.
constexpr auto load_library = [](Call& call, const auto& real, CUlibrary* library, auto...) {
  const trace::Acquire wanted{.device = trace::DeviceId::none, .layer = Layer::object, .kind = Kind::module};
  if (call.run_request(Kind::module, wanted, real)) call.acquire(wanted, library);
  return call.result();
};

template <Kind Made>
constexpr auto destroy_object = [](Call& call, const auto& real, auto object) {
  return key_of(object) == 0 ? call.run_frequent(Made, real)
                             : call.run_release(Made, Layer::object, key_of(object), real);
};

}  // namespace tallymem::record::cuda
