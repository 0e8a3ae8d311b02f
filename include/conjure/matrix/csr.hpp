#pragma once

#include <limits>
#include <string>

#include "conjure/matrix/matrix.hpp"

namespace conjure {
namespace detail {

/// A stretch of a row that is too long for one warp. It has `size` to 2 `size` entries, so its first entry
/// divided by `size` gives it a number of its own.
struct Segment {
  static constexpr Index size = 2048;
  Index first;
  Index last;

  CONJURE_HD static Index count_in_row(Index length) { return length < 2 * size ? 0 : length / size; }
};

/// The loop that multiplies each segment with the phase's input, ahead of the rows.
template <class T>
struct CsrSegments {
  CsrRows<T> csr;
  const Segment* segments;
  Index count;
  double* products;

  CONJURE_HD Index tiles() const { return count; }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index s, const Phase& phase, SumsOf<Phase>& /*sums*/) const {
    InputOf<Phase> sum = 0;
    const Segment segment = segments[s];
    for (Index k = segment.first + warp.lane(); k < segment.last; k += warp_lanes) {
      sum += load_once(csr.values + k) * phase.input(load_once(csr.column_array + k) - csr.base);
    }
    sum = sum_over_lanes(warp, sum);
    if (warp.lane() == 0) products[s] = sum;
  }
};

template <class Phase>
struct InputAlone : Phase {
  static constexpr int sums = 0;
};

/// Rows are grouped into tiles of equal weight, where an entry weighs 1 and a row 64: at most 32 rows, and
/// about as many bytes whatever their lengths.
template <class T>
struct CsrTiles : CsrRows<T> {
  static constexpr Index row_weight = 64;
  static constexpr Index tile_weight = row_weight * warp_lanes;
  static constexpr Index tiles_per_strip = strip_rows / warp_lanes;

  const Local* first_row;  // of each tile, and one more
  Index tile_count;
  const Segment* segments;
  Index segment_count;
  double* segment_products;
};

template <class T, int PerLane = 8>
struct CsrLayout : CsrTiles<T> {
  using Tiles = CsrTiles<T>;
  using Tiles::first_row, Tiles::tile_count, Tiles::tile_weight, Tiles::tiles_per_strip;
  using Tiles::segment_count, Tiles::segment_products, Tiles::segments;
  static constexpr int per_lane = PerLane;
  static constexpr int chunk = per_lane * warp_lanes;

  Index work() const { return tile_count * tile_weight / 8; }
  CONJURE_HD Index tiles() const { return tile_count; }
  Index strips() const { return divide_up(tile_count, tiles_per_strip); }

  template <class Space, class Phase, class State>
    requires(Space::is_gpu)
  void prepare(const Space& space, const Phase& phase, State* state) const {
    if (segment_count == 0) return;
    space.run(CsrSegments<T>{*this, segments, segment_count, segment_products}, InputAlone<Phase>{phase},
              state);
  }

  /// A lane for each row. The warp streams the tile's entries, whichever rows they are in, and passes the
  /// products through shared memory to the lanes that own them.
  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    using Sum = InputOf<Phase>;
    const Local first = load_constant(first_row + t);
    const int count = load_constant(first_row + t + 1) - first;
    if (count == 0) return;
    const int lane = warp.lane();
    const Index origin = this->start(first) & ~Index{warp_lanes - 1};  // aligned loads
    const Index row_start = this->start(first + lesser(lane, count));
    const Index row_end = this->start(first + lesser(lane + 1, count));
    const Index row_segments =
        Segment::count_in_row(row_end - row_start);  // only the tile's last row has any
    const int from = static_cast<int>(lesser(row_start - origin, 2 * Segment::size + tile_weight));
    const int to = row_segments > 0 || lane >= count ? from : static_cast<int>(row_end - origin);
    const int entries = warp.shuffle(to, count - 1);

    const T* lane_values = this->values + origin + lane;
    const Local* lane_columns = this->column_array + origin + lane;
    T a[per_lane];
    Local j[per_lane];
    const auto load = [&](int at) {
      CONJURE_UNROLL
      for (int u = 0; u < per_lane; ++u) {
        const int k = at + u * warp_lanes;
        a[u] = k + lane < entries ? load_once(lane_values + k) : 0;
        j[u] = k + lane < entries ? load_once(lane_columns + k) : -1;
      }
    };

    Sum* products = warp.template scratch<Sum>();
    Sum sum = 0;
    load(0);
    for (int at = 0; at < entries; at += chunk) {
      Sum x[per_lane];
      CONJURE_UNROLL
      for (int u = 0; u < per_lane; ++u) x[u] = phase.input(greater(j[u] - this->base, 0));
      CONJURE_UNROLL
      for (int u = 0; u < per_lane; ++u) products[u * warp_lanes + lane] = a[u] * x[u];
      load(at + chunk);  // in flight while the rows are summed
      warp.sync();
      sum += sum_ranges(warp, products, greater(from - at, 0), lesser(to - at, chunk));
      warp.sync();
    }
    for (Index s = 0; s < row_segments; ++s)
      sum += static_cast<Sum>(segment_products[row_start / Segment::size + s]);
    if (lane < count) sums += phase.write(first + lane, phase.read(first + lane), sum);
  }

  /// Each lane's sum of products[from, to). The whole warp helps with a long range.
  template <class Warp, class Sum>
  CONJURE_DEVICE static Sum sum_ranges(const Warp& warp, const Sum* products, int from, int to) {
    Sum sum = 0;
    const bool is_long = to - from > warp_lanes;
    if (!is_long) {
      for (int k = from; k < to; ++k) sum += products[k];
    }
    for (unsigned waiting = warp.ballot(is_long); waiting != 0; waiting &= waiting - 1) {
      const int owner = lowest_set_bit(waiting);
      const int end = warp.shuffle(to, owner);
      Sum part = 0;
      for (int k = warp.shuffle(from, owner) + warp.lane(); k < end; k += warp_lanes) part += products[k];
      part = sum_over_lanes(warp, part);
      if (warp.lane() == owner) sum = part;
    }
    return sum;
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    using Sum = InputOf<Phase>;
    const Index first = first_row[s * tiles_per_strip];
    const int count = static_cast<int>(first_row[lesser((s + 1) * tiles_per_strip, tile_count)] - first);
    Sum product[strip_rows];
    const auto term = [&](Index k) { return this->values[k] * phase.input(this->column(k)); };
    Index k = this->start(first);
    for (int r = 0; r < count; ++r) {
      const Index end = this->start(first + r + 1);
      Sum even = 0;
      Sum odd = 0;  // two chains of additions hide each other's latency
      for (; k + 1 < end; k += 2) {
        even += term(k);
        odd += term(k + 1);
      }
      if (k < end) even += term(k++);
      product[r] = even + odd;
    }
    finish_rows(first, count, product, phase, sums);
  }
};

template <class T, int PerLane>
inline constexpr int scratch_bytes<CsrLayout<T, PerLane>> = CsrLayout<T, PerLane>::chunk * sizeof(double);

/// The persistent kernel has fewer registers to spare.
template <class T>
CsrLayout<T, 3> in_cache(const CsrLayout<T>& layout) {
  return {static_cast<const CsrTiles<T>&>(layout)};
}

template <class T>
struct FirstRowOfTile {
  CsrRows<T> csr;

  CONJURE_HD Index operator()(Index t) const {
    using Layout = CsrLayout<T>;
    return bisect(0, csr.rows, [&](Index row) {
      return csr.start(row) + row * Layout::row_weight >= t * Layout::tile_weight;
    });
  }
};

template <class T>
struct CutIntoSegments {
  CsrRows<T> csr;
  Segment* segments;

  CONJURE_HD void operator()(Index row) const {
    const Index count = Segment::count_in_row(csr.length(row));
    for (Index s = 0; s < count; ++s) {
      const Index first = csr.start(row) + s * Segment::size;
      segments[first / Segment::size] = {first, s + 1 < count ? first + Segment::size : csr.start(row + 1)};
    }
  }
};

template <class T>
class CsrStorage {
 public:
  using Options = MatrixOptions;

  struct Borrow {};

  template <class Space>
  CsrStorage(const Space& space, const CsrData<T>& csr, MatrixOptions /*options*/)
      : CsrStorage(space, with_owned_arrays(space, csr), Borrow{}) {}

  template <class Space>
  CONJURE_COLD CsrStorage(const Space& space, const CsrData<T>& csr, Borrow /*tag*/) : csr_(csr) {
    const Index tiles = divide_up(csr.entries() + csr.rows * Layout::row_weight, Layout::tile_weight);
    first_row_ = tabulate<Local>(space, tiles + 1, FirstRowOfTile<T>{csr.view()});
    if (Space::is_gpu && Segment::count_in_row(longest_row(space, csr)) > 0) {
      segments_ = filled<Segment>(space, csr.entries() / Segment::size, 0);
      segment_products_ = {space, segments_.size()};
      space.for_each(csr.rows, CutIntoSegments<T>{csr.view(), segments_.data()});
    }
  }

  /// It suits any pattern, so it opens the contest.
  template <class Space>
  static Bid<CsrStorage> bid(const Space& space, const CsrData<T>& csr, MatrixOptions options,
                             Contest /*contest*/) {
    return {csr.entries() * Index{sizeof(T) + sizeof(Local)} + csr.rows * (fits_narrow_offsets(csr) ? 4 : 8),
            [=] { return CsrStorage(space, csr, options); }};
  }

  CsrLayout<T> layout() const {
    return {{csr_.view(), first_row_.data(), first_row_.size() - 1, segments_.data(), segments_.size(),
             segment_products_.data()}};
  }

  template <class Space>
  CsrData<T> to_csr(const Space& /*space*/, Export /*what*/) const {
    const auto lend = []<class U>(const Buffer<U>& buffer) {
      return Buffer<U>::borrow(buffer.data(), buffer.size());
    };
    return {csr_.rows,         csr_.columns,     {lend(csr_.offsets.narrow), lend(csr_.offsets.wide)},
            lend(csr_.column), lend(csr_.value), csr_.base,
            csr_.sorted};
  }

  /// A view never writes to the caller's array: given another one, it takes a copy.
  template <class Space>
  bool refill(const Space& space, const Buffer<T>& values) {
    if (values.data() == csr_.value.data()) return true;
    if (csr_.value.borrowed() || !values.borrowed()) {
      csr_.value = owned(space, values);
    } else {
      copy_in(space, csr_.value.data(), values.data(), values.size());
    }
    return true;
  }

  template <class Space>
  bool unshare(const Space& space) {
    csr_.value = {space, csr_.value.size()};
    segment_products_ = {space, segments_.size()};
    return true;
  }

  Cost cost() const {
    return {csr_.offsets.bytes() + csr_.column.bytes() + csr_.value.bytes() + first_row_.bytes(),
            Fusion::epilogue, segments_.empty()};
  }

  static std::string format() { return "csr"; }
  std::string description() const {
    return csr_.column.borrowed() ? "the caller's arrays" : "32-bit columns";
  }

 private:
  using Layout = CsrLayout<T>;

  static bool fits_narrow_offsets(const CsrData<T>& csr) {
    return csr.entries() < std::numeric_limits<Local>::max();
  }

  template <class Space>
  CONJURE_COLD static CsrData<T> with_owned_arrays(const Space& space, CsrData<T> csr) {
    if (fits_narrow_offsets(csr)) {
      csr.offsets = {tabulate<std::int32_t>(space, csr.rows + 1, Stepped{csr.offsets.view()}), {}};
    } else {
      csr.offsets = {owned(space, csr.offsets.narrow), owned(space, csr.offsets.wide)};
    }
    csr.column = owned(space, csr.column);
    csr.value = owned(space, csr.value);
    return csr;
  }

  CsrData<T> csr_;
  Buffer<Local> first_row_;
  Buffer<Segment> segments_;
  Buffer<double> segment_products_;
};

}  // namespace detail

/// Compressed sparse rows: for any pattern, and for rows of very different lengths.
template <Scalar T = double, ExecutionSpace Space = Host>
class Csr : public detail::Matrix<T, Space, detail::CsrStorage<T>> {
  using Storage = detail::CsrStorage<T>;
  using Base = detail::Matrix<T, Space, Storage>;

 public:
  using Base::Base;

  /// Uses the caller's arrays where they are, without a copy. They must be in the space, with 32-bit column
  /// indices, and outlive the matrix. After changing the values in place, pass them to `update_values`.
  static Csr view(const Space& space, const CsrArrays<T>& arrays) {
    if (arrays.column_indices.width() != 4) {
      detail::fail(
          "a CSR view needs 32-bit column indices; the constructor takes 64-bit ones and copies them");
    }
    const bool has_entries = arrays.values.size() > 0 && arrays.column_indices.size() > 0;
    if ((arrays.offsets.size() > 0 && !space.holds(arrays.offsets.data())) ||
        (has_entries && !(space.holds(arrays.column_indices.data()) && space.holds(arrays.values.data())))) {
      detail::fail("a CSR view needs arrays in its space (", space.description(),
                   "); the constructor copies others");
    }
    const detail::Assembled<T> matrix{detail::adopt(space, arrays), {arrays.values.size(), {}}};
    const Storage storage(space, matrix.csr, typename Storage::Borrow{});
    return Csr(std::make_shared<typename Base::Parts>(space, matrix, storage, MatrixOptions{}));
  }

 private:
  explicit Csr(std::shared_ptr<typename Base::Parts> parts) : Base(std::move(parts)) {}
};

template <ExecutionSpace Space, Scalar T, template <Scalar> class Source>
Csr(const Space&, const Source<T>&, MatrixOptions = {}) -> Csr<T, Space>;
template <Scalar T, ExecutionSpace Space, template <Scalar, ExecutionSpace> class Source>
Csr(const Source<T, Space>&, MatrixOptions = {}) -> Csr<T, Space>;

}  // namespace conjure
