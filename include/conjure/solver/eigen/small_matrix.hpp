// Dense matrices of a few dozen rows on the host: their products, orthonormal bases and eigenpairs.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// Stored by columns.
class SmallMatrix {
 public:
  SmallMatrix() = default;
  CONJURE_OUT_OF_LINE SmallMatrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(static_cast<std::size_t>(Index{rows} * columns)) {}

  static SmallMatrix identity(int size) {
    SmallMatrix one(size, size);
    for (int i = 0; i < size; ++i) one(i, i) = 1;
    return one;
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  double* column(int j) { return values_.data() + Index{j} * rows_; }
  const double* column(int j) const { return values_.data() + Index{j} * rows_; }
  double& operator()(int i, int j) { return column(j)[i]; }
  double operator()(int i, int j) const { return column(j)[i]; }

  /// The part of this size that starts at (top, left), with zeros where it reaches beyond the matrix.
  CONJURE_OUT_OF_LINE SmallMatrix part(int top, int left, int rows, int columns) const {
    SmallMatrix out(rows, columns);
    for (int j = 0; j < lesser(columns, columns_ - left); ++j) {
      for (int i = 0; i < lesser(rows, rows_ - top); ++i) out(i, j) = (*this)(top + i, left + j);
    }
    return out;
  }

  /// Overwrites the part that starts at (top, left).
  CONJURE_OUT_OF_LINE void place(int top, int left, const SmallMatrix& given) {
    for (int j = 0; j < given.columns(); ++j) {
      for (int i = 0; i < given.rows(); ++i) (*this)(top + i, left + j) = given(i, j);
    }
  }

  CONJURE_OUT_OF_LINE SmallMatrix transposed() const {
    SmallMatrix out(columns_, rows_);
    for (int j = 0; j < columns_; ++j) {
      for (int i = 0; i < rows_; ++i) out(j, i) = (*this)(i, j);
    }
    return out;
  }

 private:
  int rows_ = 0;
  int columns_ = 0;
  std::vector<double> values_;
};

inline double small_dot(int n, const double* u, const double* v) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += u[i] * v[i];
  return sum;
}

/// v += factor u.
CONJURE_OUT_OF_LINE inline void small_add(int n, double factor, const double* u, double* v) {
  if (factor == 0) return;
  CONJURE_SIMD
  for (int i = 0; i < n; ++i) v[i] += factor * u[i];
}

CONJURE_OUT_OF_LINE inline SmallMatrix operator*(const SmallMatrix& a, const SmallMatrix& b) {
  SmallMatrix out(a.rows(), b.columns());
  for (int j = 0; j < b.columns(); ++j) {
    for (int k = 0; k < a.columns(); ++k) small_add(a.rows(), b(k, j), a.column(k), out.column(j));
  }
  return out;
}

/// An orthonormal basis of the columns' span, to rounding.
CONJURE_OUT_OF_LINE inline SmallMatrix span_of(SmallMatrix a) {
  const int n = a.rows();
  SmallMatrix basis(n, a.columns());
  int found = 0;
  for (int j = 0; j < a.columns() && found < n; ++j) {
    double* v = a.column(j);
    const double before = small_dot(n, v, v);
    for (int pass = 0; pass < 2; ++pass) {
      for (int k = 0; k < found; ++k) small_add(n, -small_dot(n, basis.column(k), v), basis.column(k), v);
    }
    const double after = small_dot(n, v, v);
    if (after > 1e-24 * before + 1e-280) small_add(n, 1 / std::sqrt(after), v, basis.column(found++));
  }
  return basis.part(0, 0, n, found);
}

/// Gram-Schmidt on vectors that are known by their inner products alone.
struct Orthonormalised {
  /// The weights of the vectors in each result. The `sound` results come first, in their order, and are
  /// orthonormal. The others lost too much to cancellation, and are only roughly orthogonal to those.
  SmallMatrix weights;
  int sound = 0;
  bool definite = true;

  /// A result is sound if it magnifies errors in the inner products by less than `most_growth`.
  CONJURE_OUT_OF_LINE Orthonormalised(const SmallMatrix& gram, double most_growth)
      : weights(gram.rows(), gram.rows()) {
    const int n = gram.rows();
    SmallMatrix images(n, n);  // gram * weights
    for (int j = 0; j < n; ++j) {
      definite = definite && gram(j, j) >= 0;
      if (gram(j, j) <= 0) continue;
      SmallMatrix v(n, 1);
      v(j, 0) = 1 / std::sqrt(gram(j, j));
      for (int pass = 0; pass < 2; ++pass) {
        for (int k = 0; k < sound; ++k)
          small_add(j, -small_dot(j + 1, images.column(k), v.column(0)), weights.column(k), v.column(0));
      }
      const SmallMatrix image = gram * v;
      const double square = small_dot(j + 1, v.column(0), image.column(0));
      double terms = 0;
      for (int i = 0; i <= j; ++i) terms += v(i, 0) * gram(i, i) * v(i, 0);
      definite = definite && square > -1e-3 * terms;
      const double scale = 1 / std::sqrt(greater(square, 1e-15 * terms));
      const int place = square * most_growth > terms ? sound++ : n - 1 - (j - sound);
      small_add(n, scale, v.column(0), weights.column(place));
      small_add(n, scale, image.column(0), images.column(place));
    }
  }
};

/// The places of these values in ascending order. Equal values keep theirs.
CONJURE_OUT_OF_LINE inline std::vector<int> ascending(const double* values, int count) {
  std::vector<int> order(static_cast<std::size_t>(count));
  int* places = order.data();
  for (int k = 0; k < count; ++k) {
    int at = k;
    for (; at > 0 && values[k] < values[places[at - 1]]; --at) places[at] = places[at - 1];
    places[at] = k;
  }
  return order;
}

/// The eigenpairs of a symmetric matrix, in ascending order. Jacobi's rotations keep the digits of a small
/// eigenvalue beside huge ones, which a reduction to tridiagonal form would lose.
struct SmallEigenpairs {
  SmallMatrix values;  // on the diagonal
  SmallMatrix vectors;

  CONJURE_OUT_OF_LINE explicit SmallEigenpairs(SmallMatrix a)
      : values(a.rows(), a.rows()), vectors(a.rows(), a.rows()) {
    const int n = a.rows();
    SmallMatrix turned = SmallMatrix::identity(n);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < j; ++i) a(j, i) = a(i, j);
    }
    bool changed = true;
    for (int sweep = 0; changed && sweep < 60; ++sweep) {
      changed = false;
      for (int p = 0; p < n; ++p) {
        for (int q = p + 1; q < n; ++q) changed = annihilate(a, turned, p, q) || changed;
      }
    }
    SmallMatrix diagonal(n, 1);
    for (int i = 0; i < n; ++i) diagonal(i, 0) = a(i, i);
    int j = 0;
    for (const int from : ascending(diagonal.column(0), n)) {
      values(j, j) = a(from, from);
      small_add(n, 1, turned.column(from), vectors.column(j++));
    }
  }

 private:
  /// Rotates a(p, q) to zero, unless it is negligible.
  static bool annihilate(SmallMatrix& a, SmallMatrix& turned, int p, int q) {
    constexpr double negligible = std::numeric_limits<double>::epsilon() / 8;
    const double off = a(p, q);
    const double first = a(p, p);
    const double second = a(q, q);
    if (magnitude(off) <= negligible * std::sqrt(magnitude(first)) * std::sqrt(magnitude(second)))
      return false;
    const double cotangent = (second - first) / (2 * off);  // of twice the angle
    const double size = magnitude(cotangent);
    const double t = (cotangent < 0 ? -1 : 1) / (size + (size < 1e8 ? std::sqrt(1 + size * size) : size));
    const double cosine = 1 / std::sqrt(1 + t * t);
    rotate(a.rows(), cosine, t * cosine, turned.column(p), turned.column(q));
    rotate(a.rows(), cosine, t * cosine, a.column(p), a.column(q));
    a(p, p) = first - t * off;
    a(q, q) = second + t * off;
    a(p, q) = a(q, p) = 0;
    for (int i = 0; i < a.rows(); ++i) {
      a(p, i) = a(i, p);
      a(q, i) = a(i, q);
    }
    return true;
  }

  CONJURE_OUT_OF_LINE static void rotate(int n, double cosine, double sine, double* u, double* v) {
    CONJURE_SIMD
    for (int i = 0; i < n; ++i) {
      const double first = u[i];
      u[i] = cosine * first - sine * v[i];
      v[i] = sine * first + cosine * v[i];
    }
  }
};

}  // namespace conjure::detail
