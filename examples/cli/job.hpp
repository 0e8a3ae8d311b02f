// What the command-line programs ask for and get back, free of spaces and precisions.
#pragma once

#include <algorithm>
#include <conjure/comm/collective/any_comm.hpp>
#include <conjure/core/options.hpp>
#include <conjure/profile/profile.hpp>
#include <conjure/solver/eigen_result.hpp>
#include <functional>
#include <optional>
#include <string>

#include "cli/problem.hpp"

namespace example {

using conjure::detail::fail;
using conjure::detail::max_eigenpairs;
using conjure::detail::text;

struct Job {
  conjure::Options options;
  bool json = false;
  bool dry_run = false;
  Problem problem{};
  bool triplets_on_host = false;  // as an application that computes them on its CPUs has them
  std::optional<std::string> matrix_file{};
  std::optional<std::string> rhs_file{};
  std::optional<std::string> guess_file{};
  std::optional<std::string> output_file{};
  Index products = 0;  // if positive, multiply this often and do not solve
  std::optional<std::string> coordinates_file{};
  std::optional<conjure::EigenSettings> eigen{};  // if set, find eigenpairs and do not solve
  std::optional<std::string> mass_file{};
  std::optional<std::string> fields_file{};
  std::optional<std::string> components_file{};
  std::optional<std::string> gradient_file{};

  /// This rank's rows of a matrix with so many: an even share of whole nodes. Rows that make no whole node go
  /// to the last rank.
  conjure::Rows share(const conjure::detail::AnyComm& comm, Index rows) const;
};

/// Seconds for one product on several ranks, and for its parts when each runs alone.
struct ProductTimes {
  std::string transport;
  double whole = 0;
  double kernels = 0;
  double pack = 0;
  double transfer = 0;

  /// What the overlap does not hide.
  double wait() const { return std::max(0.0, whole - kernels - pack); }
};

struct Report {
  int ranks = 1;
  int solver_ranks = 1;
  std::optional<ProductTimes> product_times;
  Index rows = 0;
  Index nonzeros = 0;
  std::string space;
  std::string obstacle;  // to a GPU, where -space auto has taken the host
  std::string format;
  std::string advice;
  conjure::Result result;
  std::optional<double> error_norm;
  std::vector<double> eigenvalues;
  std::vector<double> residuals;
  double assembly_seconds = 0;
  double setup_seconds = 0;
  double solve_seconds = 0;
  Index solve_bytes = 0;  // held in the space while it iterates
  std::optional<conjure::Profile> profile;
  std::vector<conjure::MemoryEstimate> estimates;  // of a dry run, for each solver rank
};

/// Reads `-f`, or `-problem` and `-n`.
void read_matrix_flags(Job& job);

/// Whether the flags put the preconditioner on the right, by the method or by -ksp_pc_side.
bool preconditions_on_the_right(const conjure::Options& options);

struct Program {
  const char* name;
  const char* help;
  std::function<void(Job&)> read_flags;
  std::function<void(const Job&, const Report&)> print;
  bool linear = true;  // whether -help lists the flags of linear solves
};

/// The whole program. Returns the exit status.
int run(const Program& program, int argc, const char* const* argv);

}  // namespace example
