// The one phase from which polynomials and multigrid cycles are made.
#pragma once

#include <functional>
#include <string>

#include "conjure/matrix/formats/layout.hpp"

namespace conjure::detail {

/// Where a result in single precision goes instead, in double and times a factor that lies in the space.
struct ScaledOutput {
  double* out = nullptr;
  const double* factor = nullptr;
};

/// out = keep x + older out + gain D⁻¹ (b - A x). What is null, or has the factor 0, is not read.
template <class T>
struct Relax {
  static constexpr int sums = 0;
  static constexpr bool fails_on_inf = true;
  struct Loaded {
    T kept, b, inverse;
  };

  const T* x;
  T* out;
  Gate gate = nullptr;
  const T* b = nullptr;
  T gain = b != nullptr ? 1 : -1;
  const T* inverse = nullptr;
  T keep = 0;
  T older = 0;
  const T* stored_product = nullptr;  // A x, where this runs over elements; null for 0
  ScaledOutput output{};              // only for a matrix that has offered to heed it
  int width = 1;                      // or that of the blocks which x, out and b are, for `relax_block`

  CONJURE_HD T input(Index j) const { return load_constant(x + j); }

  CONJURE_HD void prefetch(Index i) const {
    if (b != nullptr) prefetch_line(b + i);
    if (inverse != nullptr) prefetch_line(inverse + i);
    if (older != 0) prefetch_line(out + i);
  }

  CONJURE_HD Loaded read(Index i) const {
    return {(keep != 0 ? keep * input(i) : 0) + (older != 0 ? older * out[i] : 0),
            b != nullptr ? load_constant(b + i) : 0, inverse != nullptr ? load_constant(inverse + i) : 1};
  }

  CONJURE_HD T result(Loaded loaded, T ax) const {
    return loaded.kept + gain * (loaded.inverse * (loaded.b - ax));
  }

  CONJURE_HD Sums<0> write(Index i, Loaded loaded) const {
    return write(i, loaded, stored_product != nullptr ? stored_product[i] : 0);
  }

  CONJURE_HD Sums<0> write(Index i, Loaded loaded, T ax) const {
    out[i] = result(loaded, ax);
    return {};
  }
};

/// Enqueues that phase with some matrix.
template <class T>
using Relaxation = std::function<void(const Relax<T>&)>;

/// A matrix in any format, of which a cycle needs only that.
template <class T>
struct Relaxer {
  Relaxation<T> relax{};
  Index bytes = 0;    // that a product reads on this rank
  Index entries = 0;  // on this rank
  std::string format = "csr";
  bool takes_output = false;  // it heeds a `ScaledOutput`
  /// Collective, inside `agree`. Makes a transposed copy.
  std::function<Relaxer()> transposed{};
};

/// A matrix, and its transpose once that has been asked for.
template <class T>
struct TwoWayRelaxer {
  Relaxer<T> forward{};
  Relaxer<T> backward{};

  void transpose() { backward = forward.transposed(); }
};

}  // namespace conjure::detail
