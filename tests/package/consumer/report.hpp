#pragma once

#include <conjure/conjure.hpp>
#include <iostream>

/// Solves a system whose answer is (1, 2), and prints it.
template <class Space>
void report(const char* name, const Space& space) {
  const conjure::Csr a(space, conjure::Coo<double>{2, 2, {0, 0, 1, 1}, {0, 1, 0, 1}, {4, 1, 1, 3}});
  const conjure::Vector b(space, {6.0, 7.0});
  conjure::Vector x(space, 2);
  const conjure::Result result = conjure::Cg(a, conjure::Jacobi(a)).solve(b, x);
  std::cout << name << ": " << (result.converged ? "converged" : result.message);
  for (const double value : x.to_host()) std::cout << " " << value;
  std::cout << "\n";
}

void report_from_nvcc(const conjure::Host& host);
