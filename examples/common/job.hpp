// What the command-line programs ask for and get back, free of spaces and precisions.
#pragma once

#include <conjure/runtime/options.hpp>
#include <conjure/solver/result.hpp>
#include <functional>
#include <optional>
#include <string>

#include "common/problems.hpp"

namespace example {

struct Job {
  conjure::Options options;
  bool json = false;
  Problem problem{};
  bool triplets_on_host = false;  // as an application that computes them on its CPUs has them
  std::optional<std::string> matrix_file{};
  std::optional<std::string> rhs_file{};
  std::optional<std::string> guess_file{};
  std::optional<std::string> output_file{};
  Index products = 0;  // if positive, multiply this often and do not solve
};

struct Report {
  Index rows = 0;
  Index nonzeros = 0;
  std::string space;
  std::string format;
  conjure::Result result;
  std::optional<double> error_norm;
  double assembly_seconds = 0;
  double setup_seconds = 0;
  double solve_seconds = 0;
  Index solve_bytes = 0;  // held in the space while it iterates
};

template <class T>
Report run_on_host(const Job& job);

template <class T>
Report run_on_gpu(const Job& job);

/// Why no GPU can be used; empty if one can.
std::string gpu_obstacle();

/// Reads `-f`, or `-problem` and `-n`.
void read_matrix_flags(Job& job);

/// Says on standard error which flags nothing has read.
void warn_of_unused_flags(const conjure::Options& options);

struct Program {
  const char* name;
  const char* help;
  std::function<void(Job&)> read_flags;
  std::function<void(const Job&, const Report&)> print;
};

/// The whole program. Returns the exit status.
int run(const Program& program, int argc, const char* const* argv);

}  // namespace example
