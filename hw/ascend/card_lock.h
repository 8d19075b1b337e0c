#pragma once

namespace ptolab {

/// Autofuse's lock on a card, so ptolab and Autofuse take turns too. It waits for as long as another process
/// holds it. The system releases it however the process ends, and the file is never removed.
class CardLock {
 public:
  explicit CardLock(int card);
  CardLock(const CardLock&) = delete;
  ~CardLock();

 private:
  int file_;
};

}  // namespace ptolab
