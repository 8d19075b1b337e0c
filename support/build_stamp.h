#pragma once

namespace ptolab {

/// A hash of the sources of this build. A stored result may take the place of work only under the same stamp.
extern const char* const kBuildStamp;

}  // namespace ptolab
