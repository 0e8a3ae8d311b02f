// A matrix as a preconditioner sees it: product, diagonal, rows and relaxation behind one type, so that a
// preconditioner is compiled once for each scalar and space.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/matrix/analysis/row_sample.hpp"
#include "conjure/matrix/distributed/halo.hpp"
#include "conjure/matrix/formats/stored.hpp"
#include "conjure/matrix/grid/read_stencil.hpp"
#include "conjure/matrix/operators/relax.hpp"
#include "conjure/matrix/operators/rounded.hpp"

namespace conjure::detail {

/// Square blocks along the diagonal. Row i's k-th entry is at k rows + i, so that neighbouring rows load
/// neighbouring values.
template <class T>
struct DiagonalBlocks {
  T* values;
  Index rows;
  int size;

  CONJURE_HD T& operator()(Index row, int k) const { return values[k * rows + row]; }
  CONJURE_HD Index first_of(Index row) const { return row - static_cast<Local>(row) % size; }
};

template <class T, class Layout>
struct ExtractBlocks {
  static constexpr bool walks_rows = true;
  Layout layout;
  DiagonalBlocks<T> blocks;

  CONJURE_HD void operator()(Index row) const {
    const Index first = blocks.first_of(row);
    layout.for_each_entry(row, [&](Index column, T value) {
      if (column >= first && column < first + blocks.size)
        blocks(row, static_cast<int>(column - first)) += value;
    });
  }
};

/// What can be timed alone of a product on several ranks.
enum class ProductPart : std::uint8_t { whole, kernels, pack, transfer };

/// A rank's entries in its ghosts' columns. On one rank alone it is empty.
template <class T>
struct BorderRows {
  Buffer<Local> rows{};
  CsrData<T> entries{};  // of those rows, plain
  HaloPlan plan{};
};

/// What needs the entries, beyond a product. It is apart from `OperatorModel` so that a program without such
/// a preconditioner does not compile these kernels.
template <class T>
struct Entries : Immovable {
  virtual ~Entries() = default;

  virtual void relax(const Relax<T>& phase) const = 0;
  /// This rank's rows, plain. Columns beyond its own are its ghosts.
  virtual CsrData<T> rows() const = 0;
  /// Only of a matrix in double precision: the same in single, and a copy in its format, which may ask for
  /// those rows.
  virtual RoundedRows rounded_rows(ToSingle round) const = 0;
  virtual Relaxer<float> rounded_format(ToSingle round,
                                        const std::function<CsrData<float>()>& rows) const = 0;
  /// Each row's diagonal entry, and the sum of its other magnitudes.
  virtual void row_sizes(T* diagonal, T* others) const = 0;
  /// Of this rank's rows. It is taken once for the same values.
  virtual std::shared_ptr<const RowSample> sample() const = 0;

  /// Of these, without their ghosts' columns.
  virtual RowSample sample_of(const std::vector<Local>& rows) const = 0;
  /// Returns this rank's sums.
  virtual StencilSums<T> read_stencil(StencilReading<T> reading) const = 0;

  virtual BorderRows<T> border() const = 0;
  /// The global number of each ghost.
  virtual std::vector<Index> ghosts() const = 0;
  /// Adds the entries of the square blocks on the diagonal to these.
  virtual void add_blocks(const DiagonalBlocks<T>& blocks) const = 0;
  virtual void multiply_part(ProductPart part, const T* x, T* y) const = 0;
};

template <class Parts, class T = typename Parts::value_type>
class EntriesOf final : public Entries<T> {
 public:
  explicit EntriesOf(const Parts& parts) : parts_(parts) {}

  void relax(const Relax<T>& phase) const override {
    if (phase.width == 1) return parts_.multiply(phase);
    const auto& own = parts_.owned_block();
    const auto owned_block = [&] {
      own.visit_layout(
          [&](const auto& layout) { relax_block(own.space(), layout, own.rows(), own.nonzeros, phase); });
    };
    if constexpr (Parts::distributed) {
      parts_.relax_block(phase, owned_block);
    } else {
      owned_block();
    }
  }

  CONJURE_COLD CsrData<T> rows() const override {
    if constexpr (Parts::distributed) {
      return parts_.rows_with_ghosts();
    } else {
      return plain_rows(parts_.space(), parts_.sorted_rows().csr);
    }
  }

  CONJURE_COLD RoundedRows rounded_rows([[maybe_unused]] ToSingle round) const override {
    if constexpr (!std::same_as<T, double>) {
      return {};
    } else if constexpr (Parts::distributed) {
      return round_rows(parts_.owned_block(), round, parts_.tails());
    } else {
      return round_rows(parts_, round);
    }
  }

  CONJURE_COLD Relaxer<float> rounded_format(
      [[maybe_unused]] ToSingle round,
      [[maybe_unused]] const std::function<CsrData<float>()>& rows) const override {
    if constexpr (!std::same_as<T, double>) {
      return {};
    } else if constexpr (Parts::distributed) {
      return round_format(parts_.owned_block(), round, [&] { return parts_.ghost_columns(rows()); });
    } else {
      return round_format(parts_, round, [] { return NoGhosts{}; });
    }
  }

  CONJURE_COLD void row_sizes(T* diagonal, T* others) const override {
    parts_.owned_block().write_sizes(diagonal, others, nullptr);
    if constexpr (Parts::distributed) parts_.add_border_sizes(others);
  }

  CONJURE_COLD std::shared_ptr<const RowSample> sample() const override {
    if (sample_ && sampled_ == parts_.version) return sample_;
    std::function<void(const Buffer<SampledRow>&)> complete;
    if constexpr (Parts::distributed) complete = std::bind_front(&Parts::sample_border, &parts_);
    parts_.owned_block().visit_layout([&](const auto& layout) {
      sample_ = std::make_shared<RowSample>(sample_rows(parts_.space(), layout, complete));
    });
    sampled_ = parts_.version;
    return sample_;
  }

  CONJURE_COLD RowSample sample_of(const std::vector<Local>& rows) const override {
    RowSample found;
    parts_.owned_block().visit_layout([&](const auto& layout) {
      found = sample_rows(parts_.space(), layout, {}, copy_of(parts_.space(), rows));
    });
    return found;
  }

  CONJURE_COLD StencilSums<T> read_stencil(StencilReading<T> reading) const override {
    RowTails<T> tails;
    if constexpr (Parts::distributed) tails = parts_.tails();
    reading.tails = tails.after(parts_.columns);
    StencilSums<T> sums{};
    parts_.owned_block().visit_layout([&]<class Layout>(const Layout& layout) {
      sums = total(parts_.space(), ElementsBy<1>{layout.rows}, ReadStencil<T, Layout>{reading, layout});
    });
    return sums;
  }

  CONJURE_COLD BorderRows<T> border() const override {
    if constexpr (Parts::distributed) {
      return parts_.border_rows();
    } else {
      return {};
    }
  }

  std::vector<Index> ghosts() const override { return parts_.ghosts; }

  void add_blocks(const DiagonalBlocks<T>& blocks) const override {
    parts_.owned_block().visit_layout([&]<class Layout>(const Layout& layout) {
      parts_.space().for_each(blocks.rows, ExtractBlocks<T, Layout>{layout, blocks});
    });
  }

  void multiply_part(ProductPart part, const T* x, T* y) const override {
    if constexpr (Parts::distributed) {
      parts_.multiply(Multiply<T>{x, y}, static_cast<Nothing*>(nullptr), part);
    } else if (part == ProductPart::whole || part == ProductPart::kernels) {
      parts_.apply(x, y, nullptr);
    }
  }

 private:
  const Parts& parts_;
  mutable std::shared_ptr<const RowSample> sample_;
  mutable std::optional<Index> sampled_;  // this version
};

/// It borrows the parts.
template <class Parts>
std::shared_ptr<const Entries<typename Parts::value_type>> entries_of(const Parts& parts) {
  return std::make_shared<EntriesOf<Parts>>(parts);
}

/// The caller's operator has no entries to show, and only a relaxation that is not fused.
template <class T, class Space>
class AnyMatrix : public AnyOperator<T, Space> {
  using Base = AnyOperator<T, Space>;

 public:
  explicit AnyMatrix(const Base& a, std::shared_ptr<const Entries<T>> entries = {})
      : Base(a), entries_(std::move(entries)) {}

  template <Operator A>
  explicit AnyMatrix(const A& a) : Base(a) {
    if constexpr (FusableMatrix<A>) entries_ = entries_of(*Internals::of(a));
  }

  /// Null for the caller's operator.
  const Entries<T>* entries() const { return entries_.get(); }

  /// Empty for the caller's operator. It also takes blocks.
  Relaxation<T> stored_relaxation() const {
    if (!entries_) return {};
    return [a = *this](const Relax<T>& phase) { a.entries()->relax(phase); };
  }

  Relaxation<T> relaxation() const {
    if (entries_) return stored_relaxation();
    const Team<Space>& team = this->team();
    return [a = *this, product = Buffer<T>(team.space, team.rows)](Relax<T> phase) {
      a.model().apply(phase.x, product.data(), nullptr);
      phase.stored_product = product.data();
      a.team().run(phase);
    };
  }

 private:
  std::shared_ptr<const Entries<T>> entries_;
};

}  // namespace conjure::detail
