// All that a GPU does on a large level on its way down, or up, in one pass: the sweeps of points.hpp, and the
// residual and restriction, or the interpolation.
//
// A tile of threads marches along z. Each has 2 x 2 columns of cells, and keeps their last planes in
// registers. As it loads plane t, the k-th half sweep reaches plane t - k; so all sweeps of one step fall on
// the same two columns, and only read the other two. Each sweep spoils one more cell at the tile's edge, so
// tiles overlap by that halo. On a grid of two dimensions a thread has 2 x 1 columns, and a tile is one warp.
#pragma once

#include "conjure/precond/multigrid/boxes/points.hpp"

namespace conjure::detail {

/// Two neighbours along x. On an even side they take one access, where the cache would be busier with two.
template <class T>
struct alignas(2 * sizeof(T)) Two {
  T first;
  T second;
};

template <bool Down, bool Aligned>
struct MarchingPass : PointPass {
  static constexpr bool down = Down;
  static constexpr bool aligned = Aligned;  // for `Two`
  float* other;   // gets x on the way up; on the way down, the residual unless that is restricted
  float* coarse;  // null where the transfer is a pass of its own
};

template <int Rows, class Pass, class Warp>
class MarchingThread;

/// `Rows` are a thread's along y.
template <int Rows>
struct Marching {
  static constexpr int halo = policy::half_sweeps;
  static constexpr int warps = Rows == 2 ? marching_warps : 1;
  static constexpr int width = 2 * warp_lanes - 2 * halo;
  static constexpr int height = Rows == 2 ? 2 * warps - 2 * halo : 1;
  static_assert(halo == 4, "neighbouring warps pass their values as a Four");

  Grid grid;
  int depth = 2;  // of a tile, and even

  /// With the depth that ends soonest, if so many tiles run at once. The results do not depend on it.
  static Marching over(const Grid& grid, int at_once) {
    Marching best{grid};
    const auto steps = [&](const Marching& loop) {
      return divide_up(loop.tiles(), at_once) * (loop.depth + 2 * halo);
    };
    for (Marching next{grid}; next.depth <= grid.side[2] + 1; next.depth += 2) {
      if (steps(next) <= steps(best)) best = next;
    }
    return best;
  }

  CONJURE_HD int along_x() const { return (grid.side[0] + width - 1) / width; }
  CONJURE_HD int along_y() const { return (grid.side[1] + height - 1) / height; }
  CONJURE_HD Index tiles() const {
    return Index{along_x()} * along_y() * ((grid.side[2] + depth - 1) / depth);
  }
  /// The share of the threads' columns that is of use.
  double yield() const {
    return 1.0 * grid.stride(2) / (2.0 * Rows * warps * warp_lanes * along_x() * along_y());
  }

  template <class Warp, class Pass>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Pass& pass, Sums<0>& /*sums*/) const {
    const auto number = static_cast<int>(t);
    const int first = number / (along_x() * along_y()) * depth;
    MarchingThread<Rows, Pass, Warp> thread(warp, pass, number % along_x() * width,
                                            number / along_x() % along_y() * height, first,
                                            lesser(first + depth, grid.side[2]));
    thread.march();
  }
};

template <int Rows>
inline constexpr int warps_of_tile<Marching<Rows>> = Marching<Rows>::warps;

template <>
inline constexpr int scratch_bytes<Marching<2>> = sizeof(Four<float>) * 2 * marching_warps * 2 * warp_lanes;

template <int Rows, class Pass>
struct Launch<Marching<Rows>, Pass>
    : LaunchWith<Rows == 2 ? marching_registers : many_registers, max_blocks> {};

template <int Rows, class Pass, class Warp>
class MarchingThread {
  using Tile = Marching<Rows>;
  static constexpr int halo = Tile::halo;

 public:
  /// The tile's cells without its halo start at x, y and `first`. Beyond the grid they wrap round, where
  /// links of zero keep them apart unless the axis is periodic.
  CONJURE_DEVICE MarchingThread(const Warp& warp, const Pass& pass, int x, int y, int first, int end)
      : warp_(warp), pass_(pass), first_(first), end_(end), loading_(wrapped(2, first - halo - 1)) {
    const int own_x = x - halo + 2 * warp.lane();
    const int own_y = Rows == 2 ? y - halo + 2 * warp.number() : 0;
    const Cell corner = grid().cell(wrapped(0, own_x), wrapped(1, own_y), 0);
    CONJURE_UNROLL
    for (int j = 0; j < Rows; ++j) {
      row_[j] = corner.index + j * corner.above[1];
      owns_[j] = own_x >= x && own_x < lesser(x + Tile::width, grid().side[0]) && own_y >= y &&
                 own_y + j < lesser(y + Tile::height, grid().side[1]);
    }
    has_second_ = Pass::aligned || corner.above[0] > 0;
    to_left_ = corner.below[0];
    to_front_ = corner.below[1];
    box_ = corner.at[0] / 2 + (grid().side[0] + 1) / 2 * (corner.at[1] / 2);
  }

  CONJURE_DEVICE void march() {
    CONJURE_UNROLL
    for (int j = 0; j < Rows; ++j) {
      Word below[2];
      load_two(pass_.a.z_and_surplus + (loading_ * grid().stride(2) + row_[j]), below);
      planes_[0].upward[j] = word_of_lowers(below[0], below[1]);
    }
    load_next();
    pass_on<1>();
    CONJURE_NO_UNROLL
    for (int t = first_ - halo; t - halo < end_; t += 2) {
      step<0>(t);
      step<1>(t + 1);
    }
  }

 private:
  static constexpr auto omega = static_cast<float>(policy::over_relaxation);

  /// Arrays are by row and column. The halves of `left` are for the two rows, and those of the next two for
  /// the two columns.
  struct Plane {
    Word x_and_y[Rows][2];
    Word left;
    Word front;
    Word upward[Rows];
    float gain[Rows][2];  // ω over the diagonal, or 0 in a dead cell
    float b[Rows][2];
    float x[Rows][2];
  };

  struct Loaded {
    Word x_and_y[Rows][2];
    Word z_and_surplus[Rows][2];
    Word left[Rows];
    Word front[2];
    float b[Rows][2];
    float x[Rows][2];
    float correction;
  };

  CONJURE_DEVICE const Grid& grid() const { return pass_.a.grid; }
  CONJURE_DEVICE int wrapped(int axis, int at) const {
    return (at + (halo + 1) * grid().side[axis]) % grid().side[axis];
  }

  CONJURE_DEVICE int box_in(int plane) const {
    return box_ + (grid().side[0] + 1) / 2 * ((grid().side[1] + 1) / 2) * (plane / 2);
  }

  /// It is unpacked at each use, since the registers would not hold both forms.
  CONJURE_DEVICE static float half(Word word, int which) {
#ifdef __CUDA_ARCH__
    asm volatile("" : "+r"(word));
#endif
    return which == 0 ? lower_of(word) : upper_of(word);
  }

  template <class T>
  CONJURE_DEVICE void load_two(const T* from, T (&to)[2]) const {
    const Two<T> two = Pass::aligned ? load_whole(reinterpret_cast<const Two<T>*>(from))
                                     : Two<T>{load_constant(from), has_second_ ? load_constant(from + 1) : 0};
    to[0] = two.first;
    to[1] = two.second;
  }

  /// The loads are in flight for a whole step, and the cache is asked for a later plane.
  CONJURE_DEVICE void load_next() {
    loading_ = loading_ + 1 < grid().side[2] ? loading_ + 1 : 0;
    const int start = loading_ * grid().stride(2);
    const Stencil& a = pass_.a;
    CONJURE_UNROLL
    for (int j = 0; j < Rows; ++j) {
      const int at = start + row_[j];
      load_two(a.x_and_y + at, loaded_.x_and_y[j]);
      load_two(a.z_and_surplus + at, loaded_.z_and_surplus[j]);
      load_two(pass_.b + at, loaded_.b[j]);
      if (!Pass::down) load_two(pass_.x + at, loaded_.x[j]);
      loaded_.left[j] = load_constant(a.x_and_y + (at + to_left_));
      if (j == 0 && Rows == 2) load_two(a.x_and_y + (at + to_front_), loaded_.front);
    }
    if (!Pass::down)
      loaded_.correction = pass_.coarse != nullptr ? load_constant(pass_.coarse + box_in(loading_)) : 0;
    if constexpr (Rows == 1) {
      const int ahead = lesser(loading_ + marching_lead, grid().side[2] - 1) * grid().stride(2) + row_[0];
      prefetch_line(a.x_and_y + ahead);
      prefetch_line(a.z_and_surplus + ahead);
      prefetch_line(pass_.b + ahead);
      if (!Pass::down) prefetch_line(pass_.x + ahead);
    }
  }

  CONJURE_DEVICE StencilRow row_at(int k, int j, int i) const {
    const Plane& p = planes_[k];
    StencilRow row{
        {i == 0 ? half(p.left, j) : half(p.x_and_y[j][0], 0), 0, half(planes_[k + 1].upward[j], i)},
        {half(p.x_and_y[j][i], 0), 0, half(p.upward[j], i)},
        0};
    if (Rows == 2) {
      row.below[1] = j == 0 ? half(p.front, i) : half(p.x_and_y[0][i], 1);
      row.above[1] = half(p.x_and_y[j][i], 1);
    }
    return row;
  }

  template <int Parity>
  CONJURE_DEVICE void take_loaded() {
    CONJURE_UNROLL
    for (int k = halo + 1; k > 0; --k) planes_[k] = planes_[k - 1];
    Plane& p = planes_[0];
    p.left = word_of_lowers(loaded_.left[0], loaded_.left[Rows - 1]);
    p.front = word_of_uppers(loaded_.front[0], loaded_.front[1]);
    CONJURE_UNROLL
    for (int j = 0; j < Rows; ++j) {
      p.upward[j] = word_of_lowers(loaded_.z_and_surplus[j][0], loaded_.z_and_surplus[j][1]);
      CONJURE_UNROLL
      for (int i = 0; i < 2; ++i) {
        p.x_and_y[j][i] = loaded_.x_and_y[j][i];
        StencilRow row = row_at(0, j, i);
        row.surplus = upper_of(loaded_.z_and_surplus[j][i]);
        const float diagonal = row.diagonal();
        p.gain[j][i] = diagonal != 0 ? omega * quick_inverse(diagonal) : 0;
        p.b[j][i] = loaded_.b[j][i];
        if (Pass::down) p.x[j][i] = (i + j + Parity) % 2 == 0 ? p.gain[j][i] * p.b[j][i] : 0;
        if (!Pass::down) p.x[j][i] = diagonal != 0 ? loaded_.x[j][i] + loaded_.correction : 0;
      }
    }
  }

  /// b and what the neighbours add to it. `beyond` is x in the next warp's row.
  CONJURE_DEVICE float inflow(int k, int j, int i, float beyond) const {
    const Plane& p = planes_[k];
    const StencilRow row = row_at(k, j, i);
    const float beside = warp_.shuffle(p.x[j][1 - i], (warp_.lane() + 2 * i - 1) & (warp_lanes - 1));
    float sum = p.b[j][i] + row.below[2] * planes_[k + 1].x[j][i];
    sum += row.below[0] * (i == 0 ? beside : p.x[j][0]);
    sum += row.above[0] * (i == 0 ? p.x[j][1] : beside);
    if (Rows == 2) {
      sum += row.below[1] * (j == 0 ? beyond : p.x[0][i]);
      sum += row.above[1] * (j == 0 ? p.x[Rows - 1][i] : beyond);
    }
    return sum +
           row.above[2] * planes_[k - 1].x[j][i];  // last, since the sweep before has only just found it
  }

  /// In the scratch memory, which holds this step's values and those of the one before.
  CONJURE_DEVICE float* passed(int parity, int warp, int j) const {
    return warp_.template scratch<float>() +
           (((parity * Tile::warps + warp) * 2 + j) * warp_lanes + warp_.lane()) * halo;
  }

  template <int Parity>
  CONJURE_DEVICE void pass_on() const {
    if constexpr (Rows == 2) {
      CONJURE_UNROLL
      for (int j = 0; j < Rows; ++j) {
        Four<float> values;
        CONJURE_UNROLL
        for (int k = 0; k < halo; ++k) values.place[k] = planes_[k].x[j][(j + Parity) % 2];
        store_aligned(passed(Parity, warp_.number(), j), values);
      }
      warp_.meet();
    }
  }

  template <int Parity>
  CONJURE_DEVICE void step(int t) {
    take_loaded<Parity>();
    load_next();
    float residual[Rows][2] = {};  // of the oldest plane, on the way down
    CONJURE_UNROLL
    for (int j = 0; j < Rows; ++j) {
      const int i = (j + Parity) % 2;
      Four<float> beyond{};
      if constexpr (Rows == 2) {
        const int other =
            j == 0 ? greater(warp_.number() - 1, 0) : lesser(warp_.number() + 1, Tile::warps - 1);
        beyond = load_aligned<Four<float>>(passed(1 - Parity, other, 1 - j));
      }
      residual[j][1 - i] = left_over_[j];
      CONJURE_UNROLL
      for (int k = 1; k <= halo; ++k) {
        const float sum = inflow(k, j, i, beyond.place[k - 1]);
        const float gain = planes_[k].gain[j][i];
        float& x = planes_[k].x[j][i];
        if (k < halo || !Pass::down) x = (1 - omega) * x + gain * sum;
        if (k >= halo - 1)
          (k == halo ? residual[j][i] : left_over_[j]) =
              gain != 0 ? sum - omega * x * quick_inverse(gain) : 0;
      }
    }
    if (t - halo >= first_) store<Parity>(t - halo, residual);
    pass_on<Parity>();
  }

  CONJURE_DEVICE void store_two(float* to, const float (&values)[2]) const {
    if (Pass::aligned) return store_aligned(to, Two<float>{values[0], values[1]});
    to[0] = values[0];
    if (has_second_) to[1] = values[1];
  }

  template <int Parity>
  CONJURE_DEVICE void store(int plane, const float (&residual)[Rows][2]) {
    if (Parity == 0) restricted_ = 0;
    CONJURE_UNROLL
    for (int j = 0; j < Rows; ++j) {
      if (!owns_[j] || plane >= end_) continue;
      const int at = plane * grid().stride(2) + row_[j];
      store_two((Pass::down ? pass_.x : pass_.other) + at, planes_[halo].x[j]);
      if (Pass::down && pass_.coarse == nullptr) store_two(pass_.other + at, residual[j]);
      restricted_ += residual[j][0] + (has_second_ ? residual[j][1] : 0);
    }
    if (Pass::down && Parity == 1 && pass_.coarse != nullptr && owns_[0])
      pass_.coarse[box_in(plane)] = restricted_;
  }

  const Warp& warp_;
  const Pass& pass_;
  int first_;
  int end_;
  int loading_;         // the plane
  int row_[Rows] = {};  // each one's first cell, within its plane, like the next
  int box_ = 0;
  int to_left_ = 0;
  int to_front_ = 0;
  bool owns_[Rows] = {};    // or else it is halo
  bool has_second_ = true;  // column, which the end of an odd side lacks
  Loaded loaded_{};
  Plane planes_[halo + 2] = {};  // the newest first
  float left_over_[Rows] = {};   // of the residual, by the last half sweep
  float restricted_ = 0;
};

}  // namespace conjure::detail
