#pragma once

#include <string>

#include "conjure/matrix/formats/ell_layout.hpp"
#include "conjure/matrix/matrix.hpp"
#include "conjure/space/loops/subwarps.hpp"

namespace conjure {
namespace detail {

template <class T, int Lanes>
struct CountFar {
  CsrRows<T> csr;
  EllShape<Lanes> shape;

  /// Columns ascend, so the near ones are one stretch.
  CONJURE_HD Index operator()(Index row) const {
    const Index anchor = shape.anchor(row);
    Index first = csr.start(row);
    Index last = csr.start(row + 1);
    while (first < last && csr.column(first) < anchor - shape.reach) ++first;
    while (first < last && csr.column(last - 1) > anchor + shape.reach) --last;
    return csr.length(row) - (last - first);
  }
};

/// Sorts each window by length, and equal lengths by far entries, so that few slices need 32-bit columns. The
/// direction varies, or the same warps would always get the long rows.
template <class T>
struct EllSortKey {
  static constexpr int length_bits = 12;
  static constexpr int far_bits = 4;
  CsrRows<T> csr;
  const Local* far_count;
  unsigned window;

  CONJURE_HD std::uint64_t operator()(Index row) const {
    constexpr Index all = (1 << (length_bits + far_bits)) - 1;
    const auto number = static_cast<std::uint64_t>(row / window);
    const Index rank =
        lesser(csr.length(row), all >> far_bits) << far_bits | lesser(far_count[row], (1 << far_bits) - 1);
    return number << (length_bits + far_bits) |
           static_cast<std::uint64_t>(splitmix64(number) % 2 == 0 ? rank : all - rank);
  }
};

struct NoteOrder {
  const std::uint32_t* row_in_slot;
  unsigned window;
  std::uint16_t* order;
  std::uint16_t* place;

  CONJURE_HD void operator()(Index slot) const {
    order[slot] = static_cast<std::uint16_t>(row_in_slot[slot] % window);
    place[row_in_slot[slot]] = static_cast<std::uint16_t>(slot % window);
  }
};

/// Over the slices: how many columns each has of either kind.
template <class T, int Lanes>
struct SliceWidths : RowPass {
  CsrRows<T> csr;
  EllShape<Lanes> shape;
  const Local* far_count;  // null where all entries count as far
  Index* near_widths;
  Index* far_widths;

  CONJURE_HD void row(const auto& subwarp, Index slice) const {
    Local width = 0;
    Local far = 0;
    subwarp.each(slice * Lanes, lesser((slice + 1) * Lanes, csr.rows), [&](Index slot) {
      const Index i = shape.row_in(slot);
      width = greater(width, static_cast<Local>(csr.length(i)));
      far = greater(far, far_count != nullptr ? far_count[i] : width);
    });
    width = subwarp.most(width);
    far = subwarp.most(far);
    if (!subwarp.leads()) return;
    near_widths[slice] = width - far;
    far_widths[slice] = far;
  }
};

/// The slices, before anything is stored in them: enough to know what ELL would cost.
template <int Lanes>
struct EllPlan {
  static constexpr unsigned window = EllShape<Lanes>::window;

  Index rows = 0;
  Index columns = 0;
  Buffer<std::uint16_t> order;
  Buffer<std::uint16_t> place;
  Buffer<Index> near_start;
  Buffer<Index> far_start;
  Index near_entries = 0;
  Index far_entries = 0;

  template <class T, class Space>
  CONJURE_COLD EllPlan(const Space& space, const CsrData<T>& csr, bool compress)
      : rows(csr.rows), columns(csr.columns) {
    const auto far_count =
        tabulate<Local>(space, compress ? rows : 0, CountFar<T, Lanes>{csr.view(), shape()});
    cut(space, csr, far_count);
    // Sorting costs 2 bytes a row and scatters the inputs, which pays only if it saves more.
    if (!compress || bytes<T>() <= csr.entries() * Index{sizeof(T) + 2} + 4 * rows) return;
    EllPlan sorted = *this;
    sorted.sort(space, csr, far_count);
    sorted.cut(space, csr, far_count);
    if (sorted.bytes<T>() + 2 * rows < bytes<T>()) *this = sorted;
  }

  EllShape<Lanes> shape() const {
    return {rows, columns, order.data(), place.data(), near_start.data(), far_start.data()};
  }

  template <class T>
  Index bytes() const {
    return near_entries * Index{sizeof(T) + 2} + far_entries * Index{sizeof(T) + 4} + order.bytes() +
           near_start.bytes() + far_start.bytes();
  }

 private:
  template <class T, class Space>
  void sort(const Space& space, const CsrData<T>& csr, const Buffer<Local>& far_count) {
    using SortKey = EllSortKey<T>;
    const auto keys = tabulate<std::uint64_t>(space, rows, SortKey{csr.view(), far_count.data(), window});
    const auto row_in_slot = tabulate<std::uint32_t>(space, rows, Itself{});
    const int window_bits = bits_of(rows / window);
    space.sort(keys.data(), row_in_slot.data(), rows, window_bits + SortKey::length_bits + SortKey::far_bits);
    order = {space, rows};
    place = {space, rows};
    space.for_each(rows, NoteOrder{row_in_slot.data(), window, order.data(), place.data()});
  }

  template <class T, class Space>
  void cut(const Space& space, const CsrData<T>& csr, const Buffer<Local>& far_count) {
    const Index slices = shape().slices();
    near_start = filled<Index>(space, slices + 1, 0);
    far_start = filled<Index>(space, slices + 1, 0);
    run_plain(space, Subwarps(slices, rows, 2),
              SliceWidths<T, Lanes>{
                  {}, csr.view(), shape(), far_count.data(), near_start.data(), far_start.data()});
    space.scan(near_start.data(), slices + 1);
    space.scan(far_start.data(), slices + 1);
    near_entries = last_of(space, near_start) * Lanes;
    far_entries = last_of(space, far_start) * Lanes;
  }
};

template <class T, int Lanes>
struct FillSlot {
  static constexpr bool walks_rows = true;
  CsrRows<T> csr;
  EllShape<Lanes> shape;
  T* values;
  std::int16_t* near;
  Local* far;

  CONJURE_HD void operator()(Index at) const {
    const auto slot = shape.slot(at / Lanes, at % Lanes);
    const Index row = shape.row_in(at);
    const Local anchor = shape.anchor(row);
    Index n = 0;
    Index f = slot.near_width;
    const auto put_near = [&](Index column, T value) {
      near[slot.near + n * Lanes] = static_cast<std::int16_t>(column - anchor);
      values[slot.value + n++ * Lanes] = value;
    };
    const auto put_far = [&](Index column, T value) {
      far[slot.far + (f - slot.near_width) * Lanes] = static_cast<Local>(column);
      values[slot.value + f++ * Lanes] = value;
    };
    if (row < csr.rows) {
      csr.for_each_entry(row, [&](Index column, T value) {
        if (n < slot.near_width && magnitude(column - anchor) <= shape.reach) {
          put_near(column, as_entry(value));
        } else {
          put_far(column, as_entry(value));
        }
      });
    }
    while (n < slot.near_width) put_near(anchor, padding<T>());
    while (f < slot.width) put_far(anchor, padding<T>());
  }
};

template <class T, int Lanes>
struct NotePlacesInRow {
  EllLayout<T, Lanes> layout;
  Local* places;

  CONJURE_HD void operator()(Index at) const {
    Local k = 0;
    layout.for_each_place(layout.row_in(at),
                          [&](Index /*column*/, T /*value*/, Index position) { places[position] = k++; });
  }
};

/// From values in CSR order. An item is `Count` slots: one on a GPU, and a slice on a CPU.
template <class T, int Lanes, int Count>
struct RefillSlots {
  EllShape<Lanes> shape;
  const Index* starts;
  const Local* places;
  const T* from;
  T* to;

  CONJURE_HD void operator()(Index item) const {
    const Index at = item * Count;
    const auto slot = shape.slot(at / Lanes, at % Lanes);
    Index start[Count];
    for (int l = 0; l < Count; ++l) start[l] = starts[lesser(shape.row_in(at + l), shape.rows)];
    for (Index first = slot.value; first < slot.value + Index{slot.width} * Lanes; first += Lanes) {
      for (int l = 0; l < Count; ++l) {
        const Local place = load_constant(places + first + l);
        if (place >= 0) to[first + l] = as_entry(load_constant(from + start[l] + place));
      }
    }
  }
};

template <class T, int Lanes>
class EllStorage {
 public:
  using Options = MatrixOptions;

  template <class Space>
  EllStorage(const Space& space, const CsrData<T>& csr, MatrixOptions options)
      : EllStorage(space, csr, EllPlan<Lanes>(space, csr, options.compress)) {}

  template <class Space>
  EllStorage(const Space& space, const CsrData<T>& csr, const EllPlan<Lanes>& plan)
      : plan_(plan),
        values_(space, plan.near_entries + plan.far_entries),
        near_(space, plan.near_entries),
        far_(space, plan.far_entries) {
    space.for_each(plan.shape().slices() * Lanes,
                   FillSlot<T, Lanes>{csr.view(), plan.shape(), values_.data(), near_.data(), far_.data()});
  }

  template <class Space>
  CONJURE_COLD static Bid<EllStorage> bid(const Space& space, const CsrData<T>& csr, MatrixOptions options,
                                          Contest contest) {
    const Index least = csr.entries() * Index{sizeof(T) + sizeof(std::int16_t)};
    if (contest.long_rows || contest.bytes <= least) return {};
    const EllPlan<Lanes> plan(space, csr, options.compress);
    if (plan.template bytes<T>() >= contest.bytes) return {};
    return {plan.template bytes<T>(), [=] { return EllStorage(space, csr, plan); }};
  }

  EllLayout<T, Lanes> layout() const {
    return {plan_.shape(), values_.data(), near_.data(), far_.data(), values_.size()};
  }

  template <class Space>
  CsrData<T> to_csr(const Space& space, Export what) const {
    return export_rows(space, layout(), plan_.columns, what);
  }

  template <class Space>
  CONJURE_COLD EllStorage<float, Lanes> rounded(const Space& space, ToSingle round) const {
    return {plan_, detail::rounded(space, values_, round), near_, far_};
  }

  template <class Space>
  bool refill(const Space& space, const Buffer<T>& values) {
    if (starts_.empty()) {
      const Buffer<Index> starts = row_offsets(space, layout());
      places_ = filled<Local>(space, values_.size(), 0xff);
      space.for_each(plan_.rows, NotePlacesInRow<T, Lanes>{layout(), places_.data()});
      starts_ = starts;
    }
    constexpr int slots = Space::is_gpu ? 1 : Lanes;
    space.for_each(divide_up(plan_.rows, slots),
                   RefillSlots<T, Lanes, slots>{plan_.shape(), starts_.data(), places_.data(), values.data(),
                                                values_.data()});
    return true;
  }

  template <class Space>
  bool unshare(const Space& space) {
    values_ = copy_of(space, values_.data(), values_.size());
    return true;
  }

  Cost cost() const {
    const bool short_rows = values_.size() <= 8 * plan_.rows;
    return {plan_.template bytes<T>(), short_rows ? Fusion::expression : Fusion::epilogue};
  }

  static std::string format() { return "ell"; }

  std::string description() const {
    return text("slices of ", Lanes,
                plan_.order.empty() ? " rows" : text(" rows sorted in windows of ", plan_.window), ", ",
                100 * near_.size() / greater<Index>(values_.size(), 1), "% 16-bit columns");
  }

 private:
  friend EllStorage<double, Lanes>;

  EllStorage(const EllPlan<Lanes>& plan, const Buffer<T>& values, const Buffer<std::int16_t>& near,
             const Buffer<Local>& far)
      : plan_(plan), values_(values), near_(near), far_(far) {}

  EllPlan<Lanes> plan_;
  Buffer<T> values_;
  Buffer<std::int16_t> near_;
  Buffer<Local> far_;
  Buffer<Index> starts_;  // of the rows in CSR, once there have been new values
  Buffer<Local> places_;  // of each value in its row there, or -1 for padding
};

}  // namespace detail

/// Sliced ELLPACK: for unstructured meshes, whose rows have similar lengths. A long row pads only its own
/// slice.
template <Scalar T = double, ExecutionSpace Space = Host>
class Ell : public detail::Matrix<T, Space, detail::EllStorage<T, Space::lanes>> {
 public:
  using detail::Matrix<T, Space, detail::EllStorage<T, Space::lanes>>::Matrix;
};

template <ExecutionSpace Space, Scalar T, template <Scalar> class Source>
Ell(const Space&, const Source<T>&, MatrixOptions = {}) -> Ell<T, Space>;
template <Scalar T, ExecutionSpace Space, template <Scalar, ExecutionSpace> class Source>
Ell(const Source<T, Space>&, MatrixOptions = {}) -> Ell<T, Space>;

}  // namespace conjure
