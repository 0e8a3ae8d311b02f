#include "flags.hpp"

#include <StringStream.H>

#include <set>

namespace conjure::foam {
namespace {

bool belongs_to_openfoam(const std::string& key) {
  static const std::set<std::string> keys{
      // Of every solver.
      "solver", "type", "log", "norm", "tolerance", "relTol", "minIter", "maxIter",
      // Of its own solvers, so that a case need not remove them.
      "preconditioner", "smoother", "nSweeps", "agglomerator", "cacheAgglomeration", "updateInterval",
      "mergeLevels", "nCellsInCoarsestLevel", "nPreSweeps", "preSweepsLevelMultiplier", "maxPreSweeps",
      "nPostSweeps", "postSweepsLevelMultiplier", "maxPostSweeps", "nFinestSweeps", "interpolateCorrection",
      "scaleCorrection", "directSolveCoarsest", "coarsestLevelCorr", "processorAgglomerator", "nMasters",
      "nCellsInMasterLevel", "renumber",
      // That its programs keep in the same dictionary.
      "nCorr", "nAlphaCorr", "nAlphaSubCycles", "cAlpha", "icAlpha", "scAlpha", "MULESCorr", "nLimiterIter",
      "alphaApplyPrevCorr", "smoothLimiter", "extremaCoeff", "boundaryExtremaCoeff"};
  return keys.count(key) > 0;  // NOLINT(readability-container-contains): OpenFOAM's C++17 has none
}

bool changes_the_test(const std::string& key) {
  static const std::set<std::string> keys{"ksp_rtol",
                                          "ksp_atol",
                                          "ksp_min_it",
                                          "ksp_max_it",
                                          "ksp_norm_type",
                                          "ksp_residual_scale",
                                          "ksp_converged_maxits",
                                          "ksp_converged_use_initial_residual_norm",
                                          "ksp_initial_guess_nonzero"};
  return keys.count(key) > 0;  // NOLINT(readability-container-contains): OpenFOAM's C++17 has none
}

}  // namespace

std::string flags_of(const Foam::dictionary& controls) {
  Foam::OStringStream flags;
  flags.precision(17);
  flags << "-ksp_norm_type one -ksp_converged_maxits -ksp_initial_guess_nonzero false";
  for (const Foam::entry& entry : controls) {
    const std::string& key = entry.keyword();
    if (belongs_to_openfoam(key)) continue;
    if (changes_the_test(key) || !entry.isStream()) {
      FatalIOErrorIn("conjure", controls)
          << "conjure does not take " << key.c_str()
          << (entry.isStream() ? ": tolerance, relTol, minIter and maxIter decide when it stops"
                               : ", which is a dictionary")
          << Foam::exit(Foam::FatalIOError);
    }
    flags << " -" << key.c_str();
    for (const Foam::token& token : entry.stream()) {
      flags << ' ';
      token.isStringType() ? flags << token.stringToken().c_str() : flags << token;
    }
  }
  return flags.str();
}

}  // namespace conjure::foam
