#include "support/limits.h"

#include <unistd.h>

namespace ptolab {

int64_t half_of_memory() {
  static const int64_t bytes = sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGE_SIZE);
  return bytes;
}

}  // namespace ptolab
