#pragma once

#include <iomanip>
#include <string>
#include <vector>

#include "conjure/matrix/formats/dia_analysis.hpp"
#include "conjure/matrix/formats/dia_refill.hpp"
#include "conjure/matrix/matrix.hpp"

namespace conjure {
namespace detail {

template <class T>
class DiaStorage {
 public:
  using Options = MatrixOptions;

  template <class Space>
  DiaStorage(const Space& space, const CsrData<T>& csr, MatrixOptions options)
      : DiaStorage(space, csr, options, survey_diagonals(space, csr, options.compress)) {}

  template <class Space>
  CONJURE_COLD DiaStorage(const Space& space, const CsrData<T>& csr, MatrixOptions options,
                          const DiaSurvey& survey)
      : rows_(csr.rows), columns_(csr.columns) {
    if (survey.explodes()) {
      fail("DIA does not suit this matrix: its ", csr.entries(), " entries lie on ", survey.count,
           " diagonals, which would need ", std::fixed, std::setprecision(0), survey.plain_bytes,
           " bytes; use CSR or ELL");
    }
    const auto offsets = copy_of(space, survey.offsets);
    const Index count = survey.count;
    std::vector<Diagonal> diagonals;
    if (survey.rows) {
      classes_ = *survey.rows;
      table_width_ = count;
      values_ = {space, classes_.count() * count};
      space.for_each(classes_.count(), SpreadRow<T>{csr.view(), classes_.members.data(), offsets.data(),
                                                    count, values_.data(), count, 1});
      for (const Local offset : survey.offsets)
        diagonals.push_back({values_.data() + diagonals.size(), offset, Diagonal::tabled});
    } else if (!options.compress ||
               !take_upper_half(space, {csr.view(), offsets.data(), rows_}, survey.offsets, diagonals)) {
      values_ = {space, count * pitch()};
      space.for_each(rows_,
                     SpreadRow<T>{csr.view(), nullptr, offsets.data(), count, values_.data(), 1, pitch()});
      for (const Local offset : survey.offsets)
        diagonals.push_back({values_.data() + std::ssize(diagonals) * pitch(), offset, 0});
      if (options.compress) compress(space, survey.offsets, diagonals);
    }
    ascending_ = diagonals;
    group(space);
  }

  /// Only building it shows what its savings come to.
  template <class Space>
  CONJURE_COLD static Bid<DiaStorage> bid(const Space& space, const CsrData<T>& csr, MatrixOptions options,
                                          Contest contest) {
    if (contest.long_rows) return {};
    // Even tabled padding loads an input, so diagonals that are mostly padding cannot win.
    const Index most = 3 * csr.entries() / greater<Index>(csr.rows, 1);
    const DiaSurvey survey = survey_diagonals(space, csr, options.compress, most);
    if (survey.count > most) return {};
    // With much padding, only symmetry or a few kinds of row could repay building it.
    const bool padded = 5 * survey.count * csr.rows > 7 * csr.entries();
    if (padded && !survey.rows && csr.rows >= 4096 && !may_mirror(space, csr)) return {};
    DiaStorage built(space, csr, options, survey);
    const Index bytes = built.cost().bytes;
    if (bytes > 0 && bytes >= contest.bytes) return {};
    return {bytes, [built] { return built; }};
  }

  DiaLayout<T> layout() const {
    return {rows_,
            columns_,
            classes_.index(),
            static_cast<unsigned>(table_width_),
            static_cast<int>(count()),
            diagonals_.data(),
            ascending_.data(),
            static_cast<unsigned>(stride_),
            triples_,
            diagonals_.data() + count()};
  }

  template <class Space>
  CsrData<T> to_csr(const Space& space, Export what) const {
    return export_rows(space, layout(), columns_, what);
  }

  template <class Space>
  CONJURE_COLD DiaStorage<float> rounded(const Space& space, ToSingle round) const {
    return {space, *this, round};
  }

  /// It declines, and changes nothing, if the values would break one of the savings.
  template <class Space>
  CONJURE_COLD bool refill(const Space& space, const Buffer<T>& values) {
    if (starts_.empty()) starts_ = row_offsets(space, layout());
    const NewDiagonals<T> fresh{layout(), starts_.data(), values.data(), Space::is_gpu ? 1 : 128};
    const Index items = divide_up(rows_, fresh.rows_of_item);
    T* const old_table = values_.data() + stored() * pitch();
    const Buffer<T> table = copy_of(space, old_table, classes_.count() * table_width_);
    space.for_each(classes_.count(), FillTable<T>{{fresh, old_table, table.data()}, classes_.members.data()});
    if (stored() < count() &&
        first_where(space, items, BreaksSavings<T>{{fresh, old_table, table.data()}}) < items)
      return false;
    if (stored() > 0) space.for_each(items, FillStored<T>{fresh, values_.data()});
    copy_in(space, old_table, table.data(), table.size());
    return true;
  }

  /// It has no indices to share, and other values may allow other savings.
  static bool unshare(const auto& /*space*/) { return false; }

  Cost cost() const {
    const Index bytes =
        (stored() * rows_ + classes_.count() * table_width_) * Index{sizeof(T)} + classes_.bytes();
    // The inputs that a row loads. A triple of diagonals needs half as many as three.
    const Index loads = count() - 3 * Index{triples_} / 2;
    if (loads <= 5 && 2 * bytes < rows_ * Index{sizeof(T)}) return {bytes, Fusion::repetition};
    const bool symmetric = count() == 2 * mirrored_ + 1 && ascending_[ascending_.size() / 2].offset == 0;
    return {bytes, loads <= 14 ? Fusion::expression : Fusion::epilogue, true, symmetric};
  }

  static std::string format() { return "dia"; }

  CONJURE_COLD std::string description() const {
    std::string about = text(count(), count() == 1 ? " diagonal: " : " diagonals: ", stored(), " stored");
    if (mirrored_ > 0) about += text(", ", mirrored_, " by symmetry");
    if (table_width_ > 0)
      about += text(", ", table_width_, " in a table of ", classes_.count(), " kinds of row");
    return about;
  }

 private:
  using Diagonal = detail::Diagonal<T>;
  friend DiaStorage<double>;
  friend DiaStorage<float>;

  template <class Space>
  DiaStorage(const Space& space, const DiaStorage<double>& exact, ToSingle round)
      : rows_(exact.rows_),
        columns_(exact.columns_),
        values_(space, exact.values_.size()),
        classes_(exact.classes_),
        table_width_(exact.table_width_),
        mirrored_(exact.mirrored_) {
    const auto convert = [&](Index first, Index size) {
      space.for_each(size,
                     Tabulate<RoundedAt, T>{{exact.values_.data() + first, round}, values_.data() + first});
    };
    for (Index k = 0; k < exact.stored(); ++k) convert(k * pitch(), rows_);
    convert(exact.stored() * pitch(), classes_.count() * table_width_);
    for (const auto& d : exact.ascending_)
      ascending_.push_back({values_.data() + (d.values - exact.values_.data()), d.offset, d.shift});
    group(space);
  }

  template <class Space>
  CONJURE_COLD void group(const Space& space) {
    const DiagonalGroups<T> groups = group_diagonals(ascending_, rows_);
    stride_ = groups.stride;
    triples_ = groups.triples;
    std::vector<Diagonal> all = ascending_;
    all.insert(all.end(), groups.grouped.begin(), groups.grouped.end());
    diagonals_ = copy_of(space, all);
  }

  Index count() const { return diagonals_.size() / 2; }
  Index stored() const { return count() - mirrored_ - table_width_; }

  /// Aligned for a warp, and no power of two, which would send all diagonals to one cache set.
  Index pitch() const { return rows_ < 256 ? rows_ : (divide_up(rows_, warp_lanes) | 1) * warp_lanes; }

  /// Stores a large symmetric matrix without ever spreading its lower half, if a sample shows that no
  /// diagonal would go into a table.
  template <class Space>
  CONJURE_COLD bool take_upper_half(const Space& space, DiagonalsOfRows<T> all,
                                    const std::vector<Local>& offsets, std::vector<Diagonal>& diagonals) {
    const Index count = std::ssize(offsets);
    if (rows_ != columns_ || rows_ < 4096 || count % 2 == 0 ||
        !std::equal(
            offsets.begin(), offsets.end(), offsets.rbegin(), [](Local a, Local b) { return a == -b; }))
      return false;
    for (const DiagonalContent& found : inspect_diagonals<T>(space, all, offsets, true, false)) {
      if (found.values() <= DiagonalContent::few || found.asymmetric != 0) return false;
    }
    const Buffer<T> upper(space, (count / 2 + 1) * pitch());
    const Sums<2> faults = total(space, ElementsBy<1>{rows_},
                                 SpreadUpperHalf<T>{all, static_cast<int>(count), upper.data(), pitch()});
    if (faults[0] != 0 || faults[1] != 0) return false;
    values_ = upper;
    mirrored_ = count / 2;
    for (const Local offset : offsets) {
      const Index k = std::ssize(diagonals);
      diagonals.push_back({upper.data() + lesser(k, count - 1 - k) * pitch(), offset, lesser(offset, 0)});
    }
    return true;
  }

  /// Moves diagonals with few values into a table, and drops those that mirror another.
  template <class Space>
  CONJURE_COLD void compress(const Space& space, const std::vector<Local>& offsets,
                             std::vector<Diagonal>& diagonals) {
    const PlainDiagonals<T> plain{values_.data(), pitch(), rows_};
    const auto content = inspect_diagonals<T>(space, plain, offsets, rows_ == columns_, true);
    Buffer<Local> tabled;
    // Many diagonals of few values can still make too many kinds of row; then try the constant ones alone.
    for (const int most_values : {DiagonalContent::few, 2}) {
      std::vector<Local> chosen;
      for (std::size_t k = 0; k < content.size(); ++k) {
        if (content[k].values() <= most_values) chosen.push_back(static_cast<Local>(k));
      }
      if (chosen.empty()) break;
      tabled = copy_of(space, chosen);
      auto classes = classify(space, rows_, PartialRows<T>{plain, tabled.data(), tabled.size()},
                              most_row_classes(rows_));
      if (!classes) continue;
      classes_ = std::move(*classes);
      for (const Local k : chosen) diagonals[static_cast<std::size_t>(k)].shift = Diagonal::tabled;
      table_width_ = tabled.size();
      break;
    }

    const auto partner = [&](std::size_t k) -> Diagonal& {
      return diagonals[static_cast<std::size_t>(content[k].partner)];
    };
    for (std::size_t k = 0; k < content.size(); ++k) {
      if (diagonals[k].shift != 0 || !content[k].mirrors() || partner(k).shift != 0) continue;
      diagonals[k].shift = offsets[k];
      ++mirrored_;
    }
    if (mirrored_ + table_width_ == 0) return;

    const Index table_start = (std::ssize(diagonals) - mirrored_ - table_width_) * pitch();
    const Index table_size = classes_.count() * table_width_;
    const Buffer<T> kept(space, table_start + table_size);
    space.for_each(table_size,
                   Tabulate<PartialRows<T>, T>{{plain, tabled.data(), table_width_, classes_.members.data()},
                                               kept.data() + table_start});
    T* next_stored = kept.data();
    const T* table_column = kept.data() + table_start + table_width_;
    for (std::size_t k = diagonals.size();
         k-- > 0;) {  // from the top, so that a mirror finds its partner placed
      Diagonal& d = diagonals[k];
      if (d.shift == 0) {
        copy_in(space, next_stored, d.values, rows_);
        d.values = std::exchange(next_stored, next_stored + pitch());
      } else {
        d.values = d.shift == Diagonal::tabled ? --table_column : partner(k).values;
      }
    }
    values_ = kept;
  }

  Index rows_;
  Index columns_;
  Buffer<T> values_;            // the stored diagonals, then the table
  Buffer<Diagonal> diagonals_;  // ascending, then grouped
  std::vector<Diagonal> ascending_;
  Buffer<Index> starts_;  // of the rows in CSR, once there have been new values
  Classes classes_;
  Index table_width_ = 0;
  Index mirrored_ = 0;
  Index stride_ = 0;
  int triples_ = 0;
};

}  // namespace detail

/// Diagonals: for stencils on structured grids. A scattered matrix is refused.
template <Scalar T = double, ExecutionSpace Space = Host>
class Dia : public detail::Matrix<T, Space, detail::DiaStorage<T>> {
 public:
  using detail::Matrix<T, Space, detail::DiaStorage<T>>::Matrix;
};

template <ExecutionSpace Space, Scalar T, template <Scalar> class Source>
Dia(const Space&, const Source<T>&, MatrixOptions = {}) -> Dia<T, Space>;
template <Scalar T, ExecutionSpace Space, template <Scalar, ExecutionSpace> class Source>
Dia(const Source<T, Space>&, MatrixOptions = {}) -> Dia<T, Space>;

}  // namespace conjure
