// The codes of the floats of 8 and 4 bits. For a pair type these functions take and give one of its halves.
#pragma once

#include "compiler/ir/number.h"

namespace ptolab {

double small_float_value(Element element, uint8_t code);
/// What overflows becomes infinity, or else NaN, or the largest number if the type has neither.
uint8_t small_float_code(Element element, double value, Rounding rounding = Rounding::NearestEven);
double largest_small_float(Element element);

}  // namespace ptolab
