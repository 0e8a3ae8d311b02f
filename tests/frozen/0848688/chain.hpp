// tridiag(-1, 2, -1) x = 1, whose answer is known, and the caller's code for it.
#pragma once

#include <cmath>
#include <conjure/conjure.hpp>
#include <cstdlib>
#include <iostream>
#include <vector>

inline void expect(bool holds, const char* what, int line) {
  if (holds) return;
  std::cerr << "line " << line << ": " << what << "\n";
  std::exit(1);
}

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

inline constexpr conjure::Index n = 24;

inline conjure::Coo<double> chain(conjure::Index first = 0, conjure::Index count = n) {
  conjure::Coo<double> a{n, n};
  for (conjure::Index i = first; i < first + count; ++i) {
    if (i > 0) a.add(i, i - 1, -1);
    a.add(i, i, 2);
    if (i < n - 1) a.add(i, i + 1, -1);
  }
  return a;
}

inline std::vector<double> doubled(std::vector<double> values) {
  for (double& value : values) value *= 2;
  return values;
}

inline bool is_answer(const std::vector<double>& x, double scale = 1, conjure::Index first = 0) {
  auto i = static_cast<double>(first);
  for (const double value : x) {
    if (!(std::abs(value - scale * (i + 1) * (n - i) / 2) < 1e-4)) return false;
    ++i;
  }
  return true;
}

inline bool is_eigenvalue(double value, int k) {
  return std::abs(value - 2 + 2 * std::cos(k * std::acos(-1.0) / (n + 1))) < 1e-8;
}

template <class Work>
bool is_refused(const Work& work) {
  try {
    work();
  } catch (const conjure::Error& error) {
    return *static_cast<const std::runtime_error&>(error).what() != '\0';
  }
  return false;
}

template <class Matrix>
struct MyOperator {
  using value_type = double;
  const Matrix& a;

  const auto& space() const { return a.space(); }
  conjure::Index rows() const { return a.rows(); }
  void apply(conjure::View<const double> x, conjure::View<double> y) const { a.apply(x, y); }
  void diagonal(conjure::View<double> d) const { a.diagonal(d); }
};

template <class Space>
struct MyPreconditioner {
  conjure::Jacobi<double, Space> inner;

  void apply(conjure::View<const double> r, conjure::View<double> z) { inner.apply(r, z); }
  void update() { inner.update(); }
};
