#pragma once

#include <span>
#include <vector>

#include "bits.hpp"

namespace pixveil::detail {

// A zeroed heap array of fixed size that is wiped when it goes.
template <class T>
class Secret {
 public:
  explicit Secret(size_t size) : items_(size) {}
  Secret(const Secret&) = delete;
  Secret& operator=(const Secret&) = delete;
  ~Secret() { wipe(items_.data(), items_.size() * sizeof(T)); }

  T* data() { return items_.data(); }
  std::span<T> span() { return items_; }
  T& operator[](size_t index) { return items_[index]; }

 private:
  std::vector<T> items_;
};

}  // namespace pixveil::detail
