// The functions without a body through which the other headers speak to the lifter. lifter/markers.h has the
// other end.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {
// Each of these describes one operand of the next ptolab_call, which skips operands that are 0.
int ptolab_tile(int64_t name, int element, int space, int rows, int cols, int order, int stated_rows,
                int stated_cols, int box_order, int fractal, int64_t pad, int compact, int64_t address,
                int64_t valid_rows, int64_t valid_cols);
int ptolab_tensor(int element, int layout, const volatile void* data, ...);  // Five sizes, and five strides.
int ptolab_integer(int element, int64_t value);
int ptolab_real(float value);
int ptolab_mode(const char* attribute, int64_t value);

void ptolab_call(const char* function, ...);
int64_t ptolab_get_integer(int tile, int index);
float ptolab_get_real(int tile, int index);

void ptolab_flag(const char* op, int from, int to, int64_t id);
void ptolab_barrier(int pipe);
void ptolab_signal(const char* op, int pipe, int mode, int64_t id);
void ptolab_sync_all(int cores);
void ptolab_token(const char* op, int pipe, int64_t id, int mode);
void ptolab_clean_cache(const volatile void* line, int whole);
void ptolab_sync_address(uint64_t address);
int64_t ptolab_number(const char* op) __attribute__((const));
void ptolab_if_unset(bool condition, const char* what, bool is_of_tile);
void ptolab_refuse(const char* what, const char* why);

// The lifter replaces these before it reads the kernel.
bool ptolab_on_cube() __attribute__((const));
int64_t ptolab_name_of(const void* variable);
int64_t ptolab_own_address(int space, int64_t bytes);
int64_t ptolab_no_size() __attribute__((const));
/// A file can be in auto mode without having been compiled with its macro.
bool ptolab_is_automatic() __attribute__((const));
void ptolab_assigns();
}

namespace ptolab {
/// Follows the call of a kernel that a launcher starts.
template <class... Rest>
void launched(int64_t, Rest...) {}
}  // namespace ptolab
