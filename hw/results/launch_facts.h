// What tells two launches of one name apart.
#pragma once

#include <set>

#include "hw/results/result_record.h"

namespace ptolab {

/// Such as "shapes", "blocks" or "argument n", each with one spelling for equal values. What a record does
/// not say is absent.
using LaunchFacts = std::map<std::string, std::string>;

/// What was launched, and on what. A simulated and a measured time are of one thing only if these agree.
LaunchFacts launch_facts(const ResultRecord& record);
/// With those, how the time was taken. Times share a median only if all agree.
LaunchFacts all_facts(const ResultRecord& record);

/// The names of the facts that are not the same in all.
std::set<std::string> differing_facts(const std::vector<const LaunchFacts*>& launches);
/// As in "blocks 8, dtypes unstated".
std::string describe_facts(const LaunchFacts& facts, const std::set<std::string>& names);

}  // namespace ptolab
