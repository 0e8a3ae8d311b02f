// A solver's dictionary in fvSolution as conjure's flags.
#pragma once

#include <dictionary.H>

#include <string>

namespace conjure::foam {

/// Every key is one, but for those that OpenFOAM reads. A flag that would change the stopping test is a fatal
/// error.
std::string flags_of(const Foam::dictionary& controls);

}  // namespace conjure::foam
