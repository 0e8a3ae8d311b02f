// Blocks of vectors with their images under A and B, and the passes over them: Gram matrices, linear
// combinations and residuals.
#pragma once

#include <utility>
#include <vector>

#include "conjure/comm/collective/team.hpp"
#include "conjure/solver/eigen/small_matrix.hpp"
#include "conjure/solver/preconditioner.hpp"

namespace conjure::detail {

/// The inner products of four vectors with four others, of which any may be null.
template <class T>
struct GramTile {
  static constexpr int side = 4;
  static constexpr int sums = side * side;
  static_assert(sums <= max_sums);
  const T* left[side];
  const T* right[side];
  bool backward;

  struct Row {
    T left[side];
    T right[side];
  };

  CONJURE_HD Row read(Index i) const {
    Row row;
    CONJURE_UNROLL
    for (int k = 0; k < side; ++k) {
      row.left[k] = left[k] != nullptr ? left[k][i] : 0;
      row.right[k] = right[k] != nullptr ? right[k][i] : 0;
    }
    return row;
  }

  CONJURE_HD static Sums<sums> write(Index /*i*/, const Row& row) {
    Sums<sums> terms;
    CONJURE_UNROLL
    for (int k = 0; k < sums; ++k)
      terms.term[k] = static_cast<double>(row.left[k % side]) * row.right[k / side];
    return terms;
  }

  CONJURE_HD static void step(Sums<sums>& out, const Sums<sums>& totals) { out = totals; }
};

/// A CPU has too few registers for a whole tile, so it takes the products in turn while the strip is cached.
struct GramLoop : Elements {
  Index work() const { return 16 * size; }

  template <class T>
  void strip(Index s, const GramTile<T>& tile, SumsOf<GramTile<T>>& sums) const {
    const Index first = s * strip_rows;
    for (int k = 0; k < GramTile<T>::sums; ++k) {
      const T* u = tile.left[k % GramTile<T>::side];
      const T* v = tile.right[k / GramTile<T>::side];
      if (u != nullptr && v != nullptr)
        sums.term[k] += dot(lesser<Index>(strip_rows, size - first), u + first, v + first);
    }
  }

 private:
  template <class T>
  CONJURE_OUT_OF_LINE static double dot(Index count, const T* u, const T* v) {
    constexpr int ways = 8;
    double part[ways] = {};
    Index i = 0;
    for (; i + ways <= count; i += ways) {
      for (int w = 0; w < ways; ++w) part[w] += static_cast<double>(u[i + w]) * v[i + w];
    }
    double rest = 0;
    for (; i < count; ++i) rest += static_cast<double>(u[i]) * v[i];
    return ((part[0] + part[4]) + (part[2] + part[6])) + ((part[1] + part[5]) + (part[3] + part[7])) + rest;
  }
};

template <class Phase>
struct Launch<GramLoop, Phase> : LaunchWith<many_registers, one_wave> {
};  // sixteen sums are too dear to take in many short blocks

/// Up to `Width` linear combinations of any number of vectors, each of which is read once. It is all loop: a
/// GPU thread keeps the outputs of two rows in registers, so that each weight that it loads serves both.
template <class T, int Width>
struct Combination {
  static constexpr int batch = 4;  // inputs that are loaded together
  static constexpr int per_lane = 2;
  Index size;
  Index pitch;
  const T* in;
  T* out;
  const T* weights;  // `Width` for each input, and zeros up to a whole batch
  int inputs;
  int outputs;

  Index work() const { return size * (inputs + outputs); }
  CONJURE_HD Index tiles() const { return divide_up(size, Index{per_lane} * warp_lanes); }
  Index strips() const { return divide_up(size, strip_rows); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    const Index first = t * per_lane * warp_lanes + warp.lane();
    if (first >= size) return;
    T sum[Width][per_lane] = {};
    const bool inside[per_lane] = {true, first + warp_lanes < size};
    const T* from = in + first;
    CONJURE_NO_UNROLL
    for (int k = 0; k < inputs; k += batch) {
      T loaded[batch][per_lane];
      CONJURE_UNROLL
      for (int b = 0; b < batch; ++b) {
        for (Index r = 0; r < per_lane; ++r)
          loaded[b][r] = k + b < inputs && inside[r] ? from[r * warp_lanes] : 0;
        from += pitch;
      }
      CONJURE_UNROLL
      for (int b = 0; b < batch; ++b) add(weights + Index{k + b} * Width, loaded[b], sum);
    }
    T* to = out + first;
    CONJURE_UNROLL
    for (int j = 0; j < Width; ++j) {
      if (j == outputs) return;
      for (Index r = 0; r < per_lane; ++r) {
        if (inside[r]) to[r * warp_lanes] = sum[j][r];
      }
      to += pitch;
    }
  }

  template <class Phase>
  void strip(Index s, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    const Index first = s * strip_rows;
    const Index count = lesser<Index>(strip_rows, size - first);
    for (int j = 0; j < outputs; ++j) {
      T* to = out + j * pitch + first;
      for (Index i = 0; i < count; ++i) to[i] = 0;
      for (int k = 0; k < inputs; k += batch) {
        const auto from = [&](int b) { return in + lesser(k + b, inputs - 1) * pitch + first; };
        const auto weight = [&](int b) { return weights[(k + b) * Width + j]; };
        const T* u[batch] = {from(0), from(1), from(2), from(3)};
        const T w[batch] = {weight(0), weight(1), weight(2), weight(3)};
        CONJURE_SIMD
        for (Index i = 0; i < count; ++i)
          to[i] += (w[0] * u[0][i] + w[1] * u[1][i]) + (w[2] * u[2][i] + w[3] * u[3][i]);
      }
    }
  }

 private:
  static constexpr int packed = 16 / sizeof(T);

  struct alignas(16) Pack {
    T weight[packed];
  };

  CONJURE_HD static void add(const T* own, const T (&input)[per_lane], T (&sum)[Width][per_lane]) {
    CONJURE_UNROLL
    for (int j = 0; j < Width; j += packed) {
      const Pack pack = load_whole(reinterpret_cast<const Pack*>(own + j));
      for (int p = 0; p < packed; ++p) {
        for (int r = 0; r < per_lane; ++r) sum[j + p][r] += pack.weight[p] * input[r];
      }
    }
  }
};

struct NoPhase {
  static constexpr int sums = 0;
};

template <class T, int Width, class Phase>
struct Launch<Combination<T, Width>, Phase> : LaunchWith<many_registers, max_blocks> {};

/// With r = unit (A x - θ B x): w = gain r / |d|, and the sums ‖r‖² and ‖B x‖².
template <class T>
struct EigenResidual {
  static constexpr int sums = 2;
  T* ax;
  T* bx;
  T* w;
  double theta;
  double unit;
  double gain;
  Pointwise<T> diagonal;

  struct Row {
    T ax, bx, d;
  };

  CONJURE_HD Row read(Index i) const { return {ax[i], bx[i], diagonal(i)}; }

  CONJURE_HD Sums<2> write(Index i, const Row& row) const {
    const double r = unit * (row.ax - theta * row.bx);
    w[i] = static_cast<T>(gain * r) / magnitude(row.d);
    return Sums<2>{{r * r, static_cast<double>(row.bx) * row.bx}};
  }

  CONJURE_HD static void step(Sums<2>& out, const Sums<2>& totals) { out = totals; }
};

/// For one vector and no B: new x and p from [x p w], likewise their images, and the new x's residual.
template <class T>
struct AdvancePair : EigenResidual<T> {
  Index pitch;
  T to_x[3];
  T to_p[3];

  struct Row {
    T v[3], av[3], d;
  };

  CONJURE_HD Row read(Index i) const {
    const T* v = this->bx + i;
    const T* av = this->ax + i;
    return {{v[0], v[pitch], v[2 * pitch]}, {av[0], av[pitch], av[2 * pitch]}, this->diagonal(i)};
  }

  CONJURE_HD Sums<2> write(Index i, const Row& row) const {
    const T x = mix(to_x, row.v);
    const T image = mix(to_x, row.av);
    this->bx[i] = x;
    this->ax[i] = image;
    this->bx[pitch + i] = mix(to_p, row.v);
    this->ax[pitch + i] = mix(to_p, row.av);
    return EigenResidual<T>::write(i, {image, x, row.d});
  }

  CONJURE_HD static T mix(const T (&weight)[3], const T (&v)[3]) {
    return weight[0] * v[0] + (weight[1] * v[1] + weight[2] * v[2]);
  }
};

template <class T>
struct Launch<ElementsBy<2>, AdvancePair<T>> : LaunchWith<few_registers, vector_blocks> {};

/// Room for the columns of V, A V and B V, and as many spare ones. Passes leave their sums in the space, and
/// `gram` fetches them all at once.
template <class T, class Space>
class BlockVectors {
 public:
  /// It keeps the sums of `residuals` residuals. `undisturbed` promises that no caller's code runs between
  /// the passes, so that a few sums can wait in the space's outbox.
  CONJURE_COLD BlockVectors(const Team<Space>& team, int columns, int residuals, bool with_b,
                            bool undisturbed)
      : team_(team),
        pitch_((divide_up(team.rows, 64) | 1) *
               64),  // odd, so that the columns fall into different cache sets
        first_tile_(2 * Index{residuals}),
        memory_(team.space, (with_b ? 4 : 3) * pitch_ * columns),
        weights_(team.space, Index{columns + 3} * (columns + wide)),
        v_(memory_.data()),
        av_(v_ + pitch_ * columns),
        spare_(av_ + pitch_ * columns),
        bv_(with_b ? spare_ + pitch_ * columns : nullptr) {
    // A basis of three vectors never has all of them measured at once.
    const Index tiles = columns <= 3 ? 1 : divide_up(columns, Tile::side) * divide_up(columns, 2);
    const Index count = first_tile_ + tiles * Tile::sums;
    own_totals_ = filled<double>(team.space, count, 0);
    totals_ = undisturbed && own_totals_.bytes() <= mailbox_bytes ? static_cast<double*>(team.space.outbox())
                                                                  : own_totals_.data();
    fetched_.resize(static_cast<std::size_t>(count));
  }

  T* v(int j) const { return v_ + j * pitch_; }
  T* av(int j) const { return av_ + j * pitch_; }
  T* bv(int j) const { return bv_ != nullptr ? bv_ + j * pitch_ : v(j); }
  T* spare(int j) const { return spare_ + j * pitch_; }

  /// Extends Vᵀ B V and sign Vᵀ A V from `known` columns to `count`, with one wait and one sum over the
  /// ranks. False if an entry is NaN or Inf.
  CONJURE_OUT_OF_LINE bool gram(int known, int count, double sign, SmallMatrix& of_b, SmallMatrix& of_a) {
    const auto each_tile = [&](const auto& visit) {
      Index place = first_tile_;
      for (int j = known; j < count; j += 2) {
        const int end = lesser(j + 2, count);
        for (int i = 0; i < end; i += Tile::side, place += Tile::sums) visit(i, j, end, place);
      }
      return place;
    };
    bool backward = false;
    const Index used = each_tile([&](int i, int j, int end, Index place) {
      backward = !backward;
      run_tile(i, j, end, backward, totals_ + place);
    });
    double* sums = fetched_.data();
    team_.space.download(sums, totals_, used * Index{sizeof(double)});
    team_.comm.sum(sums, static_cast<int>(used));

    of_b = of_b.part(0, 0, count, count);
    of_a = of_a.part(0, 0, count, count);
    bool finite = true;
    each_tile([&](int top, int left, int end, Index place) {
      for (int j = left; j < end; ++j) {
        for (int i = top; i <= lesser(j, top + Tile::side - 1); ++i) {
          const double* own = sums + place + Index{j - left} * 2 * Tile::side + (i - top);
          of_b(i, j) = of_b(j, i) = own[0];
          of_a(i, j) = of_a(j, i) = sign * own[Tile::side];
          finite = finite && is_finite(own[0]) && is_finite(own[Tile::side]);
        }
      }
    });
    return finite;
  }

  /// V = V C, and likewise the images.
  void combine(const SmallMatrix& c) {
    upload(c);
    for (T** block : {&v_, &av_, &bv_}) {
      if (*block == nullptr) continue;
      combine_into_spare(*block, c);
      std::swap(*block, spare_);
    }
  }

  /// Sets the columns from `first` on to V C, and leaves their images out of date.
  void replace(int first, const SmallMatrix& c) {
    upload(c);
    combine_into_spare(v_, c);
    for (int j = 0; j < c.columns(); ++j) team_.space.copy(v(first + j), spare(j), bytes(1));
  }

  /// Takes the k-th residual.
  void residual(int k, const EigenResidual<T>& phase) const {
    const Timed timed(team_.space, {"EPSResidual", bytes(3) + diagonal_bytes(phase), 9 * team_.rows});
    team_.space.run(Elements{team_.rows}, phase, reinterpret_cast<Sums<2>*>(totals_) + k);
  }

  /// `combine` from three columns to two and `residual` of the first, in one pass. There is no B.
  void advance_pair(const SmallMatrix& c, const EigenResidual<T>& residual) const {
    AdvancePair<T> phase{residual, pitch_, {}, {}};
    for (int k = 0; k < 3; ++k) {
      phase.to_x[k] = static_cast<T>(c(k, 0));
      phase.to_p[k] = static_cast<T>(c(k, 1));
    }
    const Timed timed(team_.space, {"EPSAdvance", bytes(11) + diagonal_bytes(phase), 29 * team_.rows});
    team_.space.run(ElementsBy<2>{team_.rows}, phase, reinterpret_cast<Sums<2>*>(totals_));
  }

  /// The k-th residual's ‖r‖ / ‖B x‖, as the last `gram` fetched it.
  double residual_norm(int k) const {
    const double* sums = fetched_.data() + 2 * Index{k};
    return std::sqrt(sums[0]) / std::sqrt(sums[1]);
  }

 private:
  using Tile = GramTile<T>;
  static constexpr int wide = 12;
  static constexpr int narrow = Space::lanes == warp_lanes ? 8 : wide;  // which spares a GPU idle weights

  Index bytes(int vectors) const { return vectors * team_.rows * Index{sizeof(T)}; }
  Index diagonal_bytes(const EigenResidual<T>& phase) const {
    return team_.rows * phase.diagonal.bytes_per_row();
  }
  static int width_for(const SmallMatrix& c) { return c.columns() <= narrow ? narrow : wide; }
  static Index padded_inputs(const SmallMatrix& c) {
    return divide_up(c.rows(), Combination<T, wide>::batch) * Combination<T, wide>::batch;
  }

  /// Columns from `top` of V, against the images of those from `left`; both stop short of `end`.
  void run_tile(int top, int left, int end, bool backward, double* totals) const {
    Tile tile{{}, {}, backward};
    const int height = lesser(Tile::side, end - top);
    int vectors = height;
    for (int k = 0; k < height; ++k) tile.left[k] = v(top + k);
    for (int j = left, k = 0; j < end; ++j) {
      tile.right[k++] = bv(j);
      tile.right[k++] = av(j);
      vectors += bv_ == nullptr && j >= top && j < top + height ? 1 : 2;
    }
    const Timed timed(team_.space, {"EPSGram", bytes(vectors), 4 * team_.rows * height * (end - left)});
    team_.space.run(GramLoop{{team_.rows}}, tile, reinterpret_cast<SumsOf<Tile>*>(totals));
  }

  CONJURE_OUT_OF_LINE void upload(const SmallMatrix& c) const {
    const Index width = width_for(c);
    const Index inputs = padded_inputs(c);
    std::vector<T> packed(static_cast<std::size_t>(divide_up(c.columns(), width) * inputs * width));
    for (int j = 0; j < c.columns(); ++j) {
      for (int k = 0; k < c.rows(); ++k)
        packed[static_cast<std::size_t>((j / width * inputs + k) * width + j % width)] =
            static_cast<T>(c(k, j));
    }
    team_.space.upload(weights_.data(), packed.data(), static_cast<Index>(packed.size() * sizeof(T)));
  }

  CONJURE_OUT_OF_LINE void combine_into_spare(const T* in, const SmallMatrix& c) const {
    for (int j = 0; j < c.columns(); j += wide) {
      const int outputs = lesser(wide, c.columns() - j);
      const T* weights = weights_.data() + j * padded_inputs(c);
      const Timed timed(team_.space,
                        {"EPSCombine", bytes(c.rows() + outputs), 2 * team_.rows * c.rows() * outputs});
      const auto run = [&]<int Width>() {
        run_plain(team_.space,
                  Combination<T, Width>{team_.rows, pitch_, in, spare(j), weights, c.rows(), outputs},
                  NoPhase{});
      };
      width_for(c) == wide ? run.template operator()<wide>() : run.template operator()<narrow>();
    }
  }

  const Team<Space>& team_;
  Index pitch_;
  Index first_tile_;  // in the totals, after two sums for each residual
  Buffer<T> memory_;
  Buffer<T> weights_;
  T* v_;
  T* av_;
  T* spare_;
  T* bv_;
  Buffer<double> own_totals_;
  double* totals_ = nullptr;
  std::vector<double> fetched_;
};

}  // namespace conjure::detail
