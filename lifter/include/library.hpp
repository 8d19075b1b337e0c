// Stands for pto/pto-inst.hpp, and for every other header of the library that has no file of its own here.
#pragma once

#include <ptolab/matched_fifo.hpp>
