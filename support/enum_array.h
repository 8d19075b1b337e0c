#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace ptolab {

/// An array with one entry for each of the first `N` values of an enumeration.
template <class Enum, class T, size_t N>
struct EnumArray : std::array<T, N> {
  constexpr T& operator[](Enum key) { return this->data()[static_cast<size_t>(key)]; }
  constexpr const T& operator[](Enum key) const { return this->data()[static_cast<size_t>(key)]; }
};

/// The spellings of an enumeration's values, in order.
template <class Enum, size_t N>
struct EnumNames : EnumArray<Enum, std::string_view, N> {
  constexpr std::optional<Enum> find(std::string_view name) const {
    for (size_t i = 0; i < N; ++i)
      if (this->data()[i] == name) return static_cast<Enum>(i);
    return std::nullopt;
  }
};

}  // namespace ptolab
