// A coarsening that the library does not have: each two consecutive rows, on one rank. Its transfer stores
// nothing.
#pragma once

#include <conjure/precond/multigrid/coarsening/constant_prolongator.hpp>

namespace conjure::detail {

struct Halve {
  CONJURE_HD Index operator()(Index i) const { return i / 2; }
};

template <class T>
struct MovePairs {
  static constexpr int sums = 0;
  const T* from;
  T* to;
  Index fine_rows;  // 0 on the way up
  T keep;
  Gate gate;

  CONJURE_HD T read(Index i) const {
    if (fine_rows == 0) return from[i / 2] + (keep != 0 ? keep * to[i] : 0);
    return from[2 * i] + (2 * i + 1 < fine_rows ? from[2 * i + 1] : 0);
  }

  CONJURE_HD Sums<0> write(Index i, T value) const {
    to[i] = value;
    return {};
  }
};

template <class T, class Space>
struct PairTransfer final : Transfer<T> {
  Team<Space> fine;
  Team<Space> coarse;

  PairTransfer(const Team<Space>& from, const Team<Space>& to) : fine(from), coarse(to) {}
  void restrict_to(T* to, const T* from, Gate gate, int /*width*/) const override {
    coarse.run(MovePairs<T>{from, to, fine.rows, 0, gate});
  }
  void prolong(const T* from, T* to, T keep, Gate gate, int /*width*/) const override {
    fine.run(MovePairs<T>{from, to, 0, keep, gate});
  }
};

struct PairCoarsening {
  static constexpr CoarseningKind kind{"pairs"};
  static bool suits(const policy::MatrixFacts& matrix, Index block_size) {
    return policy::interpolates_constants(matrix) && block_size == 1;
  }

  template <class T, class Space>
  static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    const Index rows = input.level.a.rows;
    const Aggregates pairs{divide_up(rows, 2), tabulate<Local>(input.space(), rows, Halve{})};
    return {pairs, [=](const Team<Space>& coarse) {
              CoarseLevel<T, Space> next = galerkin(input, coarse, T{0}, [&](T omega) {
                return with_row_sums(input, constant_pieces(input, coarse, pairs.of_node, {}, omega));
              });
              next.transfer = std::make_unique<PairTransfer<T, Space>>(input.level.team, coarse);
              return next;
            }};
  }
};

}  // namespace conjure::detail
