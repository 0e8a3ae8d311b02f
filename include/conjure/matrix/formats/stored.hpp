// What a matrix on one rank is inside, written once over its storage. A storage has
//
//   Storage(space, csr, options)          from sorted rows, which it may only keep if it owns them
//   Options                               MatrixOptions, or more
//   bid(space, csr, options, contest)     what it would cost, if it can beat the formats before it
//   layout()                              what kernels get
//   to_csr(space, what)                   its rows, borrowed or exported
//   refill(space, values) -> bool         takes finite values in CSR order, or declines, to be built anew
//   unshare(space) -> bool                gives a copy values of its own, or declines, to be built anew
//   rounded(space, round)                 optional: the same storage in single precision, for products alone
//   format()                              static: the word for it in -mat_type
//   cost(), description()
#pragma once

#include <atomic>
#include <cmath>
#include <string>
#include <utility>

#include "conjure/matrix/assembly.hpp"
#include "conjure/matrix/formats/export.hpp"
#include "conjure/matrix/operators/any_operator.hpp"

namespace conjure::detail {

/// y = A x, or y = scale (b - A x) where there is a b. Rows are summed in `Sum`.
template <class T, class Sum = T>
struct Multiply {
  static constexpr int sums = 0;
  const T* x;
  T* y;
  const T* b = nullptr;
  Sum scale = 1;
  Gate gate = nullptr;

  CONJURE_HD Sum input(Index j) const { return load_constant(x + j); }
  CONJURE_HD T read(Index i) const { return b != nullptr ? b[i] : 0; }

  CONJURE_HD Sums<0> write(Index i, T bi, Sum product) const {
    y[i] = static_cast<T>(b != nullptr ? scale * (bi - product) : product);
    return {};
  }
};

template <class Layout>
struct DiagonalOf {
  Layout layout;
  typename Layout::Value* out;

  CONJURE_HD void operator()(Index item) const {
    const Index row = stored_row(layout, item);
    out[row] = layout.diagonal(row);
  }
};

/// A CPU core is short of loads before it is short of bytes, so there the input is always stored first.
template <class Space>
inline constexpr Fusion most_fusion_in = Space::is_gpu ? Fusion::repetition : Fusion::epilogue;

/// Calls visit with the storage itself, or with the one that it has chosen.
template <class Storage, class Visit>
void visit_storage(const Storage& storage, const Visit& visit) {
  if constexpr (requires { typename Storage::Choice; }) {
    storage.chosen().visit(visit);
  } else {
    visit(storage);
  }
}

/// Members that are defined below the class are compiled once by conjure::compiled.
template <class T, class Space, class Storage>
struct StoredParts final : OperatorModel<T, Space> {
  using Options = typename Storage::Options;
  static constexpr bool distributed = false;

  Options options;
  Storage storage;
  ValuePlan plan;
  mutable std::atomic<double> largest = -1;  // of the rows, once somebody has asked

  CONJURE_COLD StoredParts(const Space& space, const Assembled<T>& matrix, Options given);
  /// With a storage that was built from the matrix.
  CONJURE_COLD StoredParts(const Space& space, const Assembled<T>& matrix, Storage built, Options given);
  /// With the other's pattern and order of values, whose arrays it shares, and with values that it has
  /// checked.
  CONJURE_COLD StoredParts(const Space& space, const StoredParts& other, const Buffer<T>& ordered,
                           Options given);

  const Space& space() const { return this->team.space; }
  Index rows() const { return this->team.rows; }
  const StoredParts& owned_block() const { return *this; }

  void visit_layout(const auto& visit) const {
    visit_storage(storage, [&](const auto& chosen) { visit(chosen.layout()); });
  }

  /// Runs a phase over the rows of a product, whose cost must allow that much fusion.
  template <Fusion Needed = Fusion::epilogue, class Phase, class State = Nothing>
  void multiply(const Phase& phase, State* state = nullptr) const {
    visit_layout([&]<class Layout>([[maybe_unused]] const Layout& layout) {
      if constexpr (Needed <= most_fusion<Layout> && Needed <= most_fusion_in<Space>)
        run_product(space(), layout, phase, state);
    });
  }

  void apply(const T* x, T* y, Gate gate) const override;
  void residual(const T* b, const T* x, double scale, T* r) const override;
  void diagonal(T* d) const override;
  double largest_row() const override { return largest_row_of(true); }
  /// The border of a distributed matrix is not square.
  double largest_row_of(bool square) const;
  /// As `WriteSizes` does.
  void write_sizes(T* diagonal, T* others, const Local* border) const;
  void walk(const RowWalk<T>& walk) const override;
  CONJURE_COLD void join_fields(const FieldSearch<T>& search) const override;

  Cost cost() const override {
    Cost cost = storage.cost();
    cost.fusion = lesser(cost.fusion, most_fusion_in<Space>);
    return cost;
  }

  std::string format() const override { return storage.format(); }
  CONJURE_COLD std::string description() const override;

  /// If they are refused, the matrix stays as it was.
  CONJURE_COLD void update_values(const ValueParts<T>& values);
  /// The same in two halves, of which only the first refuses any.
  CONJURE_COLD Buffer<T> checked(const ValueParts<T>& values) const;
  CONJURE_COLD void take(const Buffer<T>& ordered);
  CONJURE_COLD Assembled<T> sorted_rows() const;
  CONJURE_COLD Coo<T> entries() const;

 private:
  CONJURE_COLD void build_anew(const Buffer<T>& ordered);
};

template <class T, class Space, class Storage>
StoredParts<T, Space, Storage>::StoredParts(const Space& space, const Assembled<T>& matrix, Options given)
    : StoredParts(space, matrix, Storage(space, matrix.csr, given), given) {}

template <class T, class Space, class Storage>
StoredParts<T, Space, Storage>::StoredParts(const Space& space, const Assembled<T>& matrix, Storage built,
                                            Options given)
    : OperatorModel<T, Space>({space, matrix.csr.rows}, matrix.csr.columns),
      options(given),
      storage(std::move(built)),
      plan(matrix.plan) {
  this->nonzeros = this->local_nonzeros = matrix.csr.entries();
  space.synchronize();  // the source's arrays are free to change
}

template <class T, class Space, class Storage>
StoredParts<T, Space, Storage>::StoredParts(const Space& space, const StoredParts& other,
                                            const Buffer<T>& ordered, Options given)
    : OperatorModel<T, Space>({space, other.rows()}, other.columns),
      options(given),
      storage(other.storage),
      plan(other.plan) {
  this->nonzeros = this->local_nonzeros = other.nonzeros;
  if (options != other.options || !storage.unshare(space) || !storage.refill(space, ordered))
    build_anew(ordered);
  space.synchronize();
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::apply(const T* x, T* y, Gate gate) const {
  multiply(Multiply<T>{x, y, nullptr, 1, gate});
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::residual(const T* b, const T* x, double scale, T* r) const {
  multiply(Multiply<T, double>{x, r, b, scale});
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::diagonal(T* d) const {
  visit_layout([&]<class Layout>([[maybe_unused]] const Layout& layout) {
    // A CPU is slow to find it in the padded rows of a slice.
    if constexpr (!Space::is_gpu && requires { &Layout::slot_with; }) {
      write_sizes(d, nullptr, nullptr);
    } else {
      space().for_each(rows(), DiagonalOf<Layout>{layout, d});
    }
  });
}

template <class T, class Space, class Storage>
double StoredParts<T, Space, Storage>::largest_row_of(bool square) const {
  if (largest >= 0) return largest;
  Index key = 0;
  visit_layout([&]<class Layout>(const Layout& layout) {
    const LargestRow<T, RowSizesIn<Space, Layout>> sizes{{layout, square}};
    key = least(space(), sizes.items(), 0, sizes);
  });
  return largest = size_of_descending(key);
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::write_sizes(T* diagonal, T* others, const Local* border) const {
  visit_layout([&]<class Layout>(const Layout& layout) {
    const WriteSizes<T, RowSizesIn<Space, Layout>> write{
        {layout, border == nullptr}, diagonal, others, border};
    space().for_each(write.items(), write);
  });
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::walk(const RowWalk<T>& walk) const {
  visit_layout([&]<class Layout>(const Layout& layout) {
    space().for_each(rows(), WalkRows<T, Layout>{walk, layout});
  });
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::join_fields(const FieldSearch<T>& search) const {
  visit_layout([&]<class Layout>(const Layout& layout) {
    space().for_each(rows(), JoinFields<T, Layout>{search, layout});
  });
}

template <class T, class Space, class Storage>
std::string StoredParts<T, Space, Storage>::description() const {
  const double bytes = static_cast<double>(cost().bytes) / static_cast<double>(greater<Index>(rows(), 1));
  return text(format(), ", ", storage.description(), ", ", std::round(10 * bytes) / 10, " bytes a row");
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::update_values(const ValueParts<T>& values) {
  take(checked(values));
}

template <class T, class Space, class Storage>
Buffer<T> StoredParts<T, Space, Storage>::checked(const ValueParts<T>& values) const {
  if (values.size() != plan.inputs)
    fail("update_values got ", values.size(), " values, but the matrix was built from ", plan.inputs);
  const Buffer<T> ordered = plan.apply(space(), values);
  if (first_not_finite(space(), ordered.data(), ordered.size()) < ordered.size()) {
    CsrData<T> csr = storage.to_csr(space(), Export::pattern);
    csr.value = ordered;
    check_finite(space(), csr);
  }
  return ordered;
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::take(const Buffer<T>& ordered) {
  largest = -1;
  if (!storage.refill(space(), ordered)) build_anew(ordered);
  ++*this->version;
  space().synchronize();
}

template <class T, class Space, class Storage>
void StoredParts<T, Space, Storage>::build_anew(const Buffer<T>& ordered) {
  CsrData<T> csr = storage.to_csr(space(), Export::pattern);
  csr.value = ordered;
  storage = Storage(space(), csr, options);
}

template <class T, class Space, class Storage>
Assembled<T> StoredParts<T, Space, Storage>::sorted_rows() const {
  return in_order(space(), Assembled<T>{storage.to_csr(space(), Export::everything), plan});
}

template <class T, class Space, class Storage>
Coo<T> StoredParts<T, Space, Storage>::entries() const {
  const CsrData<T> csr = sorted_rows().csr;
  const auto row = tabulate<Index>(space(), csr.entries(), RowOfEntry<T>{csr.view(), 0});
  Coo<T> coo{csr.rows,
             csr.columns,
             fetch(space(), row.data(), row.size()),
             {},
             fetch(space(), csr.value.data(), csr.entries())};
  for (Index& i : coo.row_indices) i -= csr.base;
  for (const Local j : fetch(space(), csr.column.data(), csr.entries()))
    coo.column_indices.push_back(j - csr.base);
  return coo;
}

}  // namespace conjure::detail
