// Blocks of vectors with their images under A and B, and the passes over them: Gram matrices, linear
// combinations and residuals.
#pragma once

#include <utility>
#include <vector>

#include "conjure/comm/collective/team.hpp"
#include "conjure/solver/eigen/small_matrix.hpp"
#include "conjure/solver/preconditioner.hpp"
#include "conjure/solver/vectors/basis.hpp"

namespace conjure::detail {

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
        pitch_(basis_stride(team.rows)),
        first_tile_(2 * Index{residuals}),
        memory_(filled<T>(team.space, (with_b ? 4 : 3) * pitch_ * columns, 0)),
        weights_(team.space, Index{columns} * (columns + wide)),
        v_(memory_.data()),
        av_(v_ + pitch_ * columns),
        spare_(av_ + pitch_ * columns),
        bv_(with_b ? spare_ + pitch_ * columns : nullptr) {
    // A basis of three vectors never has all of them measured at once.
    const Index tiles = columns <= 3 ? 1 : divide_up(columns, Tile::side) * divide_up(columns, 2);
    const Index count = first_tile_ + tiles * Tile::sums;
    totals_memory_ = filled<double>(team.space, count, 0);
    totals_ = undisturbed && totals_memory_.bytes() <= mailbox_bytes
                  ? static_cast<double*>(team.space.outbox())
                  : totals_memory_.data();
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
          const double* dots = sums + place + Index{j - left} * 2 * Tile::side + (i - top);
          of_b(i, j) = of_b(j, i) = dots[0];
          of_a(i, j) = of_a(j, i) = sign * dots[Tile::side];
          finite = finite && is_finite(dots[0]) && is_finite(dots[Tile::side]);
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
  static constexpr int narrow = Space::is_gpu ? 8 : wide;  // which spares a GPU idle weights

  Index bytes(int vectors) const { return vectors * team_.rows * Index{sizeof(T)}; }
  Index diagonal_bytes(const EigenResidual<T>& phase) const {
    return team_.rows * phase.diagonal.bytes_per_row();
  }
  static int width_for(const SmallMatrix& c) { return c.columns() <= narrow ? narrow : wide; }
  /// Columns from `top` of V, against the images of those from `left`; both stop short of `end`.
  void run_tile(int top, int left, int end, bool backward, double* totals) const {
    const int height = lesser(Tile::side, end - top);
    Tile tile{{v(top), pitch_, height}, {}, backward};
    int vectors = height;
    for (int j = left, k = 0; j < end; ++j) {
      tile.w[k++] = bv(j);
      tile.w[k++] = av(j);
      vectors += bv_ == nullptr && j >= top && j < top + height ? 1 : 2;
    }
    const Timed timed(team_.space, {"EPSGram", bytes(vectors), 4 * team_.rows * height * (end - left)});
    team_.space.run(typename Tile::Loop{{team_.rows}}, tile, reinterpret_cast<SumsOf<Tile>*>(totals));
  }

  CONJURE_OUT_OF_LINE void upload(const SmallMatrix& c) const {
    const Index width = width_for(c);
    const Index inputs = Index{c.rows()};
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
      const T* weights = weights_.data() + j * Index{c.rows()};
      const Timed timed(team_.space,
                        {"EPSCombine", bytes(c.rows() + outputs), 2 * team_.rows * c.rows() * outputs});
      const auto run = [&]<int Width>() {
        run_plain(team_.space, WideCombination{{team_.rows}},
                  StoreCombinations<T, Width>{{in, pitch_, c.rows()}, weights, spare(j), outputs});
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
  Buffer<double> totals_memory_;
  double* totals_ = nullptr;
  std::vector<double> fetched_;
};

}  // namespace conjure::detail
