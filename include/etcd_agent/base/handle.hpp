// An owner for a C library's pointer.
#pragma once

#include <memory>

namespace etcd_agent {

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* object) const {
    release(object);
  }
};

// Owns an object of a C library: Handle<sd_bus, sd_bus_unref>.
template <class T, auto release>
using Handle = std::unique_ptr<T, Releaser<release>>;

}  // namespace etcd_agent
