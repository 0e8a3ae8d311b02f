// What the tests of one space and precision share. CMake compiles them for each, with these two names
// defined.
#pragma once

#include <conjure/conjure.hpp>
#include <limits>
#include <vector>

#include "support/catch.hpp"
#include "support/reference.hpp"

#ifdef __CUDACC__
#include <conjure/cuda.cuh>
#else
#include "support/emulated_gpu.hpp"
#endif

namespace test {

using Real = CONJURE_TEST_REAL;
using Space = CONJURE_TEST_SPACE;

using conjure::Error;
using conjure::Reason;
using conjure::Result;
using Coo = conjure::Coo<Real>;
using Csr = conjure::Csr<Real, Space>;
using Dia = conjure::Dia<Real, Space>;
using Ell = conjure::Ell<Real, Space>;
using Solver = conjure::Solver<Real, Space>;
using Vector = conjure::Vector<Real, Space>;
using Values = std::vector<Real>;

inline constexpr bool is_double = std::same_as<Real, double>;
[[maybe_unused]] inline constexpr bool is_host = std::same_as<Space, conjure::Host>;
#ifdef __CUDACC__
inline constexpr bool is_emulated = false;
#else
inline constexpr bool is_emulated = !is_host;  // and so slow that it gets small systems only
#endif
inline constexpr double epsilon = std::numeric_limits<Real>::epsilon();
inline constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
inline constexpr Real infinity = std::numeric_limits<Real>::infinity();

inline std::string any_format() {
  static const std::vector<std::string> names = conjure::detail::format_names();
  return GENERATE(from_range(names.begin() + 1, names.end()));  // after "auto"
}

/// Those that take a matrix of one field, with nothing beside it.
inline std::vector<conjure::detail::PreconditionerKind> general_preconditioners() {
  auto kinds = conjure::detail::Preconditioners::kinds();
  std::erase_if(kinds, [](const auto& kind) { return kind.needs_fields; });
  return kinds;
}

inline Coo dense(const std::vector<Values>& rows) {
  Coo a{std::ssize(rows), std::ssize(rows)};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < rows.size(); ++j) {
      if (rows[i][j] != 0) a.add(static_cast<Index>(i), static_cast<Index>(j), rows[i][j]);
    }
  }
  return a;
}

/// [[2, -1, 0], [-1, 2, -1], [0, -1, 2]], times a factor.
inline Coo tridiagonal(Real f = 1) { return dense({{2 * f, -f, 0}, {-f, 2 * f, -f}, {0, -f, 2 * f}}); }

inline Coo multiple_of(Coo a, double factor) {
  for (Real& value : a.values) value = static_cast<Real>(value * factor);
  return a;
}

/// Jacobi CG where the flags name no other, as most tests want it. With -pc_type auto, both stay free.
inline conjure::Options jacobi_cg(const std::string& flags = "") {
  return conjure::Options(
      flags.find("-pc_type auto") != std::string::npos ? flags : "-ksp_type cg -pc_type jacobi " + flags);
}

struct Solved : Result {
  Values x;
};

/// Solves through the public Solver, from a guess or from zero.
inline Solved solve(const Coo& a, const Values& b, const std::string& flags = "", Values x = {}) {
  Solver solver{jacobi_cg(flags)};
  solver.assemble(a);
  x.resize(b.size());
  return {solver.solve(b, x), x};
}

template <class Matrix>
Values product(const Matrix& a, const Values& x) {
  const Vector in(a.space(), x);
  Vector out(a.space(), a.rows(), nan);
  a.apply(in, out);
  return out.to_host();
}

/// Checks a product against the reference, row by row, to the rounding of a sum of that row's terms.
inline void check_product(const Values& got, const Coo& a, const Values& x) {
  const auto expected = reference_product(a, x);
  const auto size = reference_product(a, x, true);
  REQUIRE(got.size() == expected.size());
  std::size_t row = 0;
  while (row < got.size() && std::abs(got[row] - expected[row]) <= 64 * epsilon * size[row]) ++row;
  CHECK(row == got.size());
}

inline void check_close(const Values& got, const Values& expected, double tolerance = 100 * epsilon) {
  REQUIRE(got.size() == expected.size());
  for (std::size_t i = 0; i < got.size(); ++i)
    CHECK_THAT(static_cast<double>(got[i]), WithinAbs(expected[i], tolerance));
}

inline void check_same_entries(const Coo& got, const Coo& expected) {
  CHECK(got.rows == expected.rows);
  CHECK(got.columns == expected.columns);
  CHECK((got.row_indices == expected.row_indices));
  CHECK((got.column_indices == expected.column_indices));
  CHECK((got.values == expected.values));
}

}  // namespace test
