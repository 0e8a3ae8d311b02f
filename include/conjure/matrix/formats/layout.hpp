// What the formats have in common.
//
// A *storage* owns a matrix's arrays, and is built from `CsrData`. Its *layout* is the plain value that
// kernels get: a loop in the sense of space/loops/phase.hpp, which also has
//
//   rows                          the number of rows
//   for_each_entry(row, visit)    calls visit(column, value), in ascending order of columns
//   diagonal(row)
#pragma once

#include <functional>

#include "conjure/space/loops/intrinsics.hpp"
#include "conjure/space/loops/phase.hpp"

namespace conjure::detail {

/// Padding is -0, and an explicit zero is stored as +0, so the pattern survives without a mask.
template <class T>
CONJURE_HD T padding() {
  return reinterpret<T>(Bits<T>{1} << (8 * sizeof(T) - 1));
}

template <class T>
CONJURE_HD bool is_padding(T value) {
  return bits(value) == bits(padding<T>());
}

template <class T>
CONJURE_HD T as_entry(T value) {
  return is_padding(value) ? reinterpret<T>(Bits<T>{0}) : value;
}

/// sum += a x, unless a is padding: 0 times Inf would be NaN.
template <class Sum, class T>
CONJURE_HD void add_product(Sum& sum, T a, Sum x) {
#ifdef __CUDA_ARCH__
  if (a != 0) sum += a * x;
#else
  // A mask and not a branch, which compilers decline to vectorise.
  sum += a * reinterpret<Sum>(bits(x) & (a != 0 ? ~Bits<Sum>{0} : 0));
#endif
}

/// The same for a phase's input. A phase that ends in failure anyway if any input is Inf can skip the test.
template <class Phase, class Sum, class T>
CONJURE_HD void add_input(Sum& sum, T a, Sum x) {
  if constexpr (requires { Phase::fails_on_inf; }) {
    sum += a * x;
  } else {
    add_product(sum, a, x);
  }
}

/// How much is worth fusing into a product. Each level includes those before.
enum class Fusion : std::uint8_t {
  epilogue,    // what happens to each finished row
  expression,  // the input, evaluated at each use, which doubles a row's loads
  repetition,  // the product is so cheap that computing it twice beats storing it
};

/// What a product costs, from which solvers choose how to fuse.
struct Cost {
  Index bytes = 0;  // of the matrix, read once
  Fusion fusion = Fusion::epilogue;
  bool one_kernel = true;
  bool symmetric = false;  // the storage shows it, which saves a probe
};

/// How the choice of a format stands.
struct Contest {
  bool long_rows;  // some row is too large a part of the whole to give to one thread
  Index bytes;     // that a product reads in the best format so far
};

/// A format's offer: the bytes that its product would read, and the way to build it. Empty if it cannot win.
template <class Storage>
struct Bid {
  Index bytes = 0;
  std::function<Storage()> build{};
};

/// The most that is ever worth it for a layout. Nothing beyond is compiled.
template <class Layout>
inline constexpr Fusion most_fusion = Fusion::epilogue;

/// Runs a phase over the rows of a product.
template <class Space, class Layout, class Phase, class State = Nothing>
void run_product(const Space& space, const Layout& layout, const Phase& phase, State* state = nullptr) {
  if constexpr (requires { layout.prepare(space, phase, state); }) layout.prepare(space, phase, state);
  space.run(layout, phase, state);
}

/// Whether a thread for each row reads lines of its own. In the other formats, neighbours share them.
template <class Layout>
concept RowAfterRow = requires { &Layout::row_of; };

/// Whether it has `visit_sizes(strip, square, visit)`, for `RowSizes`.
template <class Layout>
concept SizesByStrips = Layout::sizes_by_strips;

template <class T>
struct Entry {
  Local column;
  T value;
};

/// Calls visit(k, load(k)) for k < count. A GPU thread has the loads of a few in flight together.
template <class Count>
CONJURE_HD void load_ahead(Count count, const auto& load, const auto& visit) {
#ifdef __CUDA_ARCH__
  constexpr int batch = 8;
  CONJURE_NO_UNROLL
  for (Count first = 0; first < count; first += batch) {
    decltype(load(first)) loaded[batch];
    CONJURE_UNROLL
    for (int u = 0; u < batch; ++u) {
      if (first + u < count) loaded[u] = load(first + u);
    }
    CONJURE_UNROLL
    for (int u = 0; u < batch; ++u) {
      if (first + u < count) visit(first + u, loaded[u]);
    }
  }
#else
  for (Count k = 0; k < count; ++k) visit(k, load(k));
#endif
}

/// The rows in the order in which they are stored, so that neighbouring threads read neighbouring entries.
template <class Layout>
CONJURE_HD Index stored_row([[maybe_unused]] const Layout& layout, Index item) {
  if constexpr (requires { layout.row_in(item); }) {
    return layout.row_in(item);
  } else {
    return item;
  }
}

template <class Layout>
CONJURE_HD auto find_on_diagonal(const Layout& layout, Index row) {
  typename Layout::Value found = 0;
  layout.for_each_entry(row, [&](Index column, typename Layout::Value value) {
    if (column == row) found += value;
  });
  return found;
}

}  // namespace conjure::detail
