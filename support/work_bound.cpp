#include "support/work_bound.h"

#include "support/error.h"

namespace ptolab {
namespace {

thread_local WorkBound* innermost = nullptr;

}  // namespace

WorkBound::WorkBound(std::string_view pass, int64_t units)
    : pass_(pass), units_(units), left_(units), outer_(innermost) {
  innermost = this;
}

WorkBound::~WorkBound() { innermost = outer_; }

void spend_work(int64_t units) {
  if (innermost == nullptr) return;
  if (units > innermost->left_)
    fail("the pass '{}' needs more than its bound of {} units of work for this input (--work-factor)",
         innermost->pass_, innermost->units_);
  innermost->left_ -= units;
}

}  // namespace ptolab
