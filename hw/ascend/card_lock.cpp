#include "hw/ascend/card_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "support/error.h"
#include "support/process.h"

namespace ptolab {

CardLock::CardLock(int card) {
  const std::string path =
      fmt::format("{}/autofuse_pgo_npu_lock_{}.lock", environment_variable("TMPDIR").value_or("/tmp"), card);
  file_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  // Another user's file may be closed to writing, which a lock does not need.
  if (file_ < 0 && errno == EACCES) file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file_ < 0) fail("cannot open the card's lock {}: {}", path, std::strerror(errno));
  if (flock(file_, LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) fmt::print(stderr, "waiting for card {}: another process holds {}\n", card, path);
  if (flock(file_, LOCK_EX) == 0) return;
  const int error = errno;
  close(file_);
  fail("cannot lock {}: {}", path, std::strerror(error));
}

CardLock::~CardLock() { close(file_); }

}  // namespace ptolab
