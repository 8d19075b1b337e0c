#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/number.h"

namespace ptolab {

/// A dense array in row-major order.
struct Tensor {
  Element element = Element::F32;
  std::vector<int64_t> shape;
  std::string bytes;
};

/// The contents of a tensor that nobody gave: uniform in [low, high], a pure function of seed and position.
struct Fill {
  int64_t low = 0;
  int64_t high = 0;
  uint64_t seed = 0;
  bool counts = false;  ///< Integers count up from `low` instead, so that neighbours differ.
  int spacing = 1;      ///< Only one integer in so many is not 0, so that bytes make small wider numbers.
  auto operator<=>(const Fill&) const = default;
};

/// The value of one kernel parameter.
struct Argument {
  bool given = false;  ///< By the user. Otherwise it is made up.
  Word scalar = 0;
  std::shared_ptr<const Tensor> tensor;
  Fill fill;
  bool seeded = false;  ///< Made up at the user's request, so a result may rest on it.
  /// The bytes from a pointer to the end of its buffer, if something other than `tensor` tells them.
  std::optional<int64_t> room;

  /// A stand-in that the user never asked for. No value and no time may depend on it.
  bool is_guess() const { return !given && !seeded; }
};

/// One for each of the kernel's parameters, in their order.
using Arguments = std::vector<Argument>;

/// The made-up arguments that a value depends on, one bit each. Late parameters share the top bit.
using Taint = uint64_t;
inline Taint taint_of(size_t parameter) { return Taint{1} << std::min<size_t>(parameter, 63); }

}  // namespace ptolab
